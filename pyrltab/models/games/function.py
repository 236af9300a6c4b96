"""Games and policies from functions. A game becomes a model over joint actions."""

import inspect
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

from pyrltab._resources import require_memory
from pyrltab._typing import Floats, Ints
from pyrltab.errors import TooLargeError
from pyrltab.models.function import model_from_function, ordered
from pyrltab.models.labels import MAX_LABELS, Labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import model_from_rows

MOST_JOINT_ACTIONS = 10**7  # of one state; the function is called for each


def require_listable(what: str, count: int, remedy: str, most: int = MAX_LABELS) -> None:
    if count > most:
        size = f"{count:,}" if count < 10**18 else f"about 1e{math.log10(count):.0f}"
        raise TooLargeError(f"this game has {size} {what}, and the limit is {most:,}; {remedy}")


def joint_model(
    outcomes: Any,
    players: int,
    start: Any,
    actions: tuple[Labels, ...] | Callable[..., Iterable[Any]],
    turn: Any,
    max_states: int,
    progress: bool | None,
) -> tuple[MDP, tuple[Labels, ...], Floats, Ints | None]:
    """Also each player's actions, the payoffs whose rows are the model's rewards, and who moves where."""
    for name, function in ("outcomes", outcomes), ("turn", turn or print):
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}")
    rows, own = {(0.0,) * players: 0}, _own_actions(actions)

    def numbered(state: Any, action: Any) -> Iterator[tuple[Any, ...]]:
        for probability, following, rewards, terminated in outcomes(state, action):
            is_ordered = isinstance(rewards, Iterable) and not isinstance(rewards, Mapping | Set | str)
            paid = tuple(map(float, rewards)) if is_ordered else ()
            if len(paid) != players or not all(map(math.isfinite, paid)):
                raise ValueError(
                    f"rewards must be {players} finite numbers, in the players' order, not {rewards!r}"
                )
            yield probability, following, rows.setdefault(paid, len(rows)), terminated

    def mover(state: Any) -> int:
        player = turn(state)
        if not (hasattr(player, "__index__") and 0 <= player < players):
            raise ValueError(f"turn(state) must be a player from 0 to {players - 1}, not {player!r}")
        return operator.index(player)

    def at_once(state: Any) -> Iterable[Any]:
        each = [list(own(state, player)) for player in range(players)]
        require_listable("joint actions", math.prod(map(len, each)), "use fewer", MOST_JOINT_ACTIONS)
        return itertools.product(*each)

    if turn is None and not callable(actions):
        at_once(None)
    legal = at_once if turn is None else lambda state: own(state, mover(state))
    found = MDP._of(model_from_function(numbered, start, legal, max_states, progress), None)
    labels = _labels(actions, found.actions, players, turn is not None)
    if turn is None:
        n_joint = math.prod(map(len, labels))
        require_listable(
            "pairs of a state and a joint action", found.n_states * n_joint, "use fewer of either"
        )
        columns = [[labels[seat].index(joint[seat]) for joint in found.actions] for seat in range(players)]
        place, turns = np.ravel_multi_index(tuple(map(np.array, columns)), tuple(map(len, labels))), None
    else:
        n_joint, place = len(labels[0]), np.array([labels[0].index(action) for action in found.actions])
        turns = np.array(
            [-1 if over else mover(state) for state, over in zip(found.states, found.terminal, strict=True)]
        )
    require_memory("this game", {"its table": 40 * found.n_states * n_joint}, "use fewer states or actions")
    return _renumbered(found, place, n_joint), labels, np.array(list(rows)), turns


def _own_actions(actions: Any) -> Callable[[Any, int], Iterable[Any]]:
    if not callable(actions):
        return lambda state, player: actions[player]
    try:
        signature = inspect.signature(actions)
        signature.bind(None)
        takes_player = list(signature.parameters)[1:2] == ["player"]
    except TypeError:
        takes_player = True
    except ValueError:  # a built-in, such as range
        takes_player = False
    return lambda state, player: actions(state, player) if takes_player else actions(state)


def listed_policy(function: Callable[[Any], Any], states: list[Any], name: str) -> dict[Any, Any]:
    """Asked more than once, so that one with chance or memory in it is not frozen at its first answers."""
    first = {state: function(state) for state in states}
    if is_an_action_method(function):
        return first
    for state in states * (1 + 64 // max(len(states), 1)):
        if (answer := function(state)) is None:
            raise ValueError(f"{name} returns None in state {state!r}; it must return an action")
        if answer != first[state]:
            raise ValueError(
                f"{name} gave both {first[state]!r} and {answer!r} in state {state!r}. It must depend on the "
                "state alone; to play at random, return {action: probability}"
            )
    return first


def is_an_action_method(function: Any) -> bool:
    """`agent.action`, or a solution's, which gives None where it has no advice."""
    return getattr(function, "__name__", "") == "action" and hasattr(
        getattr(function, "__self__", 0), "states"
    )


def _labels(given: Any, found: Labels, players: int, in_turns: bool) -> tuple[Labels, ...]:
    """Players share one list where they can, so that one agent can take any of their seats."""
    if callable(given):
        every = found if in_turns else itertools.chain(*found)
        return (ordered(dict(zip(dict.fromkeys(every), itertools.count())), True)[0],) * players
    return (Labels(dict.fromkeys(itertools.chain(*given))),) * players if in_turns else given


def _renumbered(mdp: MDP, place: Ints, n_actions: int) -> MDP:
    rows, pairs = mdp._rows, mdp._pairs
    pair = np.repeat(np.arange(pairs.size), np.diff(rows.offsets))
    model = model_from_rows(
        pairs.states()[pair],
        place[pairs.actions(pair)],
        rows.probability,
        rows.next_state,
        rows.reward,
        rows.terminated,
        states=mdp.states,
        actions=n_actions,
        start=mdp.start,
        terminal=mdp.terminal,
    )
    return MDP._of(model, None)
