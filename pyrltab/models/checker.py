"""Tell the author of an environment which promise it breaks."""

import contextlib
import math
import numbers
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyrltab._checks import flag, whole
from pyrltab.models import inputs
from pyrltab.models.adapt import Stepped, stepped
from pyrltab.models.env import bad_reward

# Episodes are cut here, so that a continuing task is reset too.
EPISODE_STEPS = 100


def check_env(env: Any, *, steps: int = 2000, seed: int = 0) -> None:
    """Play random legal actions, twice, and raise a ValueError that names the first promise broken.

    `env` is an `rl.Env`, or a Gymnasium environment or id. The promises are:

    - "spaces": actions are finite in number, states are too or lie in a box, and labels match the sizes.
    - "reset": `reset(seed=)` returns `(state, info)`.
    - "step": `step(action)` takes any legal action and returns five values.
    - "state": each state is one of those declared, or as many finite numbers as the box has.
    - "reward": each reward is a finite number.
    - "flags": `terminated` and `truncated` are booleans.
    - "info": `info` is a dict.
    - "action_mask": a mask has a flag for each action, allows one, and depends on the state alone.
    - "seed": a seed and the same actions give the same episodes, through later unseeded resets too.
    """
    steps, seed = whole("steps", steps, 1), whole("seed", seed)
    with _promise("spaces", "before any step"):
        driven = stepped(env, takes_box=None)
    masks: dict[int, list[int]] = {}
    first, second = (list(_Player(driven, masks).play(steps, seed)) for _ in range(2))
    _check_seed(first, second)


@contextlib.contextmanager
def _promise(name: str, place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, (TypeError, ValueError)) else repr(error)
        raise ValueError(f'the environment breaks the promise "{name}" {place}: {cause}') from error


class _Player:
    def __init__(self, driven: Stepped, masks: dict[int, list[int]]) -> None:
        self.driven, self.masks = driven, masks

    def play(self, steps: int, seed: int) -> Iterator[tuple[str, tuple[Any, ...]]]:
        """Each call made, with what it returned."""
        env, decode = self.driven.env, self.driven.decode
        states, actions = self.driven.states, self.driven.actions
        random = np.random.default_rng(seed)
        limit, taken = min(self.driven.max_steps or EPISODE_STEPS, EPISODE_STEPS), 0
        while taken < steps:
            place = "in a later reset()" if taken else f"in reset(seed={seed})"
            with _promise("reset", place):
                observation, info = _check_reset(env.reset() if taken else env.reset(seed=seed))
            state, legal = self.observe(observation, info, False, place)
            yield place, (state,)
            for _ in range(min(limit, steps - taken)):
                action = int(
                    random.integers(self.driven.n_actions) if legal is None else random.choice(legal)
                )
                taken += 1
                label = states[state] if len(states) else state
                place = f"at step {taken} (state {label!r}, action {actions[action]!r})"
                with _promise("step", place):
                    result = _check_step(env.step(action if decode is None else decode(action)))
                observation, reward, terminated, truncated, info = result
                with _promise("reward", place):
                    _check_reward(reward)
                with _promise("flags", place):
                    _check_flags(terminated, truncated)
                state, legal = self.observe(observation, info, terminated, place)
                yield place, (state, float(reward), bool(terminated), bool(truncated))
                if terminated or truncated:
                    break

    def observe(
        self, observation: Any, info: Any, terminated: bool, place: str
    ) -> tuple[Any, list[int] | None]:
        """The state and, if they are given and will be needed, its legal actions."""
        with _promise("state", place):
            state = _check_state(observation, self.driven)
        with _promise("info", place):
            _check_info(info)
        if terminated or info.get("action_mask") is None:
            return state, None
        with _promise("action_mask", place):
            return state, _check_action_mask(info["action_mask"], state, self.driven, self.masks)


def _check_reset(result: Any) -> tuple[Any, ...]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise ValueError(f"reset must return (state, info), not {result!r}")
    return result


def _check_step(result: Any) -> tuple[Any, ...]:
    if not isinstance(result, tuple) or len(result) != 5:
        raise ValueError(
            f"step must return (next_state, reward, terminated, truncated, info), not {result!r}"
        )
    return result


def _check_state(observation: Any, driven: Stepped) -> int | tuple[float, ...]:
    if driven.box is not None:
        point = inputs.floats("an observation", np.ravel(observation), driven.box.low.shape)
        if not np.isfinite(point).all():
            raise ValueError(f"the observation {observation!r} is not finite")
        return tuple(point.tolist())
    if driven.encode is not None:
        return int(driven.encode(observation))
    with contextlib.suppress(TypeError):
        if 0 <= (state := operator.index(observation)) < driven.n_states:
            return state
    raise ValueError(f"a state must be an integer from 0 to {driven.n_states - 1}, not {observation!r}")


def _check_reward(reward: Any) -> None:
    is_number = isinstance(reward, numbers.Real) or (np.ndim(reward) == 0 and hasattr(reward, "__float__"))
    if np.size(reward) != 1:
        raise bad_reward(reward)
    if not (is_number and math.isfinite(reward)):
        raise ValueError(f"a reward must be a finite number, not {reward!r}")


def _check_flags(terminated: Any, truncated: Any) -> None:
    flag("terminated", terminated)
    flag("truncated", truncated)


def _check_info(info: Any) -> None:
    if not isinstance(info, dict):
        raise ValueError(f"info must be a dict, not {info!r}")


def _check_action_mask(mask: Any, state: Any, driven: Stepped, masks: dict[int, list[int]]) -> list[int]:
    mask = mask if driven.read_mask is None else driven.read_mask(mask)
    legal: list[int] = np.flatnonzero(inputs.flags("action_mask", mask, (driven.n_actions,))).tolist()
    if driven.box is not None:
        if len(legal) < driven.n_actions:
            raise ValueError("a mask is kept for each state, so continuous observations cannot have one")
    elif not legal:
        raise ValueError(f"state {driven.states[state]!r} has no legal action, yet is not terminated")
    elif masks.setdefault(state, legal) != legal:
        raise ValueError(
            f"state {driven.states[state]!r} allowed the actions {masks[state]}, and now {legal}"
        )
    return legal


def _check_seed(first: list[tuple[str, Any]], second: list[tuple[str, Any]]) -> None:
    for (place, once), (_, again) in zip(first, second, strict=False):
        if once != again:
            with _promise("seed", place):
                raise ValueError(
                    f"one seed gave {once}, then {again}. Draw everything from one generator, "
                    "and replace it only when reset is given a seed"
                )
