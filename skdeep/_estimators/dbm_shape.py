"""The deep Boltzmann machine for binary masks."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._engine.executor import State
from .._engine.rows import Rows
from .._rules import mean_field
from .._rules.annealing import annealed_states
from .._rules.chains import run_chains
from .._rules.inference import default_log_partition
from .._rules.stack import Model
from .._units import Bernoulli, Unit
from .._units.doubled import DoubledBernoulli
from .shape_model import ShapeModel
from .shape_training import Stage


class DBMShapeModel(ShapeModel):
    """DOC"""

    def _pretraining_units(self, i: int, n_rbms: int) -> tuple[Unit, Unit]:
        # A middle layer will hear two neighbours, so each of its two RBMs supplies half its field.
        return (
            DoubledBernoulli() if i > 0 else Bernoulli(),
            DoubledBernoulli() if i < n_rbms - 1 else Bernoulli(),
        )

    def _joined(self, rbms: list[State], state: State) -> State:
        return {f"bias{i}": rbms[i - 1]["bias1"] + rbms[i]["bias0"] for i in range(1, len(rbms))}

    def _train_jointly(self, stage: Stage, state: State, train: Callable[..., State]) -> State:
        stage = replace(stage, name="joint training", rule=mean_field.joint_training)
        return train(stage, state, self._attributes)

    def _encode(self, model: Model, rows: Rows) -> np.ndarray:
        return mean_field.top_means(model, rows)

    def _decode(self, model: Model, top: Rows) -> np.ndarray:
        return mean_field.visible_means(model, top)

    def _draw(self, model: Model, n_samples: int, seed: int) -> np.ndarray:
        return annealed_states(model, n_samples, seed)["chain0"]

    def _run_chains(self, model: Model, starts: Rows, n_steps: int, seed: int) -> np.ndarray:
        ends = np.empty((len(starts), starts.width), np.float32)
        run_chains(model, starts, n_steps, seed, ends, self.device)
        return ends

    def _log_likelihood_bounds(self, model: Model, rows: Rows) -> np.ndarray:
        return mean_field.log_marginal_bounds(model, rows) - default_log_partition(model).log_z
