"""Files that earlier releases wrote must go on opening. Never rewrite one; add a folder for a new version.

Each agent in a folder is the one of that name below, saved after the steps in OPENING.
"""

from pathlib import Path

import numpy as np
import pytest
from catalogue import table
from numpy.lib.recfunctions import repack_fields
from saving_helpers import edit_contents

import pyrltab as rl
from pyrltab.io import archive
from pyrltab.schedules import Exponential, Linear, Polynomial

FOLDERS = [Path(__file__).with_name(f"version{version}") for version in range(1, archive.VERSION + 1)]

LEGAL = [[True, True], [True, True], [True, False]]
POLICY = {0: {0: 0.25, 1: 0.75}, 1: 1, 2: 0}
SHARED = {"gamma": 0.5, "legal": LEGAL, "seed": 7}
AGENTS = {
    "sarsa": lambda: rl.Sarsa(alpha=Linear(1, 0.5, 9), epsilon=Exponential(1, 0.9, by="visit"), **SHARED),
    "double-q": lambda: rl.DoubleQLearning(alpha=None, explore=rl.UCB(1.5), initial=1.0, **SHARED),
    "differential-q": lambda: rl.DifferentialQLearning(explore=rl.Softmax(2.0), legal=LEGAL, seed=7),
    "n-step-td": lambda: rl.NStepTD(
        n=2, policy=POLICY, behavior=np.array([[0.5] * 2] * 2 + [[1, 0]]), **SHARED
    ),
    "q-lambda": lambda: rl.QLambda(alpha=Polynomial(1, 0.7, by="visit"), **SHARED),
    "monte-carlo-control": lambda: rl.MonteCarloControl(**SHARED),
    "dyna-q-plus": lambda: rl.DynaQ(planning_steps=2, bonus=0.25, model="counts", **SHARED),
    "monte-carlo": lambda: rl.MonteCarlo(**SHARED),
    "prioritized-sweeping": lambda: rl.PrioritizedSweeping(planning_steps=1, **SHARED),
}
EPISODE = [(0, 1, 1.0, 1, False), (1, 1, 2.0, 0, False), (0, 0, 4.0, 2, False), (2, 0, 8.0, 0, True)]
OPENING, REST = EPISODE + EPISODE[:3], EPISODE[3:] + EPISODE


def fed(agent, steps):
    for step in steps:
        agent.update(*step)
    return agent


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.mark.parametrize("name", AGENTS)
def test_an_old_agent_finishes_its_episode(folder, name):
    loaded, unbroken = rl.load(folder / f"{name}.rl"), fed(AGENTS[name](), OPENING)
    assert repr(loaded) == repr(unbroken)
    np.testing.assert_allclose(table(fed(loaded, REST)), table(fed(unbroken, REST)), rtol=1e-12)


def test_an_old_model(folder):
    mdp = rl.load(folder / "mdp.rl")
    assert (list(mdp.states), list(mdp.actions), mdp.max_steps) == ([("room", 1), "out"], ["wait", "go"], 9)
    assert mdp.terminal.tolist() == [False, True]
    assert mdp.outcomes.reward_std.tolist() == [0, 0, 0.5, 0, 0]
    # "go" pays 4 and leaves half the time, and otherwise pays nothing: V = 2 + 0.5 * 0.5 * V.
    assert rl.solve(mdp, 0.5).start_value == pytest.approx(8 / 3)


def test_an_old_log(folder):
    log = rl.load(folder / "experience.rl")
    assert (list(log.states), list(log.actions), log.legal.tolist()) == ([30, 10, 20], ["a", "b"], LEGAL)
    columns = log.state, log.action, log.reward, log.next_state, log.terminated
    assert list(zip(*columns, strict=True)) == EPISODE
    assert log.behavior_probability.tolist() == [0.5, 0.5, 0.5, 1]


def test_an_old_sweep(folder):
    """Two runs of three one-step episodes that pay 2, by TD from 0, so that V = 2 - 2 * (1 - alpha)**3."""
    result = rl.load(folder / "sweep.rl")
    assert (result.axes, result.x.tolist(), result.steps) == ({"alpha": (0.5, 1.0)}, [1, 2, 3], 12)
    assert np.array_equal(result.curves["return"], np.full((2, 2, 3), 2))
    assert result.tables[..., 0].tolist() == [[1.75, 1.75], [2, 2]]


@pytest.mark.parametrize("name", ["sweep-by-steps", "sweep-without-curves"])
def test_an_old_sweep_under_a_step_budget(name):
    """Episodes of three steps that pay 1 each, in four bins of two steps."""
    result = rl.load(FOLDERS[0] / f"{name}.rl")
    np.testing.assert_array_equal(result.mean("return"), [[np.nan, 3, 3, np.nan]] * 2)
    assert (result.score("return").mean.tolist(), result.score("reward").mean.tolist()) == ([3, 3], [1, 1])


def test_old_labels_in_sorted_order_may_be_the_readers():
    log = rl.load(FOLDERS[0] / "experience.rl")
    assert (log.states.origin, log.actions.origin) == ("given", "table")


@pytest.mark.parametrize("name", ["solution", "improvement"])
@pytest.mark.parametrize("later", FOLDERS[1:], ids=lambda folder: folder.name)
def test_an_old_policy_knows_its_action_and_its_log(later, name):
    labels = {"states": ["in", "out"], "actions": ["no", "yes"]}
    log = rl.Experience.from_arrays([0] * 40, [0, 1] * 20, [0, 1] * 20, [1] * 40, [True] * 40, **labels)
    policy = rl.load(later / f"{name}.rl")
    assert (policy.action("in"), policy.action("out")) == ("yes", None)
    with pytest.warns(rl.SupportWarning, match="fitted to"):
        rl.estimate(log, policy, 1)


@pytest.mark.parametrize("name", AGENTS)
def test_todays_files_keep_the_keys_of_this_version(name, tmp_path):
    """A key in the registry may be added, but one that is renamed would lose what old files hold."""
    fed(AGENTS[name](), OPENING).save(tmp_path / "file")
    old, new = archive.read(FOLDERS[-1] / f"{name}.rl"), archive.read(tmp_path / "file")
    assert old.meta["progress"].keys() <= new.meta["progress"].keys()
    for key, array in old.arrays.items():
        assert set(array.dtype.names or ()) <= set(new.arrays[key].dtype.names or ())


def test_what_a_file_lacks_takes_its_default_and_columns_go_by_name(tmp_path):
    def as_if_older(meta, arrays):
        del meta["progress"]["td_error"], meta["progress"]["reweighted"]
        returns = arrays["learned/returns"][["last_episode", "spread", "visits"]]
        arrays["learned/returns"] = repack_fields(returns)

    agent = fed(AGENTS["monte-carlo"](), OPENING)
    agent.save(tmp_path / "file")
    edit_contents(tmp_path / "file", as_if_older)
    loaded = rl.load(tmp_path / "file")
    assert np.isnan(loaded.last_td_error)
    np.testing.assert_array_equal(fed(loaded, REST).standard_errors, fed(agent, REST).standard_errors)
