"""How every shape model is fitted: an RBM for each layer, and then all layers together."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from .._engine.executor import State
from .._engine.programs import program
from .._engine.recording import Optimiser
from .._engine.rows import ComputedRows, Rows
from .._engine.scaling import Moments, Scaling
from .._rules.belief import drawn_pass
from .._rules.contrast import PROBE_ROWS, Contrast
from .._rules.epochs import (
    Examples,
    Progress,
    Schedule,
    even_batch,
    finite_state,
    run_epochs,
    run_pass,
)
from .._rules.forward import Dense
from .._rules.local_fields import layer_training
from .._rules.stack import Layer, Model, Stack, base_name
from .._sklearn import Interval, StrOptions
from .._units import Bernoulli, Unit
from .base import (
    AUTO,
    COUNT,
    EPOCHS,
    TrainedEstimator,
    auto,
    check_layer_sizes,
    fitting,
    random_weights,
)
from .image_priors import ImageShape, receptive_fields, warped
from .monitor import Attributes, Monitor
from .shape_input import check_image_shape, flattened
from .validation import check_fitted, check_rows, draw_seed, fitted_array
from .value_range import covering_range, given_range

_PRETRAINING_STEPS = 2500
_JOINT_STEPS = 4000
# Momentum makes persistent chains swing between modes, which ruins a model of several kinds.
_ADAM = Optimiser(0.0, 0.99)
# Chains for sampling and completion start at a pool of this many masks, or fewer if they are large.
_POOL_ROWS = 2048
_POOL_PIXELS = 2**21
_POOL_STEPS = 5
_POOL_BLOCK = 64
# Hidden units start mostly off, so products skip the zeros.
_STARTING_ACTIVITY = 0.1


@dataclass
class Stage:
    """One run of a learning rule. `rule(r, stack, plan, local)` keeps an error for each column."""

    name: str
    rule: Callable[..., None]
    stack: Stack
    rows: Rows
    plan: Contrast
    n_epochs: int
    rate: float
    # The states "reach" and "decay", if some units of the first hidden layer are local.
    locality: State


class ShapeTraining(TrainedEstimator):
    """A subclass says how its RBMs are joined, and how the whole then learns."""

    hidden_layer_sizes: Any
    image_shape: Any
    warp: Any
    local_fraction: Any
    pretrain_iter: Any
    max_iter: Any
    learning_rate: Any
    batch_size: Any
    algorithm: str
    n_gibbs_steps: int
    weight_decay: Any
    value_range: Any
    warm_start: bool
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    activities_: list[np.ndarray]
    image_shape_: ImageShape | None
    # The optimiser's and the chains' arrays, the seed and step count, the data's form, the pool.
    _training: dict[str, Any]

    # The least weight decay above a first layer with local units.
    _least_upper_decay: ClassVar[float] = 0.0

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TrainedEstimator._parameter_constraints,
        "hidden_layer_sizes": [AUTO, "array-like", Integral],
        "image_shape": [None, "array-like"],
        "warp": [AUTO, Interval(Real, 0, 0.25, closed="both")],
        "local_fraction": [AUTO, Interval(Real, 0, 1, closed="both")],
        "pretrain_iter": [AUTO, EPOCHS],
        "max_iter": [AUTO, EPOCHS],
        "algorithm": [StrOptions({"pcd", "cd"})],
        "n_gibbs_steps": [COUNT],
        "value_range": [None, "array-like"],
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        image_shape: tuple[int, int] | None = None,
        warp: float | str = "auto",
        local_fraction: float | str = "auto",
        pretrain_iter: int | str = "auto",
        max_iter: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        algorithm: str = "pcd",
        n_gibbs_steps: int = 5,
        weight_decay: float | str = "auto",
        value_range: tuple[float, float] | None = None,
        warm_start: bool = False,
        device: str = "cpu",
        verbose: int = 0,
        random_state: Any = None,
    ):
        self._keep_parameters(locals())

    def _pretraining_units(self, i: int, n_rbms: int) -> tuple[Unit, Unit]:
        """The visible and the hidden unit of RBM i."""
        return Bernoulli(), Bernoulli()

    def _joined(self, rbms: list[State], state: State) -> State:
        """`state` has each RBM's weights and visible bias. Returns what differs from that."""
        raise NotImplementedError

    def _train_jointly(self, stage: Stage, state: State, train: Callable[..., State]) -> State:
        raise NotImplementedError

    def _run_chains(self, model: Model, starts: Rows, n_steps: int, seed: int) -> np.ndarray:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Pre-train each layer for `pretrain_iter` epochs, and then all for `max_iter`.

        Parameters
        ----------
        X : array-like of shape (n_samples, height, width) or (n_samples, n_pixels)
            The masks. NaN is unknown.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        continuing = hasattr(self, "coefs_")
        flat, given_shape = flattened(X, self.image_shape_ if continuing else None)
        rows = check_rows(self, flat, reset=not continuing)
        moments, stack = rows.moments(), self._stack(rows.width)
        if not continuing:
            self.image_shape_ = check_image_shape(self.image_shape, given_shape, rows.width)
            wanted = self.value_range
            self.value_range_ = covering_range(moments) if wanted is None else given_range(wanted)
            self._training = {"progress": {"seed": draw_seed(self.random_state)}, "state": {}}
        elif stack != self._model().stack:
            raise ValueError(
                "hidden_layer_sizes differs from the model to continue. Fit it anew, with "
                "warm_start=False."
            )
        progress, rows = Progress(**self._training["progress"]), rows.scaled(self._scaling())
        rng = np.random.default_rng([progress.seed, progress.steps])
        pool = _some_masks(rows, moments, rng)
        self._training = self._training | {"stacked": given_shape is not None, "pool": pool}
        joint = self._joint_stage(stack, rows, moments, rng)
        losses = list(getattr(self, "loss_curve_", []))

        with Monitor(self, X, y, None) as monitor:

            def train(stage: Stage, state: State, attributes: Attributes) -> State:
                return self._train(stage, state, progress, monitor, losses, attributes)

            if continuing:
                state = self._training["state"] | self._model().state
            else:
                state = self._pretrain(joint, moments, rng, monitor)
            state = self._train_jointly(joint, state, train)
            self.__dict__.update(self._attributes(state))
            self.loss_curve_, self.n_iter_ = losses, len(losses)
            kept = {k: v for k, v in state.items() if k.startswith("chain") or "." in k}
            pool = self._drawn_near(Rows(pool), rng)
            self._training = self._training | {
                "progress": asdict(progress),
                "state": kept,
                "pool": pool,
            }
        return self

    def _drawn_near(self, masks: Rows, rng: np.random.Generator) -> np.ndarray:
        """A few steps turn masks into the model's own draws, each still of its mask's kind."""
        model, starts = self._model(), (Rows(masks.raw(b)) for b in masks.blocks(_POOL_BLOCK))
        seeds = rng.integers(2**62, size=len(masks)).tolist()
        return np.vstack([self._run_chains(model, x, _POOL_STEPS, seeds.pop()) > 0 for x in starts])

    def _stack(self, n_pixels: int) -> Stack:
        sizes = auto(self.hidden_layer_sizes, (int(np.clip(2 * n_pixels, 16, 500)),) * 2)
        return tuple(Layer(Bernoulli(), size) for size in (n_pixels, *check_layer_sizes(sizes, 2)))

    def _scaling(self) -> Scaling:
        return Scaling.of_range(*self.value_range_, self.n_features_in_, clip=True)

    def _joint_stage(
        self, stack: Stack, rows: Rows, moments: Moments, rng: np.random.Generator
    ) -> Stage:
        """The last stage, with each "auto" resolved. A subclass names it and gives its rule."""
        n_rows, shape = len(rows), self.image_shape_
        size = auto(self.batch_size, 50)
        batch = even_batch(n_rows, size)
        # A normal prior on the weights, which counts for less as the rows grow in number.
        decay = auto(self.weight_decay, 4 * min(1, rows.width / 1000) / n_rows)
        missing = bool(moments.known.min() < n_rows)
        plan = Contrast(batch, size, _ADAM, self.algorithm, self.n_gibbs_steps, True, decay)
        plan = replace(plan, missing=missing, n_chains=batch if self.algorithm == "cd" else size)
        local_fraction = auto(self.local_fraction, 0.5 if self.warp else 0)
        locality = {}
        if shape and local_fraction:
            locality = receptive_fields(shape, stack[1].size, local_fraction, decay)
            plan = replace(
                plan, weight_decay=auto(self.weight_decay, max(decay, self._least_upper_decay))
            )
        if shape and self.warp:
            # Warps blur the masks' alignment, which many masks no longer need to pay for.
            rows = warped(rows, shape, auto(self.warp, 0.025 * min(1, 200 / n_rows) ** 0.5), rng)
        n_epochs = auto(self.max_iter, _epochs_for(_JOINT_STEPS, rows, batch))
        # Every weight moves by about the rate, so a field moves more in a wider layer.
        rate = auto(self.learning_rate, min(0.02, 1 / (stack[0].size * stack[1].size) ** 0.5))
        return Stage("", layer_training, stack, rows, plan, n_epochs, rate, locality)

    def _pretrain(
        self, joint: Stage, moments: Moments, rng: np.random.Generator, monitor: Monitor
    ) -> State:
        """Train an RBM for each layer, on states drawn from those below, and join them."""
        n_rbms, rows = len(joint.stack) - 1, joint.rows
        n_epochs = auto(self.pretrain_iter, _epochs_for(_PRETRAINING_STEPS, rows, joint.plan.batch))
        # One pseudo-count keeps a constant or wholly unknown pixel's bias finite.
        mean = (rows.scaling.to_model(moments.mean) * moments.known + 0.5) / (moments.known + 1)
        state: State = {"fill": mean}
        rbms: list[State] = []
        for i in range(n_rbms):
            units = self._pretraining_units(i, n_rbms)
            stack = tuple(Layer(unit, joint.stack[i + j].size) for j, unit in enumerate(units))
            stage = replace(
                joint,
                name=f"pre-training layer {i + 1}",
                stack=stack,
                rows=rows,
                plan=replace(joint.plan, n_gibbs_steps=1, missing=joint.plan.missing and i == 0),
                n_epochs=n_epochs,
                rate=joint.rate * 3,
                locality={} if i else joint.locality,
            )
            seed = int(rng.integers(2**62))
            start = _random_rbm(stack, mean, seed, stage.locality)
            rbms.append(rbm := self._train(stage, start, Progress(seed), monitor, []))
            state |= {f"{name}{i}": rbm[f"{name}0"] for name in ("weights", "bias", "centre")}
            rows, mean = _drawn_features(stack, rbm | {"fill": mean}, rows, rng), rbm["centre1"][0]
        state |= {f"{name}{n_rbms}": rbms[-1][f"{name}1"] for name in ("bias", "centre")}
        return state | self._joined(rbms, state)

    def _train(
        self,
        stage: Stage,
        state: State,
        progress: Progress,
        monitor: Monitor,
        losses: list[float],
        attributes: Attributes | None = None,
    ) -> State:
        """Run a stage, and add each epoch's reconstruction error to `losses`."""
        schedule, batch = Schedule(stage.rate, stage.plan.optimiser, "quadratic"), stage.plan.batch
        chains = {
            name: np.resize(values, (stage.plan.n_chains, values.shape[1]))
            for name, values in state.items()
            if name.startswith("chain")
        }
        start = state | chains | stage.locality
        probe = Examples({"X": Rows(stage.rows.spread_sample(PROBE_ROWS).values())})
        settings = (stage.stack, stage.plan, bool(stage.locality))
        with program(stage.rule, *settings, state=start, device=self.device) as step:

            def reconstruction_error() -> float:
                n_passes = -(-len(stage.rows) // batch)
                if "probe" in step.recording.sections:
                    run_pass(step, "probe", probe, PROBE_ROWS)
                    n_passes = 1
                error = float(step.read("error").mean()) / n_passes
                step.write("error", None)
                return error

            def snapshot() -> State:
                step.run("end")
                return state | finite_state(step, schedule)

            step.run("begin")
            with monitor.stage(stage.name, stage.n_epochs, attributes) as watcher:
                losses += run_epochs(
                    step,
                    Examples({"X": stage.rows}),
                    batch,
                    stage.n_epochs,
                    schedule,
                    progress,
                    reconstruction_error,
                    watcher=watcher,
                    snapshot=snapshot,
                )
            return snapshot()

    def _attributes(self, state: State) -> dict[str, Any]:
        layers = range(len(self._stack(self.n_features_in_)))
        return {
            "coefs_": [state[f"weights{i}"] for i in layers[:-1]],
            "intercepts_": [state[f"bias{i}"].ravel() for i in layers],
            "activities_": [state[f"centre{i}"].ravel() for i in layers],
        }

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[-1])

    def _model(self) -> Model:
        check_fitted(self, "coefs_")
        sizes = [self.n_features_in_, *map(np.size, self.intercepts_[1:])]
        if not 3 <= len(sizes) == len(self.activities_) == len(self.coefs_) + 1:
            raise ValueError("coefs_, intercepts_ and activities_ do not list the same layers.")
        state = {
            f"weights{i}": fitted_array(self, "coefs_", (sizes[i], sizes[i + 1]), weights)
            for i, weights in enumerate(self.coefs_)
        }
        for i, size in enumerate(sizes):
            state[f"bias{i}"] = fitted_array(self, "intercepts_", (size,), self.intercepts_[i])
            state[f"centre{i}"] = fitted_array(self, "activities_", (size,), self.activities_[i])
            state[base_name(i)] = Bernoulli().field_for(state[f"centre{i}"])
        state["fill"] = state["centre0"]
        return Model(tuple(Layer(Bernoulli(), size) for size in sizes), state)


