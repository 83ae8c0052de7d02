"""Persistent chains that are stuck in one mode find the data's other one."""

import numpy as np
import pytest

from skdeep._engine.feeds import Feed, column
from skdeep._engine.programs import program
from skdeep._engine.recording import Optimiser
from skdeep._rules.contrast import Contrast
from skdeep._rules.restarts import upper_layer_training
from skdeep._rules.stack import Layer
from skdeep._units import Bernoulli


@pytest.mark.parametrize(("pace", "share"), [(1.0, 1 - 0.95**10), (0.0, 0.0)])
def test_chains_restart_at_the_data_until_the_rate_has_faded(pace, share):
    # Two modes, all off and all on, between which no chain moves. The data is on, the chains off.
    state = {
        "weights0": np.full((30, 1), 20.0),
        "bias0": np.full(30, -10.0),
        "bias1": np.array([-300.0]),
    }
    stack, plan = (Layer(Bernoulli(), 30), Layer(Bernoulli(), 1)), Contrast(2000, 2000, Optimiser())
    constants = {"share": 1 / 2000, "rate": 0.0, "pace": pace}
    feeds = {name: column(np.array([value])) for name, value in constants.items()}
    with program(
        upper_layer_training, stack, plan, False, state=state | {"centre1": np.ones(1)}
    ) as step:
        step.run("begin")
        step.run("step", 10, feeds | {"X": Feed(np.ones((1, 30)))})
        assert step.read("chain1").mean() == pytest.approx(share, abs=0.04)
