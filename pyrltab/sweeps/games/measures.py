"""What a sweep measures of each player of a game."""

from typing import Any

import numpy as np

from pyrltab._engine import Core, Match
from pyrltab._typing import Array, Floats, frozen
from pyrltab.agents.games.seats import Seats, TableSeats
from pyrltab.solvers.games import gain_of, value_of
from pyrltab.sweeps.spec import METRICS, SweepSpec

FLOWS = ("return", "length", "reward")
EXACT = {"policy_value": value_of, "exploitability": gain_of}


def require_measurable(metrics: tuple[str, ...], seats: Seats) -> None:
    if unfit := set(metrics) & METRICS.keys() - {*FLOWS, *EXACT}:
        known = ", ".join(map(repr, (*FLOWS, *EXACT)))
        raise ValueError(f"a game has no metric {min(unfit)!r}; choose from {known}")
    if exact := EXACT.keys() & metrics:
        if not isinstance(seats, TableSeats):
            raise ValueError(f"the metric {min(exact)!r} needs an rl.Game, whose rules are listed")
        _gammas(seats)


def scores(spec: SweepSpec, seats: Seats, match: Match, game: Any) -> list[list[float]]:
    """For each metric of the tables, a number for each player."""
    tables = tuple(frozen(table_of(seats, core, seat)) for seat, core in enumerate(match.cores))
    found = []
    for metric in spec.metrics:
        if metric in EXACT:
            policies = game._matrices([_policy(seats, core, seat) for seat, core in enumerate(match.cores)])
            found.append([EXACT[metric](game, policies, *each, 1) for each in enumerate(_gammas(seats))])
        elif spec.own_metrics is not None and metric not in FLOWS:
            known, call = {"env": game, "tables": tables}, spec.own_metrics.call
            own = ({"player": seat, "states": agent.states} for seat, agent in enumerate(seats.agents))
            found.append([call(metric, table, known | each) for table, each in zip(tables, own, strict=True)])
    return found


def table_of(seats: Seats, core: Core, seat: int) -> Floats:
    """That of a fixed policy is its probabilities."""
    template = seats.agents[seat]._core
    return template.shown(core.read("learned")) if seats.learns[seat] else template.target_policy


def _policy(seats: Seats, core: Core, seat: int) -> Array:
    template = seats.agents[seat]._core
    if not template.spec.is_control:
        return template.target_policy
    return table_of(seats, core, seat) if template.spec.is_stochastic else core.read("policy")


def _gammas(seats: Seats) -> list[float]:
    """A fixed policy is scored by the gamma that the agents share."""
    specs = [
        agent._core.spec if learns else None for agent, learns in zip(seats.agents, seats.learns, strict=True)
    ]
    known = {spec.gamma for spec in specs if spec is not None}
    if any(spec and not spec.rule.discounted for spec in specs) or (not all(specs) and len(known) != 1):
        raise ValueError("exact scores need a gamma for each player, or one that the agents share")
    return [min(known) if spec is None else spec.gamma for spec in specs]


def flows(counts: Floats, totals: Floats) -> dict[str, Floats]:
    """Each as (jobs, points, players), from the engine's sums. It also fills `totals`; see `Totals`."""
    steps, episodes, lengths = (counts[..., at, None] for at in range(3))
    returns, rewards = counts[..., 3::2], counts[..., 4::2]
    for at, part in enumerate((episodes, lengths, returns, rewards - returns)):
        totals[..., at] = part.sum(axis=1)
    episodes, steps = np.where(episodes > 0, episodes, np.nan), np.where(steps > 0, steps, np.nan)
    lengths = np.broadcast_to(lengths / episodes, returns.shape)
    return {"return": returns / episodes, "length": lengths, "reward": rewards / steps}
