"""What all agents share: hyperparameters, a table, and the calls that drive them."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypedDict

import numpy as np

from pyrltab._checks import is_built_in, number, unknown_attribute, whole
from pyrltab._engine import ACTING, RULES, Core
from pyrltab._typing import Array, Bools, Floats, frozen
from pyrltab.agents import faults, learning, memory, replaying, snapshots
from pyrltab.agents.fitting import Fit, Scope, checked_mask, declared_scope, fit, stated_rows, within_declared
from pyrltab.agents.history import History
from pyrltab.agents.subclasses import refuse_overrides, refuse_preset_options
from pyrltab.agents.worlds import Stage
from pyrltab.models import inputs
from pyrltab.models.labels import Labels
from pyrltab.models.provenance import Provenance
from pyrltab.schedules import Plan, Schedule, plan_of

if TYPE_CHECKING:
    from pyrltab.agents.handle import AgentHandle
    from pyrltab.logs.experience import Experience
    from pyrltab.models.mdp import MDP

RUNNING_MEAN = Plan("reciprocal", "visit", 1.0)
UNUSED = Plan("constant", "never", 0.0)

# A rule's class overrides the entries that it uses.
BLANK_SETTINGS = dict.fromkeys(
    (
        *("trace", "n", "planning_steps", "lam", "beta", "bonus", "theta", "first_visit", "weighted"),
        *("exploring_starts", "uses_ratios", "refuses_truncation", "action_values", "model"),
    ),
    0,
)


class Options(TypedDict, total=False):
    """The keywords that every agent takes, besides `gamma` and `alpha`."""

    initial: Any
    seed: int | None
    n_states: int | None
    n_actions: int | None
    legal: Any


class Agent(Core):
    """The base of every agent.

    Args:
        gamma: the discount, from 0 to 1.
        alpha: the step size in (0, 1], a schedule, or None for the running mean 1/N.
        initial: a number or a table of starting values.
        seed: fixes every random draw. By default a fresh one is drawn, and kept in `seed`.
        n_states, n_actions: needed only to call `act` or `update` before `learn` or `replay`.
        legal: (S, A) flags for the actions that the agent may take.

    Hyperparameters are attributes. A number may be assigned at any time to `epsilon`, `temperature` or `c`,
    and to `alpha` unless that counts visits. It replaces any schedule.
    """

    _rule: ClassVar[str]
    _needs: ClassVar[tuple[str, ...]] = ()  # groups of arrays; see memory.py
    _whole_episodes: ClassVar[bool] = False
    _acting = "fixed"
    _tunable: tuple[str, ...] = ()  # what can be assigned, besides alpha
    _explore = UNUSED
    _scope: Scope | None = None
    _sources: tuple[Provenance, ...] = ()  # the logged episodes that shaped its policy
    _stage: Stage | None = None  # where `learn` last ran
    _options: dict[str, Any]  # the keywords that make an agent like this one
    gamma: float
    alpha: float | Schedule | None
    seed: int

    def __init__(
        self,
        own: dict[str, Any],
        settings: dict[str, Any],
        *,
        gamma: float,
        alpha: float | Schedule | None = 0.1,
        initial: Any = 0.0,
        seed: int | None = None,
        n_states: int | None = None,
        n_actions: int | None = None,
        legal: Any = None,
    ) -> None:
        """`own` holds a subclass's checked keywords, and `settings` what the engine makes of them."""
        if not hasattr(self, "_rule"):
            raise TypeError(f"{type(self).__name__} has no update rule; choose one, such as rl.QLearning")
        gamma = number("gamma", gamma, 0, 1)
        seed = None if seed is None else whole("seed", seed, 0, 2**64 - 1)
        self._alpha = RUNNING_MEAN if alpha is None else plan_of("alpha", alpha, 1, above_zero=True)
        self._settings: dict[str, Any] = BLANK_SETTINGS | settings | {"gamma": gamma}
        self._settings.update(rule=RULES[self._rule], acting=ACTING[self._acting])
        if legal is not None:
            legal = frozen(inputs.flags("legal", legal, np.shape(legal)).copy())
        options = {"gamma": gamma, "alpha": alpha, **own, "initial": _checked_initial(initial), "seed": seed}
        options.update(n_states=n_states, n_actions=n_actions, legal=legal)
        if not is_built_in(type(self)):
            refuse_preset_options(self, options)
        vars(self).update(options, _options=options)
        vars(self)["seed"] = int.from_bytes(os.urandom(8)) >> 1 if seed is None else seed
        self._has_declared_legal = legal is not None
        self._restart(self.seed, self._alpha, self._explore)
        needs_actions = self._settings["action_values"] or self._settings["uses_ratios"]
        scope = declared_scope(n_states, n_actions, legal, needs_actions)
        if scope is not None:
            self._adopt(fit(self, scope, legal, stated_rows(self, scope)))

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
        watch = learning.Watch(self, callback, every_steps, every_episodes, stop_when_stable)
        return self._exclusively(
            lambda: learning.learn(self, env, episodes, steps, max_steps, record, progress, watch)
        )

    def replay(self, experience: "Experience", passes: int = 1, *, progress: bool | None = None) -> Self:
        """Learn from logged rows, in order, `passes` times. Returns the agent.

        Unless legal actions were given or recorded, they are the pairs in the logs seen so far.
        """
        refuse_overrides(self, "replay", "update", "end_episode")
        self._exclusively(lambda: replaying.replay(self, experience, whole("passes", passes, 1), progress))
        return self

    def end_episode(self) -> None:
        """Close the open episode, if there is one, as truncated."""
        self._exclusively(lambda: self._cut_episode(True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to a file, from which `rl.load` gives one that goes on bit for bit."""
        from pyrltab.agents.codec import pack
        from pyrltab.io import archive

        archive.write(path, "agent", *pack(self))

    def handle(self) -> "AgentHandle":
        """Pointers through which C, Cython or Numba code calls `act` and `update` without the GIL."""
        from pyrltab.agents.handle import AgentHandle

        refuse_overrides(self, "a handle", "act", "update", "end_episode")
        self._sized()
        return AgentHandle._of(*self._capsule())

    def fresh(self, **changes: Any) -> Self:
        """An agent that has learned nothing, with the same hyperparameters apart from `changes`."""
        return type(self)(**self._options | changes)

    @property
    def states(self) -> Labels | None:
        """The labels of the states; None until the agent has a table."""
        return None if self._scope is None else self._scope.states

    @property
    def actions(self) -> Labels | None:
        """The labels of the actions; None until the agent has a table."""
        return None if self._scope is None else self._scope.actions

    @property
    def n_states(self) -> int | None:
        return None if self._scope is None else len(self._scope.states)

    @property
    def n_actions(self) -> int | None:
        return None if self._scope is None else len(self._scope.actions)

    @property
    def legal(self) -> Bools:
        """(S, A), the actions that the agent holds to be legal."""
        legal = self._arrays.get("legal")
        return frozen(np.ones(self._sized().shape, np.bool_) if legal is None else legal.copy())

    @property
    def q(self) -> Floats:
        """(S, A), a read-only copy of the action values. Illegal pairs read -inf."""
        if not self._settings["action_values"]:
            raise AttributeError(f"this {type(self).__name__} estimates .v; pass action_values=True for .q")
        return frozen(self._copy_out("table", self._sized().shape))

    @property
    def v(self) -> Floats:
        """(S,), a read-only copy of the state values: for control, those of the best legal actions."""
        return frozen(self._copy_out("values", len(self._sized().states)))

    def value(self, state: Any) -> float:
        """The entry of `v` for a state's label. It reads the whole table, so use `v` for many."""
        return float(self.v[self._sized().states.index(state)])

    @property
    def steps(self) -> int:
        """The steps learned from so far."""
        return int(self._progress["steps"])

    @property
    def episodes(self) -> int:
        """The episodes that have ended so far."""
        return int(self._progress["episodes"])

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        elif "_options" in vars(self) and name in (*self._options, "gamma", *self._tunable):
            self._exclusively(lambda: self._retune(name, value), nested=True)
        elif is_built_in(type(self)):
            raise unknown_attribute(self, name, ["alpha", *self._tunable])
        else:
            super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return snapshots.reduce(self)

    def __repr__(self) -> str:
        shown = ", ".join(
            f"{name}=..." if isinstance(value, (np.ndarray, dict, tuple)) else f"{name}={value!r}"
            for name, value in self._options.items()
            if name == "alpha" or not (value is None or (name == "initial" and np.array_equal(value, 0)))
        )
        return f"{type(self).__name__}({shown})"

    def _retune(self, name: str, value: Any) -> None:
        if name != "alpha":
            raise AttributeError(f"{name} is fixed; agent.fresh({name}=...) makes an agent with another")
        if self._alpha.clock == "visit":
            raise AttributeError("alpha counts visits here, so it cannot be set")
        value = number(name, value, 0, 1, above_low=True)
        self._hold_dial("alpha", value, name, value)

    def _hold_dial(self, dial: str, value: float, name: str, option: Any) -> None:
        """Make the dial "alpha" or "explore" constant. `option` says so as the keyword `name` would."""
        old, plan = getattr(self, f"_{dial}"), Plan("constant", "never", value)
        self._set_dial(dial == "alpha", plan)
        setattr(self, f"_{dial}", plan)
        vars(self)[name] = self._options[name] = option
        if old.clock != "never" and self._scope is not None:
            self._swap_arrays({key: array for key, array in self._arrays.items() if not key.startswith(dial)})

    def _note_source(self, source: "Experience | MDP") -> None:
        """A prediction agent's policy is given, so no log shapes it."""

    def _sized(self) -> Scope:
        if self._scope is None:
            raise ValueError(faults.UNSIZED)
        return self._scope

    def _copy_out(self, what: str, shape: Any, dtype: Any = np.float64) -> Array:
        return self._exclusively(lambda: self._read(what, np.empty(shape, dtype)), nested=True)

    def _adopt(self, fitted: Fit, progress: dict[str, Any] | None = None) -> None:
        scope, arrays = fitted
        sizes = {"n_states": len(scope.states), "n_actions": len(scope.actions)}
        arrays.pop("dead_end_values", None)
        if scope.dead_end_values is not None:
            arrays["dead_end_values"] = scope.dead_end_values
        self._stage = None
        self._install(self._settings | sizes, self._alpha, self._explore, arrays, progress)
        self._scope = scope

    def _swap_arrays(self, arrays: memory.Arrays) -> None:
        """Add or drop arrays, and stay in the same environment."""
        stage = self._stage
        self._adopt(Fit(self._sized(), arrays))
        self._stage = stage

    @property
    def _step_cost(self) -> float:
        """Roughly how many values a step may touch."""
        return (1 + self._sized().shape[1] / 8) * (1 + int(self._settings["planning_steps"]))

    # The engine calls the rest.

    def _index_of_label(self, label: Any, kind: str) -> int:
        labels = self._sized().states if kind == "state" else self._sized().actions
        if isinstance(label, (int, np.integer)):
            raise ValueError(f"{kind} {label} is out of range; {kind}s are 0 to {len(labels) - 1}")
        if labels.has_integers or label not in labels:
            raise TypeError(f"{kind} must be an integer index or one of {labels!r}, not {label!r}")
        return labels.index(label)

    def _checked_mask(self, state: int, mask: Any, may_be_empty: bool) -> Bools | None:
        return checked_mask(self, state, mask, may_be_empty)

    def _add_masks(self) -> None:
        self._set_masks(self.legal)

    def _forget_masks(self) -> None:
        self._set_masks(within_declared(self, self._sized(), None, None))

    def _set_masks(self, legal: Bools | None) -> None:
        arrays = dict(self._arrays)
        memory.set_legal(arrays, legal)
        self._swap_arrays(arrays)

    def _refuse(self, reason: str, state: int, action: int, reward: float, next_state: int) -> NoReturn:
        raise faults.refusal(self, reason, state, action, reward, next_state)

    def _report(self, fault: str, detail: int) -> NoReturn:
        raise faults.failure(self, fault, detail)


def _checked_initial(initial: Any) -> float | Floats:
    if np.ndim(initial) == 0:
        return number("initial", initial, -memory.MAX_MAGNITUDE, memory.MAX_MAGNITUDE)
    table = inputs.floats("initial", initial).copy()
    table[table == -np.inf] = 0  # how another agent's `q` shows its illegal pairs
    is_bad = ~(np.abs(table) <= memory.MAX_MAGNITUDE)
    if is_bad.any():
        place = tuple(map(int, np.argwhere(is_bad)[0]))
        raise ValueError(f"initial must hold finite values, but has {table[place]} at {place}")
    return frozen(table)
