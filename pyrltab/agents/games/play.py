"""`rl.play`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._checks import MAX_COUNT, flag, whole
from pyrltab._engine import Match
from pyrltab._progress import Progress
from pyrltab._typing import Array, Floats, frozen
from pyrltab.agents.base import Agent
from pyrltab.agents.games.seats import Seats, TableSeats
from pyrltab.agents.games.stepped import SteppedSeats, is_pettingzoo
from pyrltab.agents.history import MAX_POINTS
from pyrltab.agents.learning import LogColumns, blank_columns, recorded_experience
from pyrltab.logs.experience import Experience
from pyrltab.models.games.game import Game


@dataclass(frozen=True, eq=False, repr=False)
class GameHistory:
    """The result of `play`.

    Attributes:
        returns: (episodes, players), the undiscounted sum of rewards of each episode that ended.
        lengths: (episodes,), their moves.
        mean_reward: (players,), the reward for each move of the game.
        steps, episodes: how many were taken and ended. A step is one turn, or one round of moves at once.
        block: episodes to a row of `returns`. Past 4,194,304 episodes it doubles, and the rows are means.
        stopped: "budget" or "stable".
        state: the index of the state that the last move led to; None for PettingZoo.
        seed: the run's.
        experience: a log for each player, if `record=True`.
    """

    returns: Floats
    lengths: Array
    mean_reward: Floats
    steps: int
    episodes: int
    block: int
    stopped: str
    state: int | None
    seed: int
    experience: tuple[Experience, ...] | None

    def __repr__(self) -> str:
        recent = self.returns[-100:]
        what = f"mean of the last {len(recent)} returns" if len(recent) else "mean reward"
        means = ", ".join(
            f"{mean:.6g}" for mean in (recent.mean(axis=0) if len(recent) else self.mean_reward)
        )
        return (
            f"GameHistory({self.steps:,} steps, {self.episodes:,} episodes, {what} [{means}], {self.stopped})"
        )


def seats_for(agents: Any, game: Any, max_steps: float | None, must_end: bool) -> Seats:
    for each in agents if isinstance(agents, list | tuple) else ():
        if isinstance(each, type):
            raise TypeError(f"a seat takes an agent, such as {each.__name__}(gamma=0.9), and not its class")
    if isinstance(game, Game):
        return TableSeats(agents, game, max_steps, must_end)
    if is_pettingzoo(game):
        return SteppedSeats(agents, game, max_steps)
    raise TypeError(f"expected an rl.Game or a PettingZoo environment, not {game!r}")


def play(
    agents: Sequence[Any],
    game: Any,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    max_steps: float | None = None,
    stop_when_stable: int | None = None,
    seed: int | None = None,
    record: bool = False,
    progress: bool | None = None,
) -> GameHistory:
    """Let agents act and learn in a game, from a new start, until `episodes` or `steps` runs out.

    Where players take turns, a player's step runs from its move to its next turn, and collects the rewards
    between. Every player sees the end.

    Args:
        agents: one for each seat. An agent learns. A policy, a function of the state such as `agent.action`,
            or None for random moves, does not. An agent in several seats shares its table between them.
        game: an `rl.Game`, or a PettingZoo environment with finite actions.
        max_steps: replaces the game's limit on the moves of an episode.
        stop_when_stable: stop as soon as no player's greedy policy has changed for this many steps.
        seed: fixes the game's chance, the fixed policies' draws, and the seeds of new agents that have none.
            By default the first agent draws it.
        record: keep each player's steps in `history.experience`.
    """
    if episodes is None and steps is None and stop_when_stable is None:
        raise ValueError("say how long to play, with episodes=, steps= or stop_when_stable=")
    most_episodes, most_steps = (
        MAX_COUNT if count is None else whole(name, count)
        for name, count in (("episodes", episodes), ("steps", steps))
    )
    stable_steps = 0 if stop_when_stable is None else whole("stop_when_stable", stop_when_stable, 1)
    if flag("record", record) and is_pettingzoo(game):
        raise ValueError("record=True needs an rl.Game")
    by_episodes = steps is None and episodes is not None

    def run(bar: Progress) -> GameHistory:
        seats = seats_for(agents, game, max_steps, by_episodes)
        match, run_seed, pace = seats.match(stable_steps), seats.seed(seed), seats.pace(stable_steps)
        capacity = max(min(most_episodes, most_steps, MAX_POINTS), 1)
        returns, lengths = np.empty((2, len(seats.agents), capacity))
        logs = [blank_columns(0, agent._core) for agent in seats.agents] if record else []
        match.keep_curves(returns, lengths)
        match.restart(run_seed)
        try:
            while match.steps < most_steps and match.episodes < most_episodes and not match.is_stable:
                before, until = (
                    match.episodes if by_episodes else match.steps,
                    min(match.steps + pace.steps, most_steps),
                )
                _make_room(match, seats, logs, until - match.steps)
                match.advance(until, most_episodes)
                if error := seats.failure(match):
                    raise error
                pace.lap()
                bar.advance((match.episodes if by_episodes else match.steps) - before)
        finally:
            seats.finish(match)
        return _history(match, seats, run_seed, returns, lengths[0], logs)

    total = most_episodes if by_episodes else None if steps is None else most_steps
    with Progress(progress, total, "episodes" if by_episodes else "steps") as bar:
        given = agents if isinstance(agents, list | tuple) and isinstance(game, Game) else []
        # PettingZoo is driven by `act` and `update`, which each claim their agent.
        cores = dict.fromkeys(each._core for each in given if isinstance(each, Agent))
        return _exclusively(list(cores), run, bar)


def _exclusively(cores: list[Any], run: Any, bar: Progress) -> GameHistory:
    history: GameHistory = (
        cores[0].exclusively(lambda: _exclusively(cores[1:], run, bar)) if cores else run(bar)
    )
    return history


def _make_room(match: Match, seats: Seats, logs: list[list[Array]], steps: int) -> None:
    for seat, columns in enumerate(logs):
        if (size := match.recorded(seat)) + steps >= len(columns[0]):
            logs[seat] = blank_columns(2 * size + steps + 1, seats.agents[seat]._core)
            for old, new in zip(columns, logs[seat], strict=True):
                new[:size] = old[:size]
            match.record_into(seat, LogColumns(*logs[seat]))


def _history(
    match: Match, seats: Seats, seed: int, returns: Floats, lengths: Floats, logs: list[list[Array]]
) -> GameHistory:
    for _, agent in seats.distinct():
        agent._core.check_table()
    sizes, blocks, tallies, loose = zip(*map(match.summary, range(len(returns))), strict=True)
    returns, lengths, block = returns[:, : sizes[0]].T, lengths[: sizes[0]], blocks[0]
    with np.errstate(invalid="ignore"):
        mean_reward = (returns.sum(axis=0) * block + loose) / match.steps
    if left := tallies[0]["episodes"]:
        returns = np.vstack([returns, [tally["returns"] / left for tally in tallies]])
        lengths = np.append(lengths, tallies[0]["lengths"] / left)
    experience = tuple(
        recorded_experience(
            agent._core, [LogColumns(*(column[: match.recorded(seat)] for column in columns))]
        )
        for seat, (agent, columns) in enumerate(zip(seats.agents, logs, strict=False))
    )
    return GameHistory(
        frozen(returns.copy()),
        frozen(lengths.astype(np.int64 if block == 1 else np.float64)),
        frozen(mean_reward),
        match.steps,
        match.episodes,
        block,
        "stable" if match.is_stable else "budget",
        None if match.state < 0 else match.state,
        seed,
        experience or None,
    )
