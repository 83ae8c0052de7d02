"""The stacked autoencoder."""

from typing import Any, ClassVar, Self

from .._rules.backprop import Penalty
from .._sklearn import StrOptions
from .._units import Linear, Unit
from .._units.exponential import ExponentialLinear
from .base import HIDDEN_UNITS, check_layer_sizes, fitting
from .greedy_autoencoders import PretrainedByAutoencoders
from .unsupervised import Autoencoder

_UNITS = {**HIDDEN_UNITS, "elu": ExponentialLinear()}


class StackedAutoencoder(Autoencoder, PretrainedByAutoencoders):
    """DOC"""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Autoencoder._parameter_constraints,
        **PretrainedByAutoencoders._SPARSITY,
        "hidden_units": [StrOptions({"auto", *_UNITS})],
        "tied_weights": ["boolean"],
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 128, 64, 16),
        *,
        hidden_units: str = "auto",
        tied_weights: bool = False,
        loss: str = "auto",
        input_noise: float | str = "auto",
        sparsity_target: float | None = None,
        sparsity_weight: float = 0.1,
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

    hidden_units: str
    tied_weights: bool

    @fitting
    def fit(self, X: Any, y: Any = None, *, X_val: Any = None) -> Self:
        """Pre-train the layers one by one, then tune the whole network.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data, on any scale. NaN is unknown, and is left out of the loss.
        y : None
            Ignored.
        X_val : {array-like, sparse matrix} of shape (n_more, n_features), default=None
            The rows that decide when to stop, in place of a share of X.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, X_val)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from one pass over X, keeping the optimiser's state. The first call pre-trains.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next chunk of training data.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, streaming=True)
        return self

    def _describe(self) -> dict[str, Any]:
        sparse, units = self.sparsity_target is not None, self.hidden_units
        if sparse and units == "elu":
            raise ValueError(
                'sparsity_target needs units that can be off: hidden_units="relu" or "bernoulli".'
            )
        return {
            "sizes": list(check_layer_sizes(self.hidden_layer_sizes)),
            "tied": bool(self.tied_weights),
            "units": ("relu" if sparse else "elu") if units == "auto" else units,
            "sparse": sparse,
        }

    def _units(self) -> tuple[Unit, Unit]:
        hidden = _UNITS[self._design["units"]]
        # A linear unit is never off, so a sparse code cannot be linear.
        return hidden, hidden if self._design["sparse"] else Linear()

    def _penalties(self) -> tuple[Penalty, ...]:
        return self._sparsity(self._encoder())
