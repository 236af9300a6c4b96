"""An environment made of two C functions."""

import ctypes
import math
import operator
import os
from collections.abc import Iterable
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from pyrltab._checks import is_built_in, time_limit, unknown_attribute, whole
from pyrltab._typing import Array, Bools, frozen
from pyrltab.models import inputs, signatures
from pyrltab.models.env import Env, simulator_failure
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.spaces import Box, checked_box

MAX_RANDOM = 2**16  # drawn before each step, which Ctrl-C cannot split
MAX_MEMORY = 2**31

# Stepped from Python, each buffer is followed by a fence. It reads as NaN, and shows a stray write.
FENCE = frozen(np.full(64, 0x7FF8_0000_0BAD_0BAD, np.uint64))


def get_include() -> str:
    """The folder that holds `pyrltab.h`, for the include path of a C or Cython extension."""
    return os.path.join(os.path.dirname(os.path.dirname(__file__)), "include")


class CompiledEnv(Env):
    """A simulator in Numba, Cython or C, which `learn`, `sweep` and `rollout` call without the GIL.

    Args:
        reset: `reset(memory, random, state)` writes the first state, and returns `CONTINUE`.
        step: `step(memory, random, action, state, reward)` replaces the state, writes the reward, and returns
            `CONTINUE`, `TERMINATED` or `TRUNCATED`. Any other value is an error code. Each function is a
            Numba cfunc, a ctypes function or a capsule, with the signature in `RESET` or `STEP`.
        n_states, n_actions: sizes, or labels.
        low, high: with `n_states=None`, the bounds of an observation that is an array of real numbers. The
            functions then take that array in place of `state`, as in `BOX_RESET` and `BOX_STEP`.
        memory: the numbers that each run's own memory starts with, or how many zeros. A structured array is
            passed as it is laid out, and anything else as doubles.
        n_random: how many uniform numbers in [0, 1) each call finds in `random`.
        legal: (S, A) flags for the actions that an agent may take.
        max_steps: the step at which an episode is truncated.
    """

    CONTINUE: ClassVar[int] = 1
    TERMINATED: ClassVar[int] = 2
    TRUNCATED: ClassVar[int] = 3
    RESET: ClassVar[signatures.Signature] = signatures.RESET
    STEP: ClassVar[signatures.Signature] = signatures.STEP
    BOX_RESET: ClassVar[signatures.Signature] = signatures.BOX_RESET
    BOX_STEP: ClassVar[signatures.Signature] = signatures.BOX_STEP

    states: Labels
    actions: Labels
    legal: Bools | None
    box: Box | None
    n_random: int
    _n_step_random: int  # how many of those a step reads
    _functions: tuple[Any, Any]
    _memory: Array
    _run: "_Run | None" = None

    def __init__(
        self,
        reset: Any,
        step: Any,
        n_states: int | Iterable[Any] | None,
        n_actions: int | Iterable[Any],
        *,
        low: Any = None,
        high: Any = None,
        memory: Any = 0,
        n_random: int = 1,
        legal: Any = None,
        max_steps: float | None = None,
    ) -> None:
        if not (n_states is None) == (low is not None) == (high is not None):
            raise ValueError("give either n_states, or n_states=None with low= and high=")
        if n_states is None and legal is not None:
            raise ValueError("legal= has a row for each state, so it needs n_states")
        box = checked_box(low, high) if n_states is None else None
        states, actions = (
            as_labels("states", n_states) if box is None else Labels(()),
            as_labels("actions", n_actions),
        )
        kinds = (self.RESET, self.STEP) if box is None else (self.BOX_RESET, self.BOX_STEP)
        fixed = {
            "_functions": (kinds[0].function(reset), kinds[1].function(step)),
            "box": box,
            "_owners": (reset, step),  # the machine code lives as long as these do
            "_memory": _initial_bytes(memory),
            "states": states,
            "actions": actions,
            "n_states": len(states),
            "n_actions": len(actions),
            "n_random": whole("n_random", n_random, 0, MAX_RANDOM),
            "legal": None if legal is None else _checked_legal(legal, states, actions),
            "max_steps": time_limit(max_steps),
        }
        fixed |= {} if box is None else box._asdict()
        vars(self).update(fixed, _fixed=frozenset(fixed), _n_step_random=fixed["n_random"])

    def __init_subclass__(cls) -> None:
        if cls.reset is not CompiledEnv.reset or cls.step is not CompiledEnv.step:
            raise TypeError(
                f"{cls.__name__} overrides reset or step, which the engine would never call; "
                "wrap the CompiledEnv in an rl.Env instead"
            )

    def reset(self, *, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode from Python. A seed begins a new run, with fresh memory."""
        if seed is not None or self._run is None:
            self._run = _Run(self, seed)
        run = self._run
        run.state.value, run.steps = -1, 0
        run.call(self._functions[0], (self.CONTINUE,), run.shown)
        return run.latest(), self._info(run.state.value)

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step from Python, checking also that the simulator keeps within its memory."""
        run, action = self._run, operator.index(action)
        if run is None or not run.is_open:
            raise RuntimeError("call reset() before step(), and again once an episode has ended")
        if not 0 <= action < self.n_actions:
            raise ValueError(f"action {action} is out of range; actions are 0 to {self.n_actions - 1}")
        before, reward = run.state.value, ctypes.c_double()
        if self.legal is not None and not self.legal[before, action]:
            raise ValueError(f"action {self.actions[action]!r} is illegal in state {self.states[before]!r}")
        statuses = self.CONTINUE, self.TERMINATED, self.TRUNCATED
        status = run.call(self._functions[1], statuses, action, run.shown, reward)
        run.steps += 1
        truncated = status == self.TRUNCATED or run.steps == self.max_steps
        run.is_open = status == self.CONTINUE and not truncated
        if not math.isfinite(reward.value):
            raise simulator_failure(self.states, "simulator reward", before)
        return (
            run.latest(),
            reward.value,
            status == self.TERMINATED,
            truncated,
            self._info(run.state.value),
        )

    def _info(self, state: int) -> dict[str, Any]:
        return {} if self.legal is None else {"action_mask": self.legal[state].astype(np.int8)}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_fixed", ()):
            raise AttributeError(f"a CompiledEnv's {name} is fixed; build another from the same functions")
        if is_built_in(type(self)) and not name.startswith("_"):
            raise unknown_attribute(self, name, ())
        super().__setattr__(name, value)

    def __copy__(self) -> Self:
        """The same simulator, waiting for its first `reset`."""
        other = type(self).__new__(type(self))
        vars(other).update(vars(self), _run=None)
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a CompiledEnv holds addresses in this process, so it cannot be pickled")

    def __repr__(self) -> str:
        limit = "" if self.max_steps is None else f", max_steps={self.max_steps}"
        seen = f"{self.n_states:,} states" if self.box is None else f"{len(self.box.low)} dimensions"
        return f"{type(self).__name__}({seen}, {self.n_actions:,} actions{limit})"


class _Run:
    """The buffers of a simulator that is stepped from Python."""

    def __init__(self, env: CompiledEnv, seed: int | None) -> None:
        self.states, self.generator = env.states, np.random.default_rng(seed)
        self.memory, self.random = _fenced(math.ceil(len(env._memory) / 8)), _fenced(env.n_random)
        self.memory.view(np.uint8)[: len(env._memory)] = env._memory
        self.state, self.steps, self.is_open = ctypes.c_int64(), 0, False
        self.observation = _fenced(0 if env.box is None else len(env.box.low))
        self.shown = self.state if env.box is None else np.ctypeslib.as_ctypes(self.observation)

    def latest(self) -> Any:
        return self.state.value if self.shown is self.state else self.observation[: -len(FENCE)].copy()

    def call(self, function: Any, statuses: tuple[int, ...], *arguments: Any) -> int:
        self.is_open = False
        self.generator.random(out=self.random[: -len(FENCE)])
        buffers = {"memory": self.memory, "random": self.random}
        status: int = function(*map(np.ctypeslib.as_ctypes, buffers.values()), *arguments)
        for name, buffer in (buffers | {"observation": self.observation}).items():
            if not np.array_equal(buffer[-len(FENCE) :].view(np.uint64), FENCE):
                raise ValueError(
                    f"the environment wrote past the {len(buffer) - len(FENCE)} numbers of {name}"
                )
        if status not in statuses:
            raise simulator_failure(self.states, "simulator failed", status)
        if not np.isfinite(self.latest()).all():
            raise simulator_failure(self.states, "simulator observation", 0)
        if self.shown is self.state and not 0 <= self.state.value < len(self.states):
            raise simulator_failure(self.states, "simulator state", self.state.value)
        self.is_open = True
        return status


def _fenced(size: int) -> Array:
    return np.concatenate([np.zeros(size), FENCE.view(np.float64)])


def _initial_bytes(memory: Any) -> Array:
    if isinstance(memory, (np.ndarray, np.void)) and memory.dtype.names is not None:
        if memory.dtype.hasobject:
            raise TypeError("memory cannot hold Python objects")
        return np.frombuffer(memory.tobytes(), np.uint8)
    if isinstance(memory, (int, np.integer)):
        memory = np.zeros(whole("memory", memory, 0, MAX_MEMORY))
    if np.ndim(memory) == 0:
        raise TypeError(f"memory must be a count or an array of numbers, not {memory!r}")
    return np.frombuffer(inputs.floats("memory", memory).tobytes(), np.uint8)


def _checked_legal(legal: Any, states: Labels, actions: Labels) -> Bools:
    mask: Bools = inputs.flags("legal", legal, (len(states), len(actions))).view(np.uint8) != 0
    if not (has_action := mask.any(axis=1)).all():
        state = states[int(np.argmin(has_action))]
        raise ValueError(f"state {state!r} has no legal action; a terminal state may allow any")
    return frozen(mask)
