"""Games of chance from Sutton and Barto, as exact tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pyrltab._checks import flag, number, whole
from pyrltab._typing import Floats, Ints
from pyrltab.models import inputs
from pyrltab.models.function import model_from_function
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import model_from_rows

STICK, HIT = 0, 1
HARD, SOFT, NATURAL = 0, 1, 2
CARDS = tuple((card, (4 if card == 10 else 1) / 13) for card in range(1, 11))

Hand = tuple[int, int]  # the total, and HARD, SOFT or NATURAL


class Gambler(MDP):
    """Example 4.3: stake whole amounts on a coin until ruin, or the goal, which pays 1.

    A state is the capital and an action the stake. A stake of 0 is legal only with `allow_zero`.
    """

    def __init__(
        self, heads: float = 0.4, goal: int = 100, *, allow_zero: bool = False, max_steps: float | None = None
    ) -> None:
        heads, goal = number("heads", heads, 0, 1), whole("goal", goal, 2, 10_000)
        capital, stake = np.ogrid[: goal + 1, : goal // 2 + 1]
        least = 0 if flag("allow_zero", allow_zero) else 1
        state, action = np.nonzero((least <= stake) & (stake <= np.minimum(capital, goal - capital)))
        next_state = np.column_stack([state + action, state - action]).ravel()
        model = model_from_rows(
            np.repeat(state, 2),
            np.repeat(action, 2),
            np.tile([heads, 1 - heads], len(state)),
            next_state,
            reward=next_state == goal,
            terminated=None,
            states=goal + 1,
            actions=goal // 2 + 1,
            terminal=[0, goal],
        )
        self._adopt(model, max_steps)


class Blackjack(MDP):
    """Example 5.1, with an infinite deck and the rules of Gymnasium's `Blackjack-v1`.

    A state is `(player's total, dealer's card, ace)`: `ace` is 1 with a usable ace, 2 for a natural (21 in
    two cards) and otherwise 0. Actions are stick and hit.

    Args:
        sab: the book's rule, by which a natural wins unless the dealer has one too. Overrides `natural`.
        natural: a natural that wins pays 1.5.
    """

    def __init__(self, *, sab: bool = True, natural: bool = False) -> None:
        self.sab, self.natural = flag("sab", sab), flag("natural", natural)
        endings = {card: _dealer_endings(card) for card, _ in CARDS}

        def outcomes(state: tuple[int, int, int], action: str) -> Iterator[tuple[float, Any, float, bool]]:
            total, shown, ace = state
            if action == "hit":
                for (new_total, new_ace), chance in _draw({(total, ace): 1}).items():
                    is_bust = new_total > 21
                    yield chance, state if is_bust else (new_total, shown, new_ace), -is_bust, is_bust
            else:
                payouts: dict[float, float] = defaultdict(float)
                for dealer, chance in endings[shown].items():
                    payouts[self._payout((total, ace), dealer)] += chance
                yield from ((chance, state, payout, True) for payout, chance in payouts.items())

        hands = _second_card(_draw({(0, HARD): 1}))
        deals = {(total, card, ace): p * q for (total, ace), p in hands.items() for card, q in CARDS}
        self._adopt(model_from_function(outcomes, deals, ["stick", "hit"]))

    def _payout(self, player: Hand, dealer: Hand) -> float:
        result = 1 if dealer[0] > 21 else (player[0] > dealer[0]) - (player[0] < dealer[0])
        if player[1] == NATURAL and self.sab:
            return float(dealer[1] != NATURAL)
        return 1.5 if player[1] == NATURAL and self.natural and result == 1 else result

    def policy_from(self, rule: Callable[[int, int, int], Any] | Any) -> Ints:
        """(S,) actions from `rule(total, dealer's card, usable ace)`, which is true to hit.

        `rule` may also be an agent that learned Gymnasium's game, where a natural looks like any soft 21.
        """
        seen = [(total, shown, min(ace, SOFT)) for total, shown, ace in self.states]
        if callable(rule):
            return np.array([HIT if rule(*state) else STICK for state in seen])
        return np.asarray(rule.policy)[[rule.states.index(state) for state in seen]]

    def surface(self, values: Any, usable_ace: bool) -> Floats:
        """An (S,) array as the book draws it: rows are totals 12 to 21, columns the dealer's ace to 10."""
        ace = int(flag("usable_ace", usable_ace))
        cells = [[self.states.index((total, card, ace)) for card, _ in CARDS] for total in range(12, 22)]
        return np.take(inputs.floats("values", values, (self.n_states,)), cells)


def _draw(hands: dict[Hand, float]) -> dict[Hand, float]:
    """The distribution of hands after one more card. Every bust counts as 22."""
    after: dict[Hand, float] = defaultdict(float)
    for (total, ace), chance in hands.items():
        for card, card_chance in CARDS:
            low = total + card - (10 if ace else 0)
            is_soft = (ace or card == 1) and low <= 11
            after[(low + 10, SOFT) if is_soft else (min(low, 22), HARD)] += chance * card_chance
    return after


def _second_card(hands: dict[Hand, float]) -> dict[Hand, float]:
    return {(total, NATURAL if total == 21 else ace): chance for (total, ace), chance in _draw(hands).items()}


def _dealer_endings(shown: int) -> dict[Hand, float]:
    """The distribution of the dealer's last hand, who draws until 17."""
    hands = _second_card({(11, SOFT) if shown == 1 else (shown, HARD): 1})
    endings: dict[Hand, float] = defaultdict(float)
    while hands:
        for hand in [hand for hand in hands if hand[0] >= 17]:
            endings[hand] += hands.pop(hand)
        hands = _draw(hands)
    return endings
