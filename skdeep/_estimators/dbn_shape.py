"""The deep belief network for binary masks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.executor import State
from .._engine.rows import Rows
from .._rules import belief
from .._rules.annealing import annealed_states
from .._rules.chains import conditional_blocks, run_chains
from .._rules.forward import Dense, propagate
from .._rules.inference import default_log_partition
from .._rules.stack import Model
from .._rules.wake_sleep import learning_names, renamed, wake_sleep
from .shape_model import ShapeModel
from .shape_training import T, Stage
from .validation import fitted_array


class DBNShapeModel(ShapeModel):
    """DOC"""

    recognition_coefs_: list[np.ndarray]
    recognition_intercepts_: list[np.ndarray]

    def _joined(self, rbms: list[State], state: State) -> State:
        recognition = {}
        for i, rbm in enumerate(rbms[:-1]):
            recognition |= {f"up_weights{i}": rbm["weights0"], f"up_bias{i}": rbm["bias1"]}
        return recognition | {"chain1": rbms[-1]["chain1"]}

    def _train_jointly(self, stage: Stage, state: State, train: Callable[..., State]) -> State:
        names = learning_names(stage.stack)
        back = {learning: name for name, learning in names.items()}
        plan = replace(stage.plan, algorithm=T.get("alg", "cd"), n_chains=stage.plan.batch)
        stage = replace(stage, name="wake-sleep", rule=wake_sleep, plan=plan, rate=stage.rate * T.get("wr", 0.3))
        learnt = train(stage, renamed(state, names), lambda s: self._attributes(renamed(s, back)))
        return renamed(learnt, back)

    def _attributes(self, state: State) -> dict[str, Any]:
        layers = belief.up_layers(self._stack(self.n_features_in_))
        return super()._attributes(state) | {
            "recognition_coefs_": [state[layer.weights] for layer in layers],
            "recognition_intercepts_": [state[layer.bias].ravel() for layer in layers],
        }

    def _model(self) -> Model:
        model = super()._model()
        layers, state = belief.up_layers(model.stack), model.state
        coefs, intercepts = self.recognition_coefs_, self.recognition_intercepts_
        if not len(coefs) == len(intercepts) == len(layers):
            raise ValueError(f"The recognition attributes must each hold {len(layers)} array(s).")
        for layer, weights, bias in zip(layers, coefs, intercepts, strict=True):
            shape = (layer.n_inputs, layer.size)
            state[layer.weights] = fitted_array(self, "recognition_coefs_", shape, weights)
            state[layer.bias] = fitted_array(self, "recognition_intercepts_", shape[1:], bias)
        return Model(model.stack, state, belief.UpDownSampler)

    def _encode(self, model: Model, rows: Rows) -> np.ndarray:
        i, (below, top) = len(model.stack) - 2, model.stack[-2:]
        last = Dense(top.unit, below.size, top.size, f"weights{i}", f"bias{i + 1}")
        means, incomplete = propagate((*belief.up_layers(model.stack), last), model.state, rows)
        if len(incomplete):
            for block, mean in conditional_blocks(model, rows.subset(incomplete), i + 1):
                means[incomplete[block]] = mean
        return means

    def _decode(self, model: Model, top: Rows) -> np.ndarray:
        i, below = len(model.stack) - 2, model.stack[-2]
        first = Dense(below.unit, top.width, below.size, f"weights{i}", f"bias{i}", transposed=True)
        return propagate((first, *belief.down_layers(model.stack)[::-1]), model.state, top)[0]

    def _draw(self, model: Model, n_samples: int, seed: int) -> np.ndarray:
        states = annealed_states(belief.top_rbm(model), n_samples, seed)["chain0"]
        return _generated(model, states, np.random.default_rng([seed, 1]))

    def _run_chains(self, model: Model, starts: Rows, n_steps: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        states = belief.drawn_pass(belief.up_layers(model.stack), model.state, starts, rng)
        ends = np.empty(states.shape, np.float32)
        run_chains(belief.top_rbm(model), Rows(states), n_steps, seed, ends, self.device)
        return _generated(model, ends, rng)

    def _log_likelihood_bounds(self, model: Model, rows: Rows) -> np.ndarray:
        log_z = default_log_partition(belief.top_rbm(model)).log_z
        return belief.log_marginal_bounds(model, rows) - log_z


def _generated(model: Model, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Masks drawn downward from states of the top RBM's lower layer."""
    return belief.drawn_pass(belief.down_layers(model.stack)[::-1], model.state, Rows(states), rng)
