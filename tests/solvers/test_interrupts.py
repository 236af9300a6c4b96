import _thread
import threading

import numpy as np
import pytest
from solver_references import line

import pyrltab as rl
from pyrltab.solvers import start_values

GRID = ["G" + "." * 29] + ["." * 30] * 28 + ["." * 29 + "S"]


def endless_scoring():
    policies = np.random.default_rng(0).integers(4, size=(20_000, 900), dtype=np.int32)
    return lambda: start_values(rl.envs.GridWorld(GRID, slip=0.5), policies, 0.9)


def endless_sweeps():
    mdp = line(100_000, forward=0.5)
    return lambda: rl.solve(mdp, 1 - 1e-9, method="value-iteration", threads=2)


def endless_horizon():
    return lambda: rl.evaluate(rl.envs.CliffWalking(), None, 1, horizon=10**15)


@pytest.mark.parametrize("prepare", [endless_scoring, endless_sweeps, endless_horizon])
def test_ctrl_c_stops_a_long_call_and_leaves_no_thread(prepare):
    call, before = prepare(), threading.active_count()
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        call()
    timer.join()
    assert threading.active_count() == before
