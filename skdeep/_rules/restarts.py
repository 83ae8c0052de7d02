"""Keeping persistent chains in every kind of shape.

No chain crosses between kinds. In an RBM on hidden features, a kind can lose all its chains, and
the weights then grow without end. So a few chains start again at the data.
"""

from .._engine.expressions import Buffer, less, where
from .._engine.recording import Recording
from .contrast import Contrast, Phases, contrast_rbm, reconstruction_probe
from .local_fields import loaded_phases
from .stack import Stack

# For a chain at each step. Restarts bias the gradient, so it fades with the rate.
_RESTART_CHANCE = 0.05


def contrast_with_restarts(phases: Phases) -> None:
    contrast_rbm(phases)
    r, plan = phases.net.r, phases.plan
    if plan.algorithm == "pcd":
        n_rows = min(plan.n_chains, plan.batch)
        chains, means = r.states["chain1"][:n_rows], phases.data[1][:n_rows]
        chance = _RESTART_CHANCE * r.load("pace", Buffer(1, 1))
        chosen = less(r.noise("uniform", (n_rows, 1)), chance)
        r.assign(chains, where(chosen, less(r.noise("uniform", means.shape), means), chains))


def upper_layer_training(r: Recording, stack: Stack, plan: Contrast, local: bool) -> None:
    """One step of an RBM on the features of another."""
    phases = loaded_phases(r, stack, plan, local)
    contrast_with_restarts(phases)
    reconstruction_probe(phases.net)
