"""What all agents share: their keywords, the calls that drive them, and the ways to look inside."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from pyrltab._checks import choice, is_built_in, number, unknown_attribute, whole
from pyrltab._engine import Stepwise
from pyrltab._registry import RULES
from pyrltab._typing import Bools, Floats, frozen
from pyrltab.agents import faults, learning, replaying, snapshots, weights
from pyrltab.agents.history import History
from pyrltab.agents.keywords import keyword, with_keywords
from pyrltab.agents.spec import MAX_STATES, AgentSpec, make_spec
from pyrltab.agents.state import AgentState
from pyrltab.agents.subclasses import refuse_overrides, refuse_preset_options
from pyrltab.features import Features
from pyrltab.logs.experience import Experience
from pyrltab.models.labels import Labels
from pyrltab.schedules import Schedule, ScheduleSpec

if TYPE_CHECKING:
    from pyrltab.agents.handle import AgentHandle

BUILT_IN: dict[str, "type[Agent]"] = {}  # by the name that a file gives

# These keywords share their names with attributes that mean something more.
NOT_ATTRIBUTES = frozenset(
    ("seed", "n_states", "n_actions", "legal", "states", "policy", "action_values", "features")
)


@with_keywords
class Agent(Stepwise):
    """The base of every agent.

    Args:
        gamma: the discount, from 0 to 1.
        alpha: the step size in (0, 1], a schedule, or None for the running mean 1/N.
        features: an (S, d) array or one of `rl.features`. Each value is then `weights @ x(state)`.
        initial: a number or a table of starting values. With features, an array holds starting weights.
        seed: fixes every random draw. By default a fresh one is drawn, and kept in `seed`.
        n_states, n_actions: needed only to call `act` or `update` before `learn` or `replay`.
        legal: (S, A) flags for the actions that the agent may take.
        states: "any" makes a table that grows. It takes the states themselves in place of their indices:
            anything hashable, or an array, list or dict, which counts by its contents.
        max_states: the most states that such a table may meet. One more is an error.

    Hyperparameters are attributes. A number may be assigned at any time to `epsilon`, `temperature` or `c`,
    and to `alpha` unless that counts visits. It replaces any schedule.
    """

    gamma: float
    alpha: float | Schedule | None = 0.1
    _features: Any = keyword(default=None, alias="features")
    initial: Any = 0.0
    _seed: int | None = keyword(default=None, alias="seed")
    _n_states: int | None = keyword(default=None, alias="n_states")
    _n_actions: int | None = keyword(default=None, alias="n_actions")
    _legal: Any = keyword(default=None, alias="legal")
    _states: Literal["any"] | None = keyword(default=None, alias="states")
    max_states: int = MAX_STATES

    _rule: ClassVar[str]  # its name in the registry
    _is_control: ClassVar[bool] = False
    _without_gamma: ClassVar[str] = ""  # why it takes none

    if TYPE_CHECKING:

        @property
        def seed(self) -> int: ...

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("pyrltab.") and "_rule" in vars(cls) and cls._rule != "user":
            BUILT_IN[cls.__name__] = cls
            if cls._rule not in RULES:
                raise TypeError(f"{cls.__name__} names the rule {cls._rule!r}, which the registry lacks")

    def _configure(self, options: dict[str, Any]) -> None:
        if not hasattr(self, "_rule"):
            raise TypeError(f"{type(self).__name__} has no update rule; choose one, such as rl.QLearning")
        spec = self._make_spec(options)
        if spec.behavior is not None and spec.params.get("on_policy_only"):
            raise faults.off_policy(spec)
        if not is_built_in(type(self)):
            refuse_preset_options(self, spec.options)
        self._hold(AgentState(spec, spec.options["seed"]))

    def _make_spec(self, options: dict[str, Any]) -> AgentSpec:
        name, params = type(self).__name__, self._params(options)
        return make_spec(name, self._rule_for(options), options, params, is_control=self._is_control)

    def _rule_for(self, options: dict[str, Any]) -> str:
        return self._rule

    def _params(self, options: dict[str, Any]) -> dict[str, Any]:
        """The rule's parameters that follow from the keywords, but are not keywords as they stand."""
        return {}

    def _hold(self, state: AgentState) -> None:
        """Take a state, and show its hyperparameters as attributes."""
        # A dict that `vars` made would not share its keys, and CPython would then look up `act` at each call.
        super().__setattr__("seed", state.seed)
        self._core, spec, shown = state, state.spec, vars(self)
        shown.update({key: value for key, value in spec.options.items() if key not in NOT_ATTRIBUTES})
        shown.update(getattr(spec.exploration, "__dict__", {}), gamma=spec.gamma)

    def _unknown_keyword(self, name: str, known: list[str]) -> TypeError:
        kind = type(self).__name__
        if name == "gamma":
            return TypeError(f"{kind} {self._without_gamma}, and takes no gamma")
        if name == "features":
            return TypeError(f"{kind} keeps a table, and cannot take features=")
        return TypeError(f"{kind}() got an unexpected keyword argument {name!r}; it takes {', '.join(known)}")

    def learn(
        self,
        env: Any,
        *,
        episodes: int | None = None,
        steps: int | None = None,
        max_steps: float | None = None,
        record: bool = False,
        progress: bool | None = None,
        callback: "Callable[[Any, History], bool | None] | None" = None,
        every_steps: int | None = None,
        every_episodes: int | None = None,
        stop_when_stable: int | None = None,
    ) -> History:
        """Act and learn in an environment until `episodes` or `steps` runs out.

        On one table, calls add up: 500 steps twice leaves the same bits as 1,000 steps once. Any other
        environment is reset first, and an episode left open is closed as truncated.

        Args:
            env: an `rl.Env`, an `rl.MDP`, an `rl.CompiledEnv`, or a Gymnasium environment or id.
            max_steps: replaces the time limit; `math.inf` lifts a table's.
            record: keep the steps in `history.experience`.
            progress: draw a bar. By default, only for long work on a terminal.
            callback: called as `callback(agent, history)` each `every_steps` or `every_episodes`. It may
                read the agent and set `alpha` or `epsilon`. Returning True stops the run.
            stop_when_stable: stop once the greedy policy has not changed for this many steps.
        """
        refuse_overrides(self, "learn", "act", "update", "end_episode")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function, not {callback!r}")
        state, report = self._core, None if callback is None else partial(callback, self)
        span = learning.stable_span(state.spec, stop_when_stable)
        monitor = learning.Monitor(report, every_steps, every_episodes, span)
        return state.exclusively(
            lambda: learning.learn(state, env, episodes, steps, max_steps, record, progress, monitor)
        )

    def replay(self, experience: Experience, passes: int = 1, *, progress: bool | None = None) -> Self:
        """Learn from logged rows, in order, `passes` times. Returns the agent.

        Unless legal actions were given or recorded, they are the pairs in the logs seen so far.
        """
        refuse_overrides(self, "replay", "update", "end_episode")
        state = self._core
        state.exclusively(lambda: replaying.replay(state, experience, whole("passes", passes, 1), progress))
        return self

    def end_episode(self) -> None:
        """Close the open episode, if there is one, as truncated."""
        self._core.exclusively(lambda: self._core.cut_episode(True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to a file, from which `rl.load` gives one that goes on bit for bit."""
        from pyrltab.agents.codec import pack
        from pyrltab.io import archive

        archive.write(path, "agent", *pack(self))

    def handle(self) -> "AgentHandle":
        """Pointers through which C, Cython or Numba code calls `act` and `update` without the GIL."""
        from pyrltab.agents.handle import AgentHandle

        refuse_overrides(self, "a handle", "act", "update", "end_episode")
        if self._core.spec.grows:
            raise ValueError('a handle takes states by index, so it needs n_states= in place of states="any"')
        self._core.sized()
        return AgentHandle._of(*self._core.capsule(self))

    def fresh(self, **changes: Any) -> Self:
        """An agent that has learned nothing, with the same hyperparameters apart from `changes`."""
        return type(self)(**self._core.spec.options | changes)

    @property
    def states(self) -> Labels | None:
        """The labels of the states; None until the agent has a table. If that grows, in the order met."""
        return None if (spaces := self._core.spaces) is None or spaces.is_continuous else spaces.states

    @property
    def actions(self) -> Labels | None:
        """The labels of the actions; None until the agent has a table."""
        return None if (spaces := self._core.spaces) is None else spaces.actions

    @property
    def n_states(self) -> int | None:
        return None if self.states is None else self._core.shape[0]

    @property
    def n_actions(self) -> int | None:
        return None if self._core.spaces is None else self._core.shape[1]

    @property
    def legal(self) -> Bools:
        """(S, A), the actions that the agent holds to be legal."""
        return self._core.legal

    @property
    def q(self) -> Floats:
        """(S, A), a read-only copy of the action values. Illegal pairs read -inf."""
        self._require_action_values(AttributeError)
        return self._core.copy_out("table")

    @property
    def v(self) -> Floats:
        """(S,), a read-only copy of the state values: for control, those of the best legal actions."""
        return self._core.copy_out("values")

    @property
    def features(self) -> Features | None:
        """Those that it was given, with their range filled in once it has met an environment or a log."""
        return self._core.spec.features if self._core.spaces is None else self._core.spaces.features

    @property
    def weights(self) -> Floats:
        """(d,) or (d, A), a read-only copy of the weights of the features."""
        core = self._core
        if not core.spec.is_linear:
            raise AttributeError(
                f"this {type(self).__name__} keeps a table; give it features= to learn weights"
            )
        return frozen(weights.shown(core.copy_out("weights"), core.spec, core.sized()))

    def value(self, state: Any) -> float:
        """The entry of `v` for a state's label, or the value of an observation."""
        return float(self._core.copy_of("values", state)[0])

    def action_values(self, state: Any) -> Floats:
        """(A,), the row of `q` for a state's label."""
        self._require_action_values(ValueError)
        row: Floats = self._core.copy_of("table", state)[0]
        return row

    def action_probabilities(self, state: Any) -> Floats:
        """(A,), how likely `act` is to choose each action now, for a state's label."""
        return self._core.copy_of("probabilities", state)

    def current(self, name: str, state: Any = None, action: Any = None) -> float:
        """The value that "alpha", "epsilon", "temperature" or "c" has reached, and that the next step uses.

        One that counts visits needs a state's label, and for the alpha of an action value an action's too.
        """
        core = self._core
        is_alpha = choice("setting", name, self._settable) == "alpha"
        if (core.spec.alpha if is_alpha else core.spec.explore).clock != "visit":
            return float(core.counters["alpha.value" if is_alpha else "explore.value"])
        if is_alpha and core.spec.is_linear:
            raise ValueError("alpha counts the visits to each weight here, so it has no one value")
        needs_action = is_alpha and core.spec.has_action_values
        if state is None or (needs_action and action is None):
            raise ValueError(
                f"{name} counts visits here, so say of which state{' and action' * needs_action}"
            )
        cell = (core.row(state), core.sized().actions.index(action)) if needs_action else (core.row(state),)
        by_table = core.arrays["alpha_by_cell" if is_alpha else "explore_by_state"]["value"][(..., *cell)]
        return float(by_table.mean())  # Double Q-learning has one for each table, and a coin picks

    @property
    def last_td_error(self) -> float:
        """The target less the old value, in the latest update from a real step; NaN before the first."""
        return self._core.td_error

    @property
    def steps(self) -> int:
        """The steps learned from so far."""
        return self._core.steps

    @property
    def episodes(self) -> int:
        """The episodes that have ended so far."""
        return int(self._core.counters["episodes"])

    @property
    def _tunable(self) -> tuple[str, ...]:
        """What can be assigned, besides alpha."""
        return tuple(getattr(self._core.spec.exploration, "__dict__", ()))

    @property
    def _settable(self) -> list[str]:
        return ["alpha"] * ("alpha" in self._core.spec.options) + list(self._tunable)

    def _require_action_values(self, error: type[Exception]) -> None:
        if not self._core.spec.has_action_values:
            advice = "; pass action_values=True for .q" * ("action_values" in self._core.spec.options)
            raise error(f"this {type(self).__name__} estimates .v{advice}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or self._core is None:
            super().__setattr__(name, value)
        elif name in (*self._core.spec.options, "gamma", *self._tunable):
            self._core.exclusively(lambda: self._retune(name, value), nested=True)
            self._hold(self._core)
        elif is_built_in(type(self)):
            raise unknown_attribute(self, name, self._settable)
        else:
            super().__setattr__(name, value)

    def _retune(self, name: str, value: Any) -> None:
        spec = self._core.spec
        if name != "alpha":
            raise AttributeError(f"{name} is fixed; agent.fresh({name}=...) makes an agent with another")
        if spec.alpha.clock == "visit":
            raise AttributeError("alpha counts visits here, so it cannot be set")
        value = number(name, value, 0, spec.rule.most_alpha, above_low=True)
        changed = spec._replace(
            options=spec.options | {name: value}, alpha=ScheduleSpec("constant", "never", value)
        )
        self._core.hold_constant(True, changed)

    def __reduce__(self) -> tuple[Any, ...]:
        spec = self._core.spec._replace(user_rule=None)  # the class has it
        return _rebuilt, (type(self), spec, snapshots.snapshot(self._core), vars(self))

    def __repr__(self) -> str:
        shown = ", ".join(
            f"{name}=..." if isinstance(value, (np.ndarray, dict, tuple)) else f"{name}={value!r}"
            for name, value in self._core.spec.options.items()
            if name == "alpha" or not (value is None or (name == "initial" and np.array_equal(value, 0)))
        )
        return f"{type(self).__name__}({shown})"


def _rebuilt(
    kind: type[Agent], spec: AgentSpec, saved: snapshots.Snapshot, attributes: dict[str, Any]
) -> Agent:
    agent = kind.__new__(kind)
    agent._hold(snapshots.restore(spec._replace(user_rule=getattr(kind, "_user_rule", None)), saved))
    vars(agent).update(attributes)
    return agent
