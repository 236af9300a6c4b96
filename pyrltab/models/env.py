"""The contract of an environment with integer states and actions."""

from collections.abc import Sequence
from typing import Any

from pyrltab.models.labels import Labels


class Env:
    """Subclass this for a simulator written in Python: set the two sizes, and write `reset` and `step`.

    States are 0..n_states-1 and actions 0..n_actions-1. Optionally, `states` and `actions` name them,
    `max_steps` has the caller truncate each episode, and `info["action_mask"]` marks the actions that
    are legal in the state just returned. `rl.check_env` tests these promises.

    If its observations are arrays of real numbers, set their bounds `low` and `high` in place of `n_states`.
    """

    n_states: int
    n_actions: int
    max_steps: int | None = None
    states: Sequence[Any] | None = None
    actions: Sequence[Any] | None = None

    def reset(self, *, seed: int | None = None) -> tuple[int, dict[str, Any]]:
        """Begin an episode and return `(state, info)`. A seed fixes all the randomness that follows."""
        raise NotImplementedError(f"{type(self).__name__} must define reset(*, seed=None)")

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take an action and return `(next_state, reward, terminated, truncated, info)`."""
        raise NotImplementedError(f"{type(self).__name__} must define step(action)")


def bad_reward(reward: Any) -> TypeError:
    """The error for a reward that is not one number."""
    is_vector = hasattr(reward, "__len__") and not isinstance(reward, str)
    advice = "; for a vector of objectives, add a wrapper that weighs them into one" if is_vector else ""
    return TypeError(f"a reward must be one number, not the {type(reward).__name__} {reward!r}{advice}")


def place(states: Labels, state: int) -> str:
    """For a message. Continuous observations have no labels."""
    return f"in state {states[state]!r}" if len(states) else "at some observation"


def simulator_failure(states: Labels, fault: str, detail: int) -> Exception:
    """Which promise a simulator broke."""
    if fault == "simulator state":
        return ValueError(f"the environment returned state {detail}; states are 0 to {len(states) - 1}")
    if fault == "simulator observation":
        return ValueError("the environment returned an observation that is not finite")
    if fault == "simulator reward":
        return ValueError(f"the environment returned a reward that is not finite {place(states, detail)}")
    hint = " (a Numba cfunc returns 0 when it raises)" if detail == 0 else ""
    return RuntimeError(f"the compiled environment returned the error code {detail}{hint}")
