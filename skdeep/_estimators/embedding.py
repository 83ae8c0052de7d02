"""A two-way embedding: continuous RBMs, unrolled into an autoencoder."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from .._engine.executor import State
from .._engine.rows import Rows
from .._engine.scaling import Moments
from .._rules.backprop import Penalty
from .._rules.coherence import Coherence, Sequences
from .._rules.epochs import Examples
from .._rules.forward import Dense
from .._units import Linear, Unit
from .._units.continuous import Continuous
from .base import COUNT, NON_NEGATIVE, check_layer_sizes, fitting
from .continuous_rbm import ContinuousRBM
from .greedy_autoencoders import pretraining_epochs
from .monitor import Monitor
from .stacking import features
from .unrolling import unrolled
from .unsupervised import Autoencoder


class AutoencoderEmbedding(Autoencoder):
    """DOC"""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Autoencoder._parameter_constraints,
        "n_components": [COUNT],
        "coherence": [NON_NEGATIVE],
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        hidden_layer_sizes: Any = (256, 256, 128, 64),
        coherence: float = 1.0,
        loss: str = "auto",
        input_noise: float | str = "auto",
        pretrain_iter: int | str = "auto",
        max_iter: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        weight_decay: float | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        warm_start: bool = False,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ):
        self._keep_parameters(locals())

    n_components: int
    coherence: float

    @fitting
    def fit(self, X: Any, y: Any = None, sequence_ids: Any = None, *, X_val: Any = None) -> Self:
        """Train the RBMs, unroll them, and tune the whole network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, on any scale. NaN is unknown, and is left out of the loss.
        y : None
            Ignored.
        sequence_ids : array-like of shape (n_samples,), default=None
            The sequence of each row, by any label. The rows of one sequence must be in order of
            time, but other rows may come between them. With None, no rows are neighbours.
        X_val : {array-like, sparse matrix} of shape (n_more, n_features), default=None
            The rows that decide when to stop. A random share of a sequence is too like the rest.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, X_val, sequence_ids)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sequence_ids: Any = None) -> Self:
        """Learn from one pass over X, keeping the optimiser's state. The first call pre-trains.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next chunk of training data.
        y : None
            Ignored.
        sequence_ids : array-like of shape (n_samples,), default=None
            As in `fit`. Rows of two chunks are never neighbours.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, sequence_ids=sequence_ids, streaming=True)
        return self

    def _examples(self, rows: Rows, sequence_ids: Any) -> Examples:
        ids = np.arange(len(rows)) if sequence_ids is None else _numbered(sequence_ids, len(rows))
        self._has_neighbours = bool(self.coherence and ids.max() + 1 < len(rows))
        return Sequences.of(rows, ids) if self._has_neighbours else Examples({"X": rows})

    def _describe(self) -> dict[str, Any]:
        sizes = [*check_layer_sizes(self.hidden_layer_sizes, least=0), int(self.n_components)]
        return {"sizes": sizes, "tied": False}

    def _units(self) -> tuple[Unit, Unit]:
        # Back-propagation is faster with states around 0.
        return Continuous(low=-1.0), Linear()

    def _penalties(self) -> tuple[Penalty, ...]:
        if not self._has_neighbours:
            return ()
        return (Coherence(len(self._encoder()) - 1, self.coherence),)

    def _pretrain(self, rows: Rows, moments: Moments, seed: int, monitor: Monitor) -> State:
        self.rbms_: list[ContinuousRBM] = []
        batch = int(np.clip(len(rows) // 20, 32, 100))
        n_epochs = pretraining_epochs(self.pretrain_iter, len(rows), batch)
        if not n_epochs:
            return {}
        rows, state = rows.scaled(self._scaling()), self._fill()
        below: tuple[Dense, ...] = ()
        for i, (up, down) in enumerate(self._autoencoders()):
            inputs = features(below, state, rows) if below else rows
            rbm = ContinuousRBM(
                up.size,
                value_range=(-1.0, 1.0) if below else None,
                batch_size=batch,
                n_iter=n_epochs,
                device=self.device,
                random_state=(seed + i) % 2**32,
            )
            stage = partial(monitor.pretraining_stage, i)
            rbm._fit_rows(inputs, inputs.moments() if below else moments, stage)
            state |= unrolled(rbm, up, down, inputs)
            self.rbms_.append(rbm)
            below += (up,)
        return state

    @property
    def pretrain_loss_curves_(self) -> list[list[float]]:
        """Each RBM's reconstruction error after each of its epochs."""
        return [rbm.loss_curve_ for rbm in self.rbms_]


def _numbered(sequence_ids: Any, n_rows: int) -> np.ndarray:
    """The sequences numbered as they first appear, so that their labels do not matter."""
    labels = np.asarray(sequence_ids, dtype=object)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"sequence_ids must have one label for each of {n_rows} rows, not shape {labels.shape}."
        )
    numbers: dict[Any, int] = {}
    sequence = np.array([numbers.setdefault(label, len(numbers)) for label in labels.ravel()])
    # NaN and pandas' NA are not equal to themselves.
    if any(label is None or str(label == label) != "True" for label in numbers):
        raise ValueError("sequence_ids has a missing label. Give a lone row a label of its own.")
    return sequence
