"""A finite game for any number of players."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pyrltab._checks import time_limit, unknown_attribute, whole
from pyrltab._typing import Array, Bools, Floats, Ints, frozen
from pyrltab.models import inputs
from pyrltab.models.function import MAX_STATES
from pyrltab.models.games import facing, paths
from pyrltab.models.games.function import joint_model, listed_policy, require_listable
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.mdp import MDP
from pyrltab.models.policy import policy_matrix

MOST_PLAYERS = 30  # as an array of payoffs has an axis for each


class Moves(NamedTuple):
    """The outcomes of some joint actions. `origin` says which of those each one follows."""

    origin: Ints
    probability: Floats
    next_state: Ints
    payoff: Ints  # a row of the game's payoffs
    terminated: Bools


class Game:
    """Players who move at once or in turns, and who each have their own rewards. All see the same state.

    Build one with `repeated` or `from_function`, and let agents learn it with `rl.play`. A player is named by
    its seat, from 0.

    Attributes:
        states: labels, with `.index(label)`.
        actions: the labels of each player's actions. `n_actions` has their numbers.
        turn: (S,), who moves in each state, and -1 where the game is over; None if all move at once.
        payoffs: of a repeated game, (A1, ..., An, n); otherwise None.
        memory: the rounds that a repeated game's state recalls; otherwise None.
        max_steps: the move at which an episode is truncated, or None.
    """

    states: Labels
    actions: tuple[Labels, ...]
    turn: Ints | None
    payoffs: Floats | None
    memory: int | None
    max_steps: int | None
    # A model whose actions are the joint ones, and whose rewards are rows of `_payoffs`. A repeated game has
    # none, since arithmetic gives its next state.
    _joint: MDP | None
    _payoffs: Floats

    def __init__(self) -> None:
        raise TypeError("build a game with rl.Game.repeated or rl.Game.from_function")

    @classmethod
    def repeated(
        cls,
        payoffs: Any,
        *,
        memory: int = 1,
        actions: Iterable[Any] | None = None,
        max_steps: float | None = None,
    ) -> "Game":
        """One round played again and again, by players who move at once.

        Args:
            payoffs: (A1, ..., An, n): for each joint action, each player's reward.
            memory: how many rounds the state recalls. Its label is their actions, oldest first, as one
                tuple, and states are in the order of those tuples. The first state is drawn uniformly.
            actions: labels for all the players, or a list of them for each.
        """
        game = Game.__new__(Game)
        game._repeat(payoffs, memory, actions, max_steps)
        return game

    def _repeat(self, payoffs: Any, memory: int, actions: Any, max_steps: float | None) -> None:
        payoffs, memory = inputs.floats("payoffs", payoffs).copy(), whole("memory", memory, 0, 1000)
        *counts, players = payoffs.shape or (0,)
        if not counts or players != len(counts) or 0 in counts:
            raise ValueError(
                f"payoffs has shape {payoffs.shape}. It needs an axis for each player's action, and then one "
                "for each player's reward, such as (2, 3, 2); np.stack([first, second], axis=-1) gives that"
            )
        labels = (
            labels_for_each(actions, players) if actions is not None else tuple(map(Labels.range, counts))
        )
        if list(map(len, labels)) != counts:
            raise ValueError(f"actions has {list(map(len, labels))} labels, but payoffs has {counts} actions")
        require_listable("states", math.prod(counts) ** memory, "use less memory or fewer actions")
        states = Labels.product(*labels * memory) if memory else Labels([()])
        self._hold(states, labels, None, payoffs.reshape(-1, players), None, max_steps)
        vars(self).update(payoffs=frozen(payoffs), memory=memory)

    @classmethod
    def from_function(
        cls,
        outcomes: Callable[[Any, Any], Iterable[tuple[float, Any, Sequence[float], bool]]],
        *,
        players: int,
        start: Any,
        actions: Iterable[Any] | Callable[..., Iterable[Any]],
        turn: Callable[[Any], int] | None = None,
        max_steps: float | None = None,
        max_states: int = MAX_STATES,
        progress: bool | None = None,
    ) -> "Game":
        """Build from a function, finding the states that can be reached from the start.

        Args:
            outcomes: `outcomes(state, action)` yields `(probability, next_state, rewards, terminated)`, with
                a reward for each player. If all move at once, `action` is a tuple with one for each.
            start: a label, or `{label: probability}`.
            actions: a list for all the players, or a list of lists; or the function `actions(state)`, or
                `actions(state, player)`, which gives the legal ones.
            turn: `turn(state)` says who moves. Without it, all move at once.
            max_states: finding more states than this is an error.
        """
        game = Game.__new__(Game)
        game._list(outcomes, players, start, actions, turn, max_steps, max_states, progress)
        return game

    def _list(
        self,
        outcomes: Any,
        players: int,
        start: Any,
        actions: Any,
        turn: Any,
        max_steps: float | None = None,
        max_states: int = MAX_STATES,
        progress: bool | None = False,
    ) -> None:
        players = whole("players", players, 1, MOST_PLAYERS)
        actions = actions if callable(actions) else labels_for_each(actions, players)
        joint, labels, payoffs, turns = joint_model(
            outcomes, players, start, actions, turn, max_states, progress
        )
        self._hold(joint.states, labels, joint, payoffs, turns, max_steps)

    def _hold(
        self,
        states: Labels,
        actions: tuple[Labels, ...],
        joint: MDP | None,
        payoffs: Floats,
        turn: Array | None,
        max_steps: float | None,
    ) -> None:
        if not np.isfinite(payoffs).all():
            raise ValueError(f"payoffs must be finite, not {payoffs[~np.isfinite(payoffs)][0]}")
        vars(self).update(states=states, actions=actions, _joint=joint, _payoffs=frozen(payoffs))
        turn = None if turn is None else frozen(turn.astype(np.int32))
        vars(self).update(turn=turn, payoffs=None, memory=None, max_steps=time_limit(max_steps))

    @property
    def n_players(self) -> int:
        return len(self.actions)

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> tuple[int, ...]:
        return tuple(map(len, self.actions))

    @cached_property
    def start(self) -> Floats:
        """(S,), the distribution of the first state."""
        return frozen(np.full(self.n_states, 1 / self.n_states)) if self._joint is None else self._joint.start

    @cached_property
    def terminal(self) -> Bools:
        """(S,), the states in which the game is over."""
        return frozen(np.zeros(self.n_states, np.bool_)) if self._joint is None else self._joint.terminal

    @cached_property
    def legal(self) -> tuple[Bools, ...]:
        """(S, A) flags for each player. Where players take turns, all have those of the one to move."""
        if self._joint is None:
            return tuple(np.broadcast_to(np.True_, (self.n_states, count)) for count in self.n_actions)
        if self.turn is not None:
            return (self._joint.legal,) * self.n_players
        joint, axes = self._joint.legal.reshape(-1, *self.n_actions), set(range(1, self.n_players + 1))
        return tuple(frozen(np.asarray(joint.any(axis=tuple(axes - {axis})))) for axis in sorted(axes))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rules and the start. Labels and the time limit are left out."""
        import hashlib

        shape = self.n_actions, self.memory, self._joint and self._joint.fingerprint
        turn = b"" if self.turn is None else self.turn.tobytes()
        return hashlib.sha256(repr(shape).encode() + self._payoffs.tobytes() + turn).hexdigest()

    def against(self, policies: Sequence[Any], player: int) -> MDP:
        """The model that one player faces while the others keep to their policies.

        `policies` has an entry for each seat, in any form that `rl.evaluate` takes, or a function of the
        state's label. The player's own is not read, and may be None.

        The model has the game's states and no time limit. Where players take turns, a step runs from the
        player's move to its next turn, the others' states are terminal, and episodes start at its first turn.
        """
        player = whole("player", player, 0, self.n_players - 1)
        faced = facing.faced(self, self._matrices(policies, player), player)
        if faced.mdp is None or not faced.has_turn:
            raise ValueError(f"against these policies, player {player} never has a turn")
        return faced.mdp

    def path(
        self,
        policies: Sequence[Any],
        state: Any = None,
        *,
        force: Mapping[int, Any] | None = None,
        steps: int | None = None,
    ) -> "paths.Path":
        """Where policies lead from a state, if nothing on the way is left to chance.

        Args:
            policies: one for each seat, as for `against`. An agent plays its best actions.
            state: a label, such as `game.states[history.state]`. By default the start, if there is only one.
            force: `{player: action}`, taken at that player's first move in place of its policy's action.
            steps: how many moves to list. By default, until the game ends or has gone once round a cycle.
        """
        return paths.follow(self, self._matrices(policies), state, force or {}, steps)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the game to a file. `rl.load` gives a plain `Game`."""
        from pyrltab.io import archive
        from pyrltab.models.games.codec import pack

        archive.write(path, "game", *pack(self))

    def _acts_in(self, player: int) -> Bools:
        return ~self.terminal if self.turn is None else np.asarray(self.turn == player)

    def _for_each_seat(self, given: Any, noun: str) -> list[Any]:
        seats = list(given) if isinstance(given, list | tuple | np.ndarray) else None
        if seats is None or len(seats) != self.n_players:
            found = f"one {type(given).__name__}" if seats is None else len(seats)
            raise ValueError(
                f"this game has {self.n_players} players, so give a list of that many {noun}, not {found}"
            )
        return seats

    def _matrices(self, policies: Any, skipped: int | None = None) -> list[Floats]:
        seats = enumerate(self._for_each_seat(policies, "policies"))
        return [self._matrix(None if player == skipped else policy, player) for player, policy in seats]

    def _matrix(self, policy: Any, player: int) -> Floats:
        needed, name = self._acts_in(player), f"the policy of player {player}"
        if callable(policy) and not isinstance(policy, type):
            policy = listed_policy(policy, list(itertools.compress(self.states, needed)), name)
        return policy_matrix(
            policy, self.states, self.actions[player], self.legal[player], needed=needed, name=name
        )

    def _moves(self, state: Ints, joint: Ints) -> Moves:
        """Of legal joint actions, numbered in row-major order; or in turns, of the mover's actions."""
        if self._joint is None:
            following, size = (state * len(self._payoffs) + joint) % self.n_states, len(state)
            return Moves(np.arange(size), np.ones(size), following, joint, np.zeros(size, np.bool_))
        rows = self._joint.outcomes
        origin, at = facing.expanded(rows.offsets, state * self._joint.n_actions + joint)
        payoff = rows.reward[at].astype(np.int64)
        return Moves(origin, rows.probability[at], rows.next_state[at], payoff, rows.terminated[at])

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(self, name):
            raise AttributeError(f"a game's {name} is fixed; build another, or pass max_steps= to rl.play")
        if type(self) is Game:
            raise unknown_attribute(self, name, ())
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        cached = "start", "terminal", "legal"
        return (
            object.__new__,
            (type(self),),
            {key: item for key, item in vars(self).items() if key not in cached},
        )

    def __repr__(self) -> str:
        how = "at once" if self.turn is None else "in turns"
        limit = "" if self.max_steps is None else f", max_steps={self.max_steps}"
        sizes = f"{self.n_states:,} states, {' x '.join(map(str, self.n_actions))} actions"
        return f"{type(self).__name__}({self.n_players} players {how}, {sizes}{limit})"


def labels_for_each(actions: Any, players: int) -> tuple[Labels, ...]:
    """A list cannot be a label, so a list of lists has one for each player."""
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise TypeError(f"actions must be a list, or a list for each player, not {actions!r}")
    given = list(actions)
    if not any(isinstance(each, list | range | Labels | np.ndarray) for each in given):
        return (as_labels("actions", given),) * players
    if len(given) != players:
        raise ValueError(f"actions has {len(given)} lists, but there are {players} players")
    return tuple(as_labels("actions", each) for each in given)
