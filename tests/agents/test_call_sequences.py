"""Arbitrary calls with arbitrary arrays never crash an agent, and a refused call changes nothing.

Each call goes to an agent and, if accepted, to a twin that is also copied and reloaded along the way.
"""

import copy
import pickle
from contextlib import suppress

import numpy as np
from catalogue import EVERY_AGENT, assert_same_bits, random_task, table
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import pyrltab as rl

N_STATES, N_ACTIONS = 4, 3
TABLES = [
    random_task(0, N_STATES, N_ACTIONS),
    random_task(1, N_STATES, N_ACTIONS, masked=True, noisy=True),
    random_task(2, N_STATES + 1, N_ACTIONS),
]
FORMS = {
    "plain": lambda array: array,
    "list": lambda array: array.tolist(),
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "int8": lambda array: array.astype(np.int8),
    "big-endian": lambda array: array.astype(">f4"),
    "doubled": lambda array: array.astype(np.uint8) * 2,
    "text": lambda array: array.astype("S1"),
    "empty": lambda array: array[:0],
    "nested": lambda array: array[None],
}
forms = st.sampled_from(list(FORMS.values()))
states = st.sampled_from([*range(N_STATES)] * 6 + [np.int8(1), -1, N_STATES, 2**64, 0.5, None, "a"])
actions = st.sampled_from([*range(N_ACTIONS)] * 6 + [np.uint64(1), -1, N_ACTIONS, None])
rewards = st.sampled_from([0, 1, -2.5, np.float32(3)] * 4 + [np.nan, np.inf, None])
masks = st.none() | st.builds(
    lambda form, flags: form(np.array(flags)), forms, st.lists(st.booleans(), min_size=3, max_size=3)
)


class Flickering(rl.Env):
    """Shows a new mask at every step, in one array that it keeps overwriting."""

    n_states, n_actions = N_STATES, N_ACTIONS

    def reset(self, *, seed=None):
        if seed is not None:
            self.random, self.mask = np.random.default_rng(seed), np.ones(N_ACTIONS, bool)
        return 0, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        self.mask[:] = self.random.permutation([True, False, self.random.random() < 0.5])
        state, ending = self.random.integers(N_STATES), self.random.random()
        return state, ending, ending < 0.1, ending > 0.9, {"action_mask": self.mask}


class Calls(RuleBasedStateMachine):
    @initialize(name=st.sampled_from(list(EVERY_AGENT)), sized=st.booleans(), form=forms)
    def make(self, name, sized, form):
        sizes = {"n_states": N_STATES, "n_actions": N_ACTIONS}
        legal = form(TABLES[1].legal.copy())
        try:
            self.agent, self.twin = (
                EVERY_AGENT[name](seed=0, legal=legal if sized else None) for _ in range(2)
            )
        except (TypeError, ValueError):
            self.agent, self.twin = (EVERY_AGENT[name](seed=0, **sizes) for _ in range(2))
        if isinstance(legal, np.ndarray) and legal.flags.writeable:
            legal[...] = 0

    def attempt(self, call):
        try:
            result = call(self.agent)
        except (TypeError, ValueError):
            return None
        assert call(self.twin) == result
        return result

    @rule(state=states, legal=masks)
    def act(self, state, legal):
        action = self.attempt(lambda agent: agent.act(state, legal))
        assert action is None or self.agent.legal[state, action]

    @rule(
        row=st.tuples(states, actions, rewards, states, st.booleans(), st.booleans()),
        next_legal=masks,
        chance=st.sampled_from([None, None, 0.5, 1, 0, np.nan]),
    )
    def update(self, row, next_legal, chance):
        self.attempt(lambda agent: agent.update(*row, next_legal=next_legal, behavior_probability=chance))

    @rule(env=st.sampled_from(TABLES), steps=st.integers(-1, 90), max_steps=st.sampled_from([None, 3]))
    def learn(self, env, steps, max_steps):
        options = {"steps": steps, "max_steps": max_steps, "record": steps % 2 == 0}
        self.attempt(lambda agent: agent.learn(env, **options).returns.tolist())

    @rule(steps=st.integers(0, 90), record=st.booleans())
    def learn_stepped(self, steps, record):
        """A mask may clash with `legal` after some steps, so both agents go as far as they can."""
        for agent in self.agent, self.twin:
            with suppress(ValueError):
                agent.learn(Flickering(), steps=steps, record=record)

    @rule(
        seed=st.integers(0, 99),
        rows=st.integers(0, 70),
        size=st.integers(1, 5),
        form=forms,
        passes=st.integers(0, 2),
    )
    def replay(self, seed, rows, size, form, passes):
        random = np.random.default_rng(seed)
        path, ends = random.integers(size, size=rows + 1), random.random((2, rows)) < 0.1
        taken = random.integers(min(size, N_ACTIONS), size=rows)
        columns = [path[:-1], taken, random.integers(-3, 3, rows), path[1:], *ends]
        columns[seed % 6] = form(columns[seed % 6])
        try:
            log = rl.Experience.from_arrays(*columns, behavior_probability=np.full(rows, 0.5))
        except (TypeError, ValueError):
            return
        path[:], taken[:] = 2**30, -1
        self.attempt(lambda agent: agent.replay(log, passes).steps)

    @rule()
    def end_episode(self):
        self.attempt(lambda agent: agent.end_episode())

    @rule(name=st.sampled_from(["alpha", "epsilon"]), value=st.sampled_from([0.3, 1, 0, 2, None]))
    def assign(self, name, value):
        if getattr(self.agent, name, None) is not None and getattr(self.agent.alpha, "by", "") != "visit":
            self.attempt(lambda agent: setattr(agent, name, value))

    @rule(duplicate=st.sampled_from([copy.copy, copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))]))
    def duplicate(self, duplicate):
        self.twin = duplicate(self.twin)

    @invariant()
    def agree_and_make_sense(self):
        agent, twin = self.agent, self.twin
        assert (agent.steps, agent.episodes, agent.states) == (twin.steps, twin.episodes, twin.states)
        if agent.states is not None:
            assert_same_bits(table(agent), table(twin))
            assert np.isfinite(agent.v).all()
            if getattr(agent, "epsilon", None) is not None:
                can_act = agent.legal.any(axis=1)
                np.testing.assert_array_equal(agent.policy, np.where(can_act, agent.q.argmax(axis=1), -1))


TestCalls = Calls.TestCase
TestCalls.settings = settings(max_examples=150, stateful_step_count=25)
