"""What a chain does in the long run: where it can be trapped, and what it earns there."""

import contextlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from pyrltab import _solvers
from pyrltab._typing import Floats, Ints
from pyrltab.errors import ConvergenceError
from pyrltab.solvers.horizon import values_within
from pyrltab.solvers.linear import ChainSolver, Equations
from pyrltab.solvers.model import Model, Overflow
from pyrltab.solvers.view import View

FIRST_STEPS = 20  # that are followed to guess which states are visited most


class RoundTrips:
    """What a chain adds up between two visits to an anchor. Each closed class has one anchor."""

    def __init__(self, chain: Model, anchors: Ints) -> None:
        self._chain, self.anchors = chain, anchors
        self.solver = ChainSolver(chain.ended_at(anchors), 1)
        self.steps = self.total(np.ones(chain.n_states))

    def total(self, by_state: Floats) -> Floats:
        on_the_way, sums = by_state.copy(), self._chain.zeros()
        on_the_way[self.anchors] = 0
        self._chain.with_reward(by_state).follow(1, self.solver.values(on_the_way), sums)
        return sums[self.anchors]


class ClosedClasses:
    """The sets of states that a chain never leaves once it is in one, the end aside.

    Attributes:
        members: the states in any class.
        label: for each member, its class, from 0 to `count` - 1.
    """

    def __init__(self, chain: Model) -> None:
        self.chain = chain
        component = chain.components()
        is_open = np.zeros(chain.n_states, np.bool_)
        is_open[component[:-1][~_solvers.stays_within(chain.rows, component)]] = True
        self.members = np.flatnonzero(~is_open[component[:-1]])
        roots = self.members[component[self.members] == self.members]
        self.label, self.count = np.searchsorted(roots, component[self.members]), len(roots)

    def total(self, by_member: Floats) -> Floats:
        return np.asarray(np.bincount(self.label, by_member, self.count), np.float64)

    @cached_property
    def _round_trips(self) -> RoundTrips:
        """From a much-visited state of each class. Sums up to a rare one would lose their digits."""
        start, backwards = self.chain.zeros(), self.chain.reversed()
        start[self.members] = 1
        visits, now = start.copy(), start
        for _ in range(FIRST_STEPS):
            now, last = self.chain.zeros(), now
            backwards.follow(1, last, now)
            visits += now
        with contextlib.suppress(ConvergenceError, Overflow):
            trips = RoundTrips(self.chain, self._most_visited(visits))
            if ((trips.steps >= 0.5) & (trips.steps <= 10 * np.bincount(self.label))).all():
                return trips
        return RoundTrips(self.chain, self._most_visited(Equations(self.chain, 1 - 1e-8).visits(start[:-1])))

    def _most_visited(self, visits: Floats) -> Ints:
        ranked = np.lexsort((-visits[self.members], self.label))
        return self.members[ranked[np.searchsorted(self.label[ranked], np.arange(self.count))]]

    @property
    def anchors(self) -> Ints:
        return self._round_trips.anchors

    @property
    def until_anchor(self) -> ChainSolver:
        """Of the chain stopped at the anchors."""
        return self._round_trips.solver

    def shares(self, start: Floats) -> Floats:
        """Each member's long-run share of the time in its class, times the chance of coming to that class."""
        chain, equations = self.chain, Equations(self.until_anchor.chain, 1).make_accurate()
        at_anchor, after_anchor = chain.zeros(), chain.zeros()
        at_anchor[self.anchors] = 1
        chain.reversed().follow(1, at_anchor, after_anchor)
        visits = equations.visits(after_anchor[:-1])[self.members]
        chances = equations.visits(start)[self.anchors] if self.count > 1 else 1
        shares: Floats = visits * (chances / self.total(visits))[self.label]
        return shares

    def mean(self, by_state: Floats) -> Floats:
        """Each class's long-run average of a quantity."""
        return self._round_trips.total(by_state) / self._round_trips.steps

    def endless_totals(self) -> Floats:
        """Each class's undiscounted value: 0, infinite, or NaN where gains and losses cancel for ever."""
        reward = self.chain.reward
        net, gross = self.total(reward[self.members]), self.total(np.abs(reward[self.members]))
        if (np.abs(net) < gross).any():
            net, gross = self.mean(reward), self.mean(np.abs(reward))
        totals = np.zeros(self.count)
        totals[gross > 0] = list(map(_solvers.endless_total, net[gross > 0], gross[gross > 0]))
        return totals


def chain_values(chain: Model, gamma: float) -> Floats:
    """The value of every state and the end. At gamma 1, it is not finite where rewards may never stop."""
    classes = ClosedClasses(chain) if gamma == 1 else None
    if classes is None or classes.count == 0:
        return ChainSolver(chain, gamma, accurate=True).values(chain.reward)
    stopped = chain.ended_at(classes.members)
    v = ChainSolver(stopped, 1, accurate=True).values(stopped.reward)
    totals = classes.endless_totals()[classes.label]
    for total in np.unique(totals[totals != 0]):
        traps = classes.members[np.isnan(totals) if np.isnan(total) else totals == total]
        with np.errstate(invalid="ignore"):
            v[chain.steps_to(traps) >= 0] += total
    return v


def chain_visits(chain: Model, gamma: float, start: Floats) -> Floats:
    """The expected discounted visits to every state; at gamma 1, infinite where the chain is trapped."""
    trapped = ClosedClasses(chain).members if gamma == 1 else np.empty(0, np.int64)
    if not len(trapped):
        return Equations(chain, gamma).make_accurate().visits(start)
    visits = Equations(chain.ended_at(trapped), 1).make_accurate().visits(start)
    is_reached = chain.reversed().steps_to(np.flatnonzero(start)) >= 0
    visits[trapped] = np.where(is_reached[trapped], np.inf, 0)
    return visits


def unknown_share(view: View, gamma: float, chains: Iterable[Model], has_horizon: bool) -> float:
    """The discounted chance of reaching a state that a model's log never left. The last step comes first."""
    dead_ends = view.mdp._dead_ends
    if dead_ends is None:
        return 0.0
    stopping = (chain.stopping(dead_ends) for chain in chains)
    chances = values_within(view, gamma, stopping)[0] if has_horizon else chain_values(next(stopping), gamma)
    return view.start_value(chances)
