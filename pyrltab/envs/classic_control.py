"""Run Gymnasium's MountainCar, CartPole and Acrobot in compiled code, where that is the same thing."""

import math
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from pyrltab import _control
from pyrltab.envs.discretize import Discretize
from pyrltab.models.adapt import is_gymnasium
from pyrltab.models.compiled_env import CompiledEnv
from pyrltab.models.labels import Labels
from pyrltab.models.spaces import Box, box_of

STATE_SIZE = 4
METHODS = ("step", "reset", "_dsdt", "_terminal", "_get_ob")

# The constants that src/envs/_control.pyx has built in.
SETTINGS: dict[str, dict[str, Any]] = {
    "MountainCar": {"min_position": -1.2, "max_position": 0.6, "max_speed": 0.07, "goal_position": 0.5}
    | {"goal_velocity": 0, "force": 0.001, "gravity": 0.0025},
    "CartPole": {"gravity": 9.8, "masspole": 0.1, "total_mass": 1.1, "length": 0.5, "polemass_length": 0.05}
    | {"force_mag": 10, "tau": 0.02, "kinematics_integrator": "euler", "x_threshold": 2.4}
    | {"theta_threshold_radians": 12 * 2 * math.pi / 360, "_sutton_barto_reward": False},
    "Acrobot": {"dt": 0.2, "LINK_LENGTH_1": 1, "LINK_MASS_1": 1, "LINK_MASS_2": 1, "LINK_MOI": 1}
    | {"LINK_COM_POS_1": 0.5, "LINK_COM_POS_2": 0.5, "MAX_VEL_1": 4 * math.pi, "MAX_VEL_2": 9 * math.pi}
    | {"AVAIL_TORQUE": [-1, 0, 1], "torque_noise_max": 0, "book_or_nips": "book"},
}


class ControlTask(CompiledEnv):
    """One of the tasks, seen as it is or through bins with those `edges`."""

    def __init__(
        self, name: str, box: Box, edges: Sequence[Sequence[float]] | None, max_steps: int | None
    ) -> None:
        memory: list[float] = [0] * STATE_SIZE
        if edges is None:
            seen: dict[str, Any] = {"n_states": None, "low": box.low, "high": box.high}
        else:
            seen = {"n_states": Labels.product(*(range(len(cuts) + 1) for cuts in edges))}
            memory += [
                _control.NAMES.index(name),
                *(number for cuts in edges for number in (len(cuts), *cuts)),
            ]
        reset, step = _control.functions(name, edges is not None)
        n_actions = 2 if name == "CartPole" else 3
        super().__init__(
            reset, step, n_actions=n_actions, memory=memory, n_random=4, max_steps=max_steps, **seen
        )
        self._n_step_random, self._arguments = 0, (name, box, edges, max_steps)

    def __reduce__(self) -> Any:
        return ControlTask, self._arguments


def stand_in(env: Any, takes_box: bool) -> ControlTask | None:
    """For a `Discretize`, or for a Gymnasium environment if the agent `takes_box`."""
    edges, limit = None, None
    if type(env) is Discretize and vars(env).keys().isdisjoint(("step", "reset")):
        env, edges, limit = env.env, env.edges, env.max_steps
    elif not (takes_box and is_gymnasium(env)):
        return None
    from pyrltab.models.gym_tables import time_limit_of

    if (name := _task_of(env)) is None:
        return None
    limits = [each for each in (limit, time_limit_of(env)) if each is not None]
    return ControlTask(name, box_of(env.observation_space), edges, min(limits, default=None))


def _task_of(env: Any) -> str | None:
    from gymnasium.spaces import Discrete

    from pyrltab.models.gym_tables import is_bare, is_patched

    core = env.unwrapped
    kind: Any = type(core)
    name = kind.__name__.removesuffix("Env")
    if name not in SETTINGS or not kind.__module__.startswith("gymnasium.envs.classic_control."):
        return None
    home = sys.modules[kind.__module__]
    helpers = (getattr(home, helper) for helper in ("rk4", "wrap", "bound") if name == "Acrobot")
    is_same = (
        is_bare(env)
        and not is_patched(core, METHODS)
        and all(getattr(helper, "__globals__", None) is vars(home) for helper in helpers)
        and env.action_space == Discrete(2 if name == "CartPole" else 3)
        and env.observation_space.shape == {"MountainCar": (2,), "CartPole": (4,), "Acrobot": (6,)}[name]
        and all(np.array_equal(getattr(core, key, None), value) for key, value in SETTINGS[name].items())  # type: ignore[arg-type]
    )
    return name if is_same and _steps_alike(name, kind) else None


@cache
def _steps_alike(name: str, kind: type) -> bool:
    """A later Gymnasium may change the equations. This cannot prove that it has not, but it can notice."""
    theirs = kind()
    ours = ControlTask(name, box_of(theirs.observation_space), None, None)
    theirs.reset(seed=0)
    ours.reset(seed=0)
    assert ours._run is not None
    theirs.state = ours._run.memory[: len(theirs.state)].copy()
    for action in 0, 1, 1, 0, 1:
        (shown, *rest, _), (expected, *also, _) = ours.step(action), theirs.step(action)
        if rest != also or not np.allclose(shown, expected, rtol=1e-6, atol=1e-9):
            return False
    return True