def _epochs_for(n_steps: int, rows: Rows, batch: int) -> int:
    """About `n_steps` steps, or fewer where there are few pixels to learn."""
    steps_per_epoch = -(-len(rows) // batch)
    return int(np.clip(n_steps // steps_per_epoch, 10, max(50, 2 * rows.width)))


def _some_masks(rows: Rows, moments: Moments, rng: np.random.Generator) -> np.ndarray:
    """Some of the rows in a random order, as bits drawn from their values or else from the mean."""
    count = int(np.clip(_POOL_PIXELS // rows.width, 256, _POOL_ROWS))
    chosen, mean = (
        rows.subset(rng.permutation(len(rows))[:count]),
        rows.scaling.to_model(moments.mean),
    )
    blocks = (chosen.values(block) for block in chosen.blocks(_POOL_BLOCK))
    return np.vstack([rng.random(x.shape) < np.where(np.isnan(x), mean, x) for x in blocks])


def _random_rbm(stack: Stack, mean: np.ndarray, seed: int, locality: State) -> State:
    """Small weights, and biases that give each layer its mean."""
    visible, hidden = stack
    weights = random_weights(seed, visible.size, hidden.size, 0.01)
    if locality:
        weights *= locality["reach"] > 0
    activity = np.full(hidden.size, _STARTING_ACTIVITY)
    return {
        "weights0": weights,
        "bias0": visible.unit.field_for(mean) - np.einsum("ij,j", weights, activity),
        "bias1": hidden.unit.field_for(activity) - np.einsum("i,ij", mean, weights),
        "centre0": mean,
        "centre1": activity,
    }


def _drawn_features(stack: Stack, rbm: State, rows: Rows, rng: np.random.Generator) -> Rows:
    """An RBM's hidden states given `rows`, drawn anew each time that they are read."""
    up = (Dense(stack[1].unit, stack[0].size, stack[1].size, "weights0", "bias1"),)

    def read(index: np.ndarray) -> np.ndarray:
        # Warped rows change at each reading, and a pass reads those with NaN twice.
        wanted = rows.subset(index)
        blocks = (
            Rows(wanted.raw(b), scaling=rows.scaling) for b in wanted.blocks(rows.dense_block_rows)
        )
        return np.vstack([drawn_pass(up, rbm, block, rng) for block in blocks])

    return ComputedRows(read, len(rows), stack[1].size)
