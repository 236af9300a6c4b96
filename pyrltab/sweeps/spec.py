"""What every run of a sweep does: how long it is, where and what it reports, and which seed it gets."""

import inspect
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import choice, flag, fresh_seed, time_limit, whole
from pyrltab._resources import require_memory
from pyrltab._typing import Floats, Ints, frozen
from pyrltab.agents import weights

METRICS = {
    "return": "return per episode",
    "length": "steps per episode",
    "reward": "reward per step",
    "optimal_action": "share of optimal actions",
    "estimate": "estimated value of the start",
    "rms_error": "RMS error of the state values",
    "value_error": "RMS error, weighted by time spent",
    "policy_value": "value of the greedy policy",
    "regret": "simple regret",
    "cumulative_regret": "cumulative regret",
    "exploitability": "gain from a best response",
}
EPISODE_METRICS = frozenset(("return", "length"))
# Bins of steps hold unequal numbers of episodes, and the reverse, so these means cannot be had from bins.
NEED_TOTALS = {"steps": EPISODE_METRICS, "episodes": frozenset(("reward", "optimal_action"))}
POLICY_METRICS = frozenset(("policy_value", "regret"))
ACTION_METRICS = frozenset(("optimal_action", "cumulative_regret"))
TABLE_METRICS = POLICY_METRICS | ACTION_METRICS | {"estimate", "rms_error", "value_error", "exploitability"}
DEFAULT_POINTS = {"episodes": 1000, "steps": 100}
COLUMNS = ("run", "seed", "metric", "episodes", "steps")  # of `to_columns`, besides the axes


def curve_key(metrics: Sequence[str], metric: str) -> str:
    """The name of a metric's array, in memory and in files. A user's may be any text."""
    return metric if metric in METRICS else f"metric{metrics.index(metric)}"


class OwnMetrics:
    """A user's functions of the table. They may keep state, so only one thread at a time is inside them."""

    def __init__(self, functions: dict[str, Callable[..., Any]]) -> None:
        self.functions, self._lock = functions, threading.Lock()
        self._takes = {name: list(parameters_of(function))[1:] for name, function in functions.items()}

    def require_states(self) -> None:
        """A table that grows has its rows in the order met, which the environment does not know."""
        for name, takes in self._takes.items():
            if "env" in takes and "states" not in takes:
                raise TypeError(
                    f'with states="any" the rows of the table are not in the order of env; give the metric '
                    f"{name!r} a parameter called states, and find a row with states.index(state)"
                )

    def measure(self, env: Any, template: Any, run: Any) -> list[float]:
        """`run` is the engine's copy of the template, as it now stands."""
        known = {"env": env, "states": template.spaces.states}
        if template.spec.is_linear and any("weights" in takes for takes in self._takes.values()):
            known["weights"] = frozen(weights.shown(run.read("weights"), template.spec, template.spaces))
        table = frozen(template.shown(run.read("learned")))
        return [self.call(name, table, known) for name in self.functions]

    def call(self, name: str, table: Floats, known: dict[str, Any]) -> float:
        """`known` holds what the function may ask for by name. Its first parameter is the table."""
        try:
            with self._lock:
                value = self.functions[name](
                    table, **{key: known[key] for key in known.keys() & self._takes[name]}
                )
        except Exception as error:
            error.add_note(f"in the metric {name!r}")
            raise
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise TypeError(f"the metric {name!r} must return one number, not {value!r}")
        return float(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnMetrics, (self.functions,)


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # some compiled functions do not say
        return {}


class SweepSpec(NamedTuple):
    edges: Ints  # 0, and then the steps or episodes done at each point
    by_episodes: bool
    max_steps: float | None
    metrics: tuple[str, ...]
    own_metrics: OwnMetrics | None
    keep_curves: bool
    keep_tables: bool
    stable_steps: int = 0

    @property
    def unit(self) -> str:
        return "episodes" if self.by_episodes else "steps"

    @property
    def needs_totals(self) -> bool:
        return self.stable_steps > 0 or not NEED_TOTALS[self.unit].isdisjoint(self.metrics)


def make_spec(
    episodes: Any, steps: Any, max_steps: Any, metrics: Any, points: Any, keep_curves: Any, keep_tables: Any
) -> SweepSpec:
    if (episodes is None) == (steps is None):
        raise ValueError("say how long each run is, with either episodes= or steps=")
    unit, budget = ("episodes", episodes) if steps is None else ("steps", steps)
    edges = _edges(whole(unit, budget, 1), DEFAULT_POINTS[unit] if points is None else points)
    time_limit(max_steps)
    named = dict(_named_metrics(metrics))
    if not named:
        raise ValueError(f"metrics is empty; choose from {', '.join(map(repr, METRICS))}")
    own = {name: function for name, function in named.items() if function is not None}
    keeps = flag("keep_curves", keep_curves), flag("keep_tables", keep_tables)
    return SweepSpec(edges, steps is None, max_steps, tuple(named), OwnMetrics(own) if own else None, *keeps)


def _named_metrics(metrics: Any) -> Iterable[tuple[str, Any]]:
    """Each name, with None or with a user's function."""
    is_one = isinstance(metrics, str | Mapping) or not isinstance(metrics, Iterable)
    taken = {*METRICS, *COLUMNS}
    for entry in [metrics] if is_one else metrics:
        if not (callable(entry) or isinstance(entry, Mapping)):
            yield choice("metric", entry, METRICS), None
            continue
        for name, function in (
            entry if isinstance(entry, Mapping) else {getattr(entry, "__name__", "<"): entry}
        ).items():
            if not callable(function):
                raise TypeError(f"the metric {name!r} must be a function of the table, not {function!r}")
            if not isinstance(name, str) or name.startswith("<") or name in taken:
                raise ValueError(
                    "a metric of your own needs a name of its own, as in metrics={'spread': function}"
                )
            taken.add(name)
            yield name, function


def _edges(budget: int, points: Any) -> Ints:
    if np.ndim(points) == 0:
        count = min(whole("points", points, 1, 2**31), budget)
        require_memory("this sweep", {f"{count:,} points": 32 * count}, "lower points=")
        index = np.arange(count + 1, dtype=np.int64)
        # index * budget // count, which could overflow as written
        return index * (budget // count) + index * (budget % count) // count
    ends = [whole("each of points", end, 0, budget) for end in np.asarray(points).tolist()]
    if (np.diff(ends) < 0).any():
        raise ValueError("points must not decrease: they are the steps or episodes done at each point")
    return np.unique(np.array([0, *ends, budget], np.int64))


def choose_seed(*candidates: Any) -> int:
    """The first that is not None, or else a fresh one."""
    given = next((seed for seed in candidates if seed is not None), None)
    return fresh_seed() if given is None else whole("seed", given, 0, 2**64 - 1)


def run_seeds(seed: int, runs: int) -> Ints:
    """Asking for more runs keeps the first ones."""
    seeds = np.random.PCG64(seed).random_raw(runs)
    seeds >>= np.uint64(1)
    return seeds.view(np.int64)
