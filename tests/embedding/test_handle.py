import gc
import math
import re
import weakref
from pathlib import Path

import numpy as np
import pytest

import pyrltab as rl

HEADER = Path(rl.get_include(), "pyrltab.h").read_text()
CODES = {name: int(code) for name, code in re.findall(r"PYRLTAB_(\w+) = (-?\d+)", HEADER)}


def test_version_1_of_the_interface_keeps_its_numbers():
    failures = "BUSY BAD_STATE BAD_ACTION BAD_REWARD NO_LEGAL_ACTION CANNOT_TRUNCATE DIVERGED OUT_OF_MEMORY"
    assert [CODES[name] for name in failures.split()] == [-1, -2, -3, -4, -5, -6, -7, -8]
    for code, name in enumerate(["CONTINUE", "TERMINATED", "TRUNCATED"], 1):
        assert CODES[name] == getattr(rl.CompiledEnv, name) == code
    assert rl.QLearning(gamma=1, n_states=5, n_actions=2).handle()[:3] == (1, 5, 2)


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ((2, 0, 1.0, 0), "BAD_STATE"),
        ((0, 0, 1.0, -1), "BAD_STATE"),
        ((0, 2**32, 1.0, 0), "BAD_ACTION"),
        ((0, 1, 1.0, 0), "BAD_ACTION"),
        ((0, 0, math.nan, 0), "BAD_REWARD"),
    ],
)
def test_a_bad_step_gets_a_code_and_changes_nothing(step, code):
    agent = rl.QLearning(gamma=1, legal=[[True, False], [True, True]])
    handle, before = agent.handle(), agent.q
    assert handle.update(handle.pointer, *step, False, False) == CODES[code]
    assert np.array_equal(agent.q, before)
    assert agent.steps == 0


def test_the_other_codes():
    handle = rl.QLearning(gamma=1, alpha=1, legal=[[True], [False]]).handle()
    assert handle.act(handle.pointer, 2) == CODES["BAD_STATE"]
    assert handle.act(handle.pointer, 1) == CODES["NO_LEGAL_ACTION"]
    assert handle.update(handle.pointer, 0, 0, 1e300, 0, False, False) == CODES["DIVERGED"]
    handle = rl.MonteCarlo(gamma=1, n_states=2).handle()
    assert handle.update(handle.pointer, 0, 0, 1.0, 1, False, True) == CODES["CANNOT_TRUNCATE"]


def test_end_episode_bootstraps():
    agent = rl.Sarsa(gamma=0.9, alpha=1, initial=5, n_states=2, n_actions=1)
    handle = agent.handle()
    assert handle.update(handle.pointer, 0, 0, 1.0, 1, False, False) == 0
    assert handle.end_episode(handle.pointer) == 0
    assert agent.q[0, 0] == 5.5


def test_an_agent_in_use_is_busy():
    agent, codes = rl.QLearning(gamma=1, n_states=48, n_actions=4), []
    handle = agent.handle()
    agent.learn(
        rl.envs.CliffWalking(),
        steps=1,
        every_steps=1,
        callback=lambda *_: codes.append(handle.act(handle.pointer, 0)),
    )
    assert codes == [CODES["BUSY"]]
    assert handle.act(handle.pointer, 0) in range(4)


def test_the_capsule_keeps_the_agent_alive_and_then_lets_it_go():
    agent = rl.TD(gamma=1, n_states=2)
    capsule, alive = agent.handle().capsule, weakref.ref(agent)
    del agent
    gc.collect()
    assert alive() is not None
    del capsule
    gc.collect()
    assert alive() is None


def test_an_agent_with_no_table_has_no_handle():
    with pytest.raises(ValueError, match="no table yet"):
        rl.TD(gamma=1).handle()
