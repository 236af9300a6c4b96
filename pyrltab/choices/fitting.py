"""`rl.fit`."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pyrltab._checks import interval, whole
from pyrltab._progress import Progress
from pyrltab._typing import Floats, frozen
from pyrltab.agents.base import Agent
from pyrltab.choices.likelihood import as_choices, log_likelihood, quick_key, replayer
from pyrltab.choices.result import Fit
from pyrltab.choices.search import MARGIN, Box, Peak, Totals, maximise
from pyrltab.errors import FitWarning
from pyrltab.logs.experience import Experience
from pyrltab.logs.subjects import logs_by_subject
from pyrltab.models.labels import Labels

USUAL_BOUNDS = dict.fromkeys(("alpha", "epsilon", "gamma", "lam"), (0.0, 1.0)) | {
    "temperature": (0.001, 100.0)
}
UNLIKELY = -1e4  # the least that a choice counts for in the search, so that it always has a slope
SUBJECTS_SHOWN = 5


def fit(
    agent: Agent,
    experience: Any,
    params: Mapping[str, tuple[float, float]] | Iterable[str],
    *,
    by: Any = None,
    starts: int = 3,
    max_iter: int = 500,
    progress: bool | None = None,
    **columns: Any,
) -> Fit:
    """Find the parameters with which the agent is most likely to make the logged choices.

    Args:
        agent: a template, which gives every parameter that is not fitted.
        experience: an `rl.Experience`; a dict of them by subject; or a table that `Experience.from_table`
            reads, whose keywords, such as `state=False` and `action="choice"`, you give here.
        params: `{name: (low, high)}`. A list will do for "alpha", "epsilon", "gamma" and "lam", which run
            from 0 to 1, and "temperature", from 0.001 to 100.
        by: the table's column that names the subject, or a subject for each row of an `Experience`. Each
            subject gets its own estimates, and starts from a fresh agent.
        starts: how many searches to run, from the best of many points spread over the bounds.
        max_iter: the most iterations of one search.

    Warns:
        FitWarning: if a search does not converge, an estimate ends on a bound, or the choices do not
            determine the parameters.
    """
    subjects, logs = logs_by_subject(experience, by, columns)
    logs = [as_choices(agent, log) for log in logs]
    names, box = _bounds(agent, params)
    starts, max_iter = whole("starts", starts, 1, 1000), whole("max_iter", max_iter, 1)
    # Other explorers jump where two values cross.
    is_smooth = agent._core.spec.explorer_name == "softmax"
    peaks = []
    with Progress(progress, len(logs), "subjects") as bar:
        for log in logs:
            peaks.append(maximise(_totals(agent, log, names, box), box, starts, is_smooth, max_iter))
            bar.advance(1)
    agents = [
        agent.fresh(**dict(zip(names, peak.estimates.tolist(), strict=True)), seed=agent.seed)
        for peak in peaks
    ]
    totals = list(map(log_likelihood, agents, logs))
    if -np.inf in totals:
        raise ValueError(
            "at the best parameters found, this agent would never make some of the logged choices; let it "
            "explore by rl.Softmax, or fit epsilon"
        )
    _warn(subjects, names, peaks, is_smooth)

    def each(values: Any) -> Any:
        return np.array(values)[0].item() if subjects is None else frozen(np.array(values))

    estimates, errors, on_bound = (
        {name: each([peak[part][at] for peak in peaks]) for at, name in enumerate(names)} for part in range(3)
    )
    counts = each([not peak.failure for peak in peaks]), each(totals), each(list(map(len, logs)))
    return Fit(
        subjects, estimates, errors, on_bound, *counts, agents, logs, by if isinstance(by, str) else "subject"
    )


def _bounds(agent: Agent, params: Any) -> tuple[list[str], Box]:
    spec = agent._core.spec
    given = (
        dict(params)
        if isinstance(params, Mapping)
        else dict.fromkeys([params] if isinstance(params, str) else params)
    )
    known = [*agent._tunable, *(name for name, value in spec.options.items() if _is_fittable(name, value))]
    known = list(dict.fromkeys(known))
    if not given:
        raise ValueError(f"params is empty; choose from {', '.join(known)}")
    for name, bounds in given.items():
        if name not in known:
            hint = "; give it explore=rl.Softmax(1)" * (name == "temperature" and "explore" in spec.options)
            raise ValueError(
                f"this {spec.name} has no parameter {name!r} to fit, only {', '.join(known)}{hint}"
            )
        if bounds is None and name not in USUAL_BOUNDS:
            raise ValueError(f"give the bounds of {name!r}, as in params={{{name!r}: (-5, 5)}}")
        given[name] = interval(f"the bounds of {name}", USUAL_BOUNDS[name] if bounds is None else bounds)
    low, high = np.array(list(given.values())).T
    # A likelihood changes with the ratio of two temperatures, and fastest among small step sizes.
    ratios = np.array([{"temperature": 1e5, "alpha": 8}.get(name, 1.001) for name in given])
    box = Box(low, high, np.log(np.minimum(ratios, np.abs(high) / np.maximum(low, 1e-100)).clip(1.001)))
    for place in MARGIN, 1 - MARGIN:  # the agent checks its own ranges
        agent.fresh(**dict(zip(given, box.at(np.full(len(given), place)).tolist(), strict=True)))
    return list(given), box


def _is_fittable(name: str, value: Any) -> bool:
    if name in ("seed", "n_states", "n_actions", "max_states", "n", "planning_steps"):
        return False
    return name == "alpha" or (isinstance(value, float | int) and not isinstance(value, bool))


def _totals(agent: Agent, log: Experience, names: list[str], box: Box) -> Totals:
    middle = dict(zip(names, ((box.low + box.high) / 2).tolist(), strict=True))
    run = replayer(agent, log, **middle)
    keys = [key for name in names if (key := quick_key(run.template.spec, name)) is not None]
    if len(keys) == len(names):
        return lambda points: run.totals(keys, points, UNLIKELY)

    def by_new_agents(points: Floats) -> Floats:
        runs = (replayer(agent, log, **dict(zip(names, point, strict=True))) for point in points.tolist())
        return np.concatenate([each.totals([], np.empty((1, 0)), UNLIKELY) for each in runs])

    return by_new_agents


def _warn(subjects: Labels | None, names: list[str], peaks: list[Peak], is_smooth: bool) -> None:
    found: dict[str, list[int]] = {}
    for at, peak in enumerate(peaks):
        problems = [
            f"{name} ended on a bound" for name, is_on in zip(names, peak.on_bound, strict=True) if is_on
        ]
        if peak.failure:
            problems.append(f"the search did not converge ({peak.failure})")
        elif is_smooth and np.isnan(peak.standard_errors[~peak.on_bound]).any():
            problems.append("the likelihood is flat, so the choices do not determine the parameters")
        for problem in problems:
            found.setdefault(problem, []).append(at)

    def whom(places: list[int]) -> str:
        if subjects is None:
            return ""
        some = [repr(subjects[at]) for at in places[:SUBJECTS_SHOWN]] + ["..."] * (
            len(places) > SUBJECTS_SHOWN
        )
        return f" for {len(places):,} of {len(subjects):,} subjects ({', '.join(some)})"

    if found:
        message = "; ".join(problem + whom(places) for problem, places in found.items())
        warnings.warn(f"{message}. Such estimates have no standard error", FitWarning, stacklevel=3)
