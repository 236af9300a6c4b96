"""Continuing tasks from operations research."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyrltab._checks import number, whole
from pyrltab._typing import Floats
from pyrltab.models import inputs
from pyrltab.models.function import model_from_function
from pyrltab.models.labels import Labels, as_labels
from pyrltab.models.mdp import MDP
from pyrltab.models.outcomes import checked_model


def _capped_poisson(mean: float, cap: int) -> Floats:
    """The distribution of min(a Poisson count, cap): the last entry holds the whole tail."""
    if mean == 0:
        return np.array([1.0] + [0.0] * cap)
    head = [math.exp(count * math.log(mean) - mean - math.lgamma(count + 1)) for count in range(cap)]
    return np.array([*head, max(1 - math.fsum(head), 0)])


class CarRental(MDP):
    """Sutton and Barto's Example 4.2, Jack's car rental, with full Poisson tails. The book uses gamma 0.9.

    A state is `(cars at the first site, cars at the second)` in the evening. An action is labelled with the
    cars moved overnight from the first to the second. A reward is the mean income given the next state.
    """

    def __init__(
        self,
        max_cars: int = 20,
        max_move: int = 5,
        *,
        rent: float = 10.0,
        move_cost: float = 2.0,
        requests: Sequence[float] = (3, 4),
        returns: Sequence[float] = (3, 2),
        max_steps: float | None = None,
    ) -> None:
        max_cars = whole("max_cars", max_cars, 1, 40)
        max_move = whole("max_move", max_move, 0, max_cars)
        means = zip(
            inputs.floats("requests", requests, (2,)), inputs.floats("returns", returns, (2,)), strict=True
        )
        (chance_1, rented_1), (chance_2, rented_2) = (
            _rental_day(max_cars, number("requests", asked, 0), number("returns", back, 0))
            for asked, back in means
        )
        self.shape = max_cars + 1, max_cars + 1
        states, actions = Labels.product(*map(range, self.shape)), Labels.range(2 * max_move + 1, -max_move)
        first, second, moved = np.meshgrid(*map(np.arange, self.shape), np.array(actions), indexing="ij")
        legal = (moved <= first) & (-moved <= second)
        first, second = (
            np.minimum(first - moved, max_cars)[legal],
            np.minimum(second + moved, max_cars)[legal],
        )

        probability = chance_1[first][:, :, None] * chance_2[second][:, None, :]
        reward = number("rent", rent) * (rented_1[first][:, :, None] + rented_2[second][:, None, :])
        reward -= number("move_cost", move_cost) * np.abs(moved[legal])[:, None, None]
        offsets = np.append(0, legal.cumsum()) * len(states)
        next_state = np.tile(np.arange(len(states), dtype=np.int32), len(first))
        columns = offsets, probability.ravel(), next_state, reward.ravel(), None
        self._adopt(checked_model(columns, states, actions), max_steps)


def _rental_day(max_cars: int, requests: float, returns: float) -> tuple[Floats, Floats]:
    """For one site, by morning and evening stock: the probability, and the mean number rented."""
    chance, rented = np.zeros((2, max_cars + 1, max_cars + 1))
    coming_back = [_capped_poisson(returns, max_cars - left) for left in range(max_cars + 1)]
    for stock in range(max_cars + 1):
        for out, out_chance in enumerate(_capped_poisson(requests, stock)):
            left = stock - out
            chance[stock, left:] += out_chance * coming_back[left]
            rented[stock, left:] += out_chance * coming_back[left] * out
    return chance, np.divide(rented, chance, out=rented, where=chance > 0)


class AccessControl(MDP):
    """Sutton and Barto's Example 10.2: accept or reject each customer, for the best average reward.

    A state is `(free servers, the customer's priority)`. Accepting pays the priority and takes a server;
    then each busy server, that one too, comes free with probability `release`.
    """

    def __init__(
        self,
        servers: int = 10,
        *,
        priorities: Sequence[float] = (1, 2, 4, 8),
        release: float = 0.06,
        max_steps: float | None = None,
    ) -> None:
        servers, release = whole("servers", servers, 1, 1000), number("release", release, 0, 1)
        customers = as_labels("priorities", list(priorities))

        def outcomes(state: tuple[int, float], action: str) -> Iterator[tuple[float, Any, float, bool]]:
            free, priority = state
            accepted = action == "accept"
            busy = servers - free + accepted
            for freed in range(busy + 1):
                chance = math.comb(busy, freed) * release**freed * (1 - release) ** (busy - freed)
                for customer in customers:
                    yield (
                        chance / len(customers),
                        (servers - busy + freed, customer),
                        accepted * priority,
                        False,
                    )

        start = {(servers, customer): 1 / len(customers) for customer in customers}
        choices = ["reject", "accept"]
        model = model_from_function(
            outcomes, start, lambda state: choices if state[0] else choices[:1], sort_actions=False
        )
        self._adopt(model, max_steps)


class Inventory(MDP):
    """A shop that orders each morning and meets a Poisson demand; what it cannot meet is lost.

    A state is the stock, from an empty start, and an action the units ordered, which arrive at once.
    An order costs `order_cost` plus `unit_cost` each, and a unit left at night costs `holding_cost`.
    """

    def __init__(
        self,
        capacity: int = 20,
        *,
        demand: float = 4.0,
        price: float = 5.0,
        unit_cost: float = 2.0,
        order_cost: float = 6.0,
        holding_cost: float = 0.25,
        max_steps: float | None = None,
    ) -> None:
        capacity, demand = whole("capacity", capacity, 1, 500), number("demand", demand, 0)
        price, holding_cost = number("price", price), number("holding_cost", holding_cost)
        unit_cost, order_cost = number("unit_cost", unit_cost), number("order_cost", order_cost)
        sales = [_capped_poisson(demand, stock).tolist() for stock in range(capacity + 1)]

        def outcomes(stock: int, order: int) -> Iterator[tuple[float, int, float, bool]]:
            cost = order_cost + unit_cost * order if order else 0
            for sold, chance in enumerate(sales[stock + order]):
                left = stock + order - sold
                yield chance, left, price * sold - cost - holding_cost * left, False

        self._adopt(model_from_function(outcomes, 0, lambda stock: range(capacity - stock + 1)), max_steps)
