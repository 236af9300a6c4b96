"""Built-in games."""

from collections.abc import Iterator

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._resources import require_memory
from pyrltab._typing import Floats, frozen
from pyrltab.models.games.function import require_listable
from pyrltab.models.games.game import Game

__all__ = ["MatchingPennies", "Pricing", "PrisonersDilemma", "TicTacToe"]

LINES = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)


class TicTacToe(Game):
    """X moves first. A win pays 1 and a loss -1.

    A state is the board, row by row, such as "X...O....". An action is a square, from 0 to 8.
    """

    def __init__(self) -> None:
        def turn(board: str) -> int:
            return 1 - board.count(".") % 2

        def outcomes(board: str, square: int) -> Iterator[tuple[float, str, tuple[int, int], bool]]:
            player = turn(board)
            after = board[:square] + "XO"[player] + board[square + 1 :]
            has_won = any(after[a] == after[b] == after[c] != "." for a, b, c in LINES)
            reward = has_won * (1 - 2 * player)
            yield 1, after, (reward, -reward), has_won or "." not in after

        self._list(outcomes, 2, "." * 9, lambda board: [at for at in range(9) if board[at] == "."], turn)


class PrisonersDilemma(Game):
    """Each does better by defecting, whatever the other does, yet both do better if both cooperate."""

    def __init__(
        self,
        *,
        temptation: float = 5,
        reward: float = 3,
        punishment: float = 1,
        sucker: float = 0,
        memory: int = 1,
        max_steps: float | None = None,
    ) -> None:
        own = np.array([[reward, sucker], [temptation, punishment]])
        self._repeat(np.stack([own, own.T], axis=-1), memory, ["cooperate", "defect"], max_steps)


class MatchingPennies(Game):
    """The first player wins 1 from the second if their coins match, and loses 1 if they differ."""

    def __init__(self, *, memory: int = 1, max_steps: float | None = None) -> None:
        first = 2 * np.eye(2) - 1
        self._repeat(np.stack([first, -first], axis=-1), memory, ["heads", "tails"], max_steps)


class Pricing(Game):
    """Firms that set prices under logit demand (Calvano, Calzolari, Denicolo and Pastorello, 2020).

    A firm's sales are its share of exp((quality - price) / differentiation), among the firms and an outside
    good of quality `outside` and price 0. Its reward is its profit. An action is an index into `prices`.

    Args:
        n_prices: they are evenly spaced from the Nash price to the cartel's, with `margin` of that gap added
            at each end.

    Attributes:
        prices: (A,).
        nash_price, nash_profit: of each firm, where none gains by changing its own price for one round.
        cartel_price, cartel_profit: of each firm, where their total profit is greatest.
    """

    def __init__(
        self,
        firms: int = 2,
        n_prices: int = 15,
        *,
        memory: int = 1,
        cost: float = 1.0,
        quality: float = 2.0,
        outside: float = 0.0,
        differentiation: float = 0.25,
        margin: float = 0.1,
        max_steps: float | None = None,
    ) -> None:
        from scipy.optimize import brentq
        from scipy.special import softmax

        firms, n_prices = whole("firms", firms, 1, 30), whole("n_prices", n_prices, 2)
        cost, quality, outside = number("cost", cost), number("quality", quality), number("outside", outside)
        scale = number("differentiation", differentiation, 0, above_low=True)
        require_listable("joint actions", n_prices**firms, "use fewer firms or prices")
        require_memory(
            "this market", {"its payoffs": 40 * firms * n_prices**firms}, "use fewer firms or prices"
        )

        def sales(prices: Floats) -> Floats:
            appeal = np.insert(quality - prices, firms, outside, axis=-1)
            return np.asarray(softmax(appeal / scale, axis=-1)[..., :-1])

        def resting(united: int) -> tuple[float, float]:
            """Where `united` firms gain nothing by moving their prices together."""

            def slope(price: float) -> float:
                return float(scale - (price - cost) * (1 - united * sales(np.full(firms, price))[0]))

            price = brentq(slope, cost, cost + abs(quality - outside - cost) + 10 * scale, xtol=1e-15)
            return price, float((price - cost) * sales(np.full(firms, price))[0])

        self.nash_price, self.nash_profit = resting(1)
        self.cartel_price, self.cartel_profit = resting(firms)
        spare = number("margin", margin, 0) * (self.cartel_price - self.nash_price)
        self.prices = frozen(np.linspace(self.nash_price - spare, self.cartel_price + spare, n_prices))
        joint = np.stack(np.meshgrid(*[self.prices] * firms, indexing="ij"), axis=-1)
        self._repeat((joint - cost) * sales(joint), memory, None, max_steps)

    def profit_gain(self, profit: Floats | float) -> Floats:
        """A firm's profit on a scale from 0, for Nash prices, to 1, for the cartel's."""
        return np.asarray((profit - self.nash_profit) / (self.cartel_profit - self.nash_profit))
