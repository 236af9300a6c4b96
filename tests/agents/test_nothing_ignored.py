"""What a user sets takes effect, or is refused."""

import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import pyrltab as rl

CLIFF = rl.envs.CliffWalking()
LOG = rl.QLearning(gamma=1, seed=0).learn(CLIFF, steps=20, record=True).experience
DRIVERS = {
    "learn": lambda agent: agent.learn(CLIFF, steps=5),
    "replay": lambda agent: agent.replay(LOG),
    "sweep": lambda agent: rl.sweep(agent, CLIFF, runs=1, steps=5),
    "handle": lambda agent: agent.handle(),
}
BYPASSED = {
    "act": ("learn", "sweep", "handle"),
    "update": DRIVERS,
    "end_episode": DRIVERS,
    "learn": ("sweep",),
}


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("method", BYPASSED)
def test_a_driver_that_would_bypass_an_override_refuses(method, driver):
    def override(self, *arguments, **options):
        return getattr(rl.QLearning, method)(self, *arguments, **options)

    mixin = type("Mixin", (), {method: override})
    agent = type("Mine", (mixin, rl.QLearning), {})(gamma=1, n_states=48, n_actions=4)
    if driver in BYPASSED[method]:
        with pytest.raises(TypeError, match=f"Mine overrides {method}"):
            DRIVERS[driver](agent)
    else:
        assert DRIVERS[driver](agent) is not None


def test_a_subclass_keeps_its_own_attributes_and_loop():
    class Counting(rl.QLearning):
        def __init__(self, **options):
            super().__init__(**options)
            self.calls, self.c = 0, 2.0

        def update(self, *step):
            self.calls += 1
            super().update(*step)

    agent = Counting(gamma=1, alpha=0.5, n_states=1, n_actions=1)
    agent.update(0, 0, 4.0, 0, True)
    assert (agent.calls, agent.q.item()) == (1, 2)
    with pytest.raises(TypeError, match="sets the attribute epsilon"):
        type("Greedy", (rl.QLearning,), {"epsilon": 0.0})(gamma=1)


@pytest.mark.parametrize(
    ("name", "way"), [("epsilon", rl.EpsilonGreedy), ("temperature", rl.Softmax), ("c", rl.UCB)]
)
@pytest.mark.parametrize("first", [0.9, rl.schedules.Linear(1, 0.5, 9, by="visit")])
def test_assigning_the_amount_of_exploration(name, way, first, tmp_path):
    agent = rl.Sarsa(gamma=0.9, explore=way(first), n_states=48, n_actions=4, seed=0)
    assert getattr(agent, name) == first
    setattr(agent, name, 0.25)
    agent.save(tmp_path / "agent")
    twin = rl.Sarsa(gamma=0.9, explore=way(0.25), seed=0)
    twin.learn(CLIFF, steps=500)
    others = agent.fresh(), rl.load(tmp_path / "agent"), pickle.loads(pickle.dumps(agent))
    for one in (agent, *others, agent.fresh(**{name: 0.5}).fresh(**{name: 0.25})):
        one.learn(CLIFF, steps=500)
        assert getattr(one, name) == 0.25
        assert np.array_equal(one.q, twin.q)
    with pytest.raises(ValueError, match=name):
        setattr(agent, name, -1)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        *[(rl.QLearning(gamma=1), name) for name in ("eps", "learning_rate", "temperature", "c", "q")],
        (rl.QLearning(gamma=1, explore=rl.UCB()), "epsilon"),
        (rl.TD(gamma=1), "epsilon"),
        *[(CLIFF, name) for name in ("slip", "max_step", "wind")],
        (rl.envs.Blackjack(), "natural"),
        (rl.Discretize("MountainCar-v0"), "bins"),
    ],
)
def test_an_assignment_that_would_change_nothing_fails(owner, name):
    with pytest.raises(AttributeError, match=name):
        setattr(owner, name, 0)


@pytest.mark.parametrize("horizon", [7, 100])
def test_a_finite_horizon_policy_is_rolled_out_by_step(horizon):
    best = rl.solve("FrozenLake-v1", 1, horizon=horizon)
    played = rl.rollout("FrozenLake-v1", best, episodes=20_000, seed=0, record=True)
    assert played.mean == pytest.approx(best.start_value, abs=4 * played.standard_error)
    log, steps = played.experience, np.concatenate([np.arange(length) for length in played.lengths])
    assert np.array_equal(log.action, best.policy[steps, log.state])
    assert (log.behavior_probability == 1).all()
    with pytest.raises(ValueError, match=f"covers {horizon} steps"):
        rl.rollout("FrozenLake-v1", best, max_steps=horizon + 1)


def test_stderr_may_be_any_writer(monkeypatch):
    monkeypatch.setattr("pyrltab._progress.QUIET_SECONDS", -1)
    monkeypatch.setattr(sys, "stderr", type("ToLogger", (), {"write": print, "flush": print})())
    assert rl.QLearning(gamma=0.9).learn(CLIFF, steps=10).steps == 10


def test_every_name_in_the_manual_exists():
    pages = (Path(__file__).parents[2] / "docs").glob("*.md")
    names = {name for page in pages for name in re.findall(r"\brl\.(\w+)", page.read_text(encoding="utf-8"))}
    assert {"ControlAgent", "PredictionAgent"} <= names <= set(dir(rl))
    with pytest.raises(TypeError, match="ControlAgent"):
        rl.ControlAgent(gamma=1)


@pytest.mark.parametrize("source", ["legal=", "another table"])
def test_replay_keeps_a_recorded_mask(source):
    recorder = rl.QLearning(gamma=0.99, seed=0)
    log = recorder.learn("Taxi-v4", steps=20_000, record=True).experience
    agent = rl.QLearning(gamma=0.99, legal=np.ones((500, 6), bool) if source == "legal=" else None)
    if source == "another table":
        agent.learn(rl.MDP.from_gymnasium("Taxi-v4", action_mask=False), steps=0)
    assert np.array_equal(agent.replay(log).q, recorder.q)


def test_replay_matches_sorted_names_with_no_numbers_that_the_agent_has_learned():
    log = rl.Experience.from_table(
        {"state": ["b", "a"], "action": ["x", "y"], "reward": [1, 2], "done": [1, 1]}
    )
    agent = rl.QLearning(gamma=1, alpha=1, n_states=2, n_actions=2)
    assert agent.fresh().replay(log).value("a") == 2
    agent.update(0, 0, 5.0, 0, True)
    with pytest.raises(ValueError, match="nothing says which number"):
        agent.replay(log)
