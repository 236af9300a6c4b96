"""Single passes over a table of outcomes: checking and copying it, and searching its graph.

Row `pair = state * n_actions + action` holds the outcomes `offsets[pair]:offsets[pair + 1]`.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cpdef enum Defect:
    NO_DEFECT
    BAD_PROBABILITY
    BAD_NEXT_STATE
    BAD_REWARD
    BAD_NOISE
    BAD_SUM
    NO_ACTION

cdef int64_t WORK_BETWEEN_SIGNAL_CHECKS = 1 << 20
cdef int SWEEPS_BEFORE_REVERSING = 6


cdef inline int allow_interrupt(int64_t* work, int64_t done) except -1 nogil:
    work[0] += done + 1
    if work[0] > WORK_BETWEEN_SIGNAL_CHECKS:
        work[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef struct OutcomeColumns:
    double* probability
    int32_t* next_state
    double* reward
    uint8_t* terminated  # NULL in a source with no flags
    double* reward_std  # NULL without noise


cdef OutcomeColumns columns_of(outcomes) except *:
    """Pointers into arrays that the caller keeps alive, and may write through if it owns them."""
    cdef const double[::1] probability = outcomes.probability
    cdef const int32_t[::1] next_state = outcomes.next_state
    cdef const double[::1] reward = outcomes.reward
    cdef const uint8_t[::1] terminated = outcomes.terminated
    cdef const double[::1] reward_std = outcomes.reward_std
    cdef OutcomeColumns columns = OutcomeColumns(NULL, NULL, NULL, NULL, NULL)
    if probability.shape[0]:
        columns.probability = <double*>&probability[0]
        columns.next_state = <int32_t*>&next_state[0]
        columns.reward = <double*>&reward[0]
        if terminated is not None:
            columns.terminated = <uint8_t*>&terminated[0]
        if reward_std is not None:
            columns.reward_std = <double*>&reward_std[0]
    return columns


def copy_checked(
    source, target, bint reward_by_pair, const uint8_t[::1] terminal, uint8_t[:, ::1] legal, double tolerance
):
    """Copy the legal rows to `target` without their zeros, normalised, and with terminal states as loops.

    `target.offsets` arrives as a sorted copy of the source's and is rewritten. Its flags arrive as zeros,
    and its columns have room for the source and the loops. Rows with no outcome are cleared in `legal`.
    Returns `(fault, pair, position in the source)`.
    """
    cdef OutcomeColumns old = columns_of(source), new = columns_of(target)
    cdef int64_t[::1] offsets = target.offsets
    cdef Py_ssize_t n_states = legal.shape[0], n_actions = legal.shape[1], state, action
    cdef int64_t pair = 0, begin, end = 0, at = 0, size = 0, row, work = 0, state_begin
    cdef double probability, reward, total
    cdef int32_t next_state
    cdef bint any_terminal = np.asarray(terminal).any()
    cdef Defect fault = NO_DEFECT

    with nogil:
        for state in range(n_states):
            state_begin = size
            for action in range(n_actions):
                pair = state * n_actions + action
                begin, end, row = end, offsets[pair + 1], size
                if terminal[state]:
                    new.probability[size], new.next_state[size] = 1, <int32_t>state
                    new.reward[size], new.terminated[size] = 0, True
                    size += 1
                elif legal[state, action]:
                    total = 0
                    for at in range(begin, end):
                        probability, next_state = old.probability[at], old.next_state[at]
                        reward = old.reward[pair if reward_by_pair else at]
                        if not probability > 0:
                            if probability == 0:
                                continue
                            fault = BAD_PROBABILITY
                        elif not 0 <= next_state < n_states:
                            fault = BAD_NEXT_STATE
                        elif not isfinite(reward):
                            fault = BAD_REWARD
                        elif old.reward_std:
                            new.reward_std[size] = old.reward_std[at]
                            if not (isfinite(new.reward_std[size]) and new.reward_std[size] >= 0):
                                fault = BAD_NOISE
                        if fault:
                            with gil:
                                return fault, pair, at
                        new.probability[size], new.next_state[size] = probability, next_state
                        new.reward[size] = reward
                        if (old.terminated and old.terminated[at]) or (any_terminal and terminal[next_state]):
                            new.terminated[size] = True
                        total += probability
                        size += 1
                    # A row within summation error keeps its bits, so checking a table twice changes nothing.
                    if size > row and fabs(total - 1) > (size - row) * DBL_EPSILON:
                        if fabs(total - 1) > tolerance:
                            with gil:
                                return BAD_SUM, pair, begin
                        for at in range(row, size):
                            new.probability[at] /= total
                legal[state, action] = size > row
                offsets[pair + 1] = size
            if size == state_begin:
                with gil:
                    return NO_ACTION, pair, 0
            allow_interrupt(&work, size - state_begin + n_actions)
    return NO_DEFECT, 0, 0


def mark_evident_terminals(
    outcomes, const int64_t[::1] offsets, Py_ssize_t n_actions,
    const uint8_t[::1] starts, uint8_t[::1] terminal,
):
    """Mark the states that no episode acts in, and that have no rows or only rows that end there for nothing.

    `starts` flags where episodes begin. If it is None, they may begin in any state that no other ends in.
    """
    cdef OutcomeColumns table = columns_of(outcomes)
    cdef Py_ssize_t n_states = terminal.shape[0], state
    cdef int64_t at, work = 0
    cdef int32_t next_state
    cdef bint has_starts = starts is not None
    cdef uint8_t ENDED_IN = 1, ACTED_IN = 2, IDLES = 4, HAS_EFFECT = 8
    cdef uint8_t[::1] found = np.zeros(n_states, np.uint8)

    with nogil:
        for state in range(n_states):
            for at in range(offsets[state * n_actions], offsets[(state + 1) * n_actions]):
                next_state = table.next_state[at]
                allow_interrupt(&work, 0)
                if table.probability[at] == 0 or terminal[state]:
                    continue
                if (
                    table.probability[at] > 0 and table.terminated[at] and next_state == state
                    and table.reward[at] == 0 and not (table.reward_std and table.reward_std[at] != 0)
                ):
                    found[state] |= IDLES
                    continue
                found[state] |= HAS_EFFECT
                if 0 <= next_state < n_states:
                    found[next_state] |= ENDED_IN if table.terminated[at] else ACTED_IN
        for state in range(n_states):
            if found[state] == ENDED_IN:
                terminal[state] = True
            elif found[state] == ENDED_IN | IDLES or (has_starts and found[state] == IDLES):
                terminal[state] = not (has_starts and starts[state])


def order_by_pair(const int64_t[::1] pair, int64_t[::1] cursor):
    """A stable sorting order, in linear time. `cursor` arrives as each row's offset and is used up."""
    cdef int64_t[::1] order = np.empty(pair.shape[0], np.int64)
    cdef int64_t at, work = 0
    with nogil:
        for at in range(pair.shape[0]):
            order[cursor[pair[at]]] = at
            cursor[pair[at]] += 1
            allow_interrupt(&work, 0)
    return np.asarray(order)


def expected_rewards(outcomes):
    """The mean reward of each row."""
    cdef OutcomeColumns table = columns_of(outcomes)
    cdef const int64_t[::1] offsets = outcomes.offsets
    cdef double[::1] means = np.empty(offsets.shape[0] - 1)
    cdef int64_t pair, at
    cdef double total
    with nogil:
        for pair in range(means.shape[0]):
            total = 0
            for at in range(offsets[pair], offsets[pair + 1]):
                total += table.probability[at] * table.reward[at]
            means[pair] = total
    return np.asarray(means)


cdef class Search:
    """The states of a checked table that can be reached from `seen` through the pairs in `support`.

    Marks them in `seen`. Terminated outcomes lead nowhere.
    """

    cdef object outcomes
    cdef OutcomeColumns table
    cdef const int64_t[::1] offsets
    cdef const uint8_t[:, ::1] support
    cdef int32_t[::1] found
    cdef uint8_t[::1] seen, can_end
    cdef Py_ssize_t n_found, n_ending

    def __cinit__(self, outcomes, const uint8_t[:, ::1] support, uint8_t[::1] seen):
        cdef Py_ssize_t n_states = support.shape[0], n_actions = support.shape[1], state, action, head = 0
        cdef int64_t at, pair, work = 0
        cdef int32_t next_state
        self.outcomes, self.offsets, self.support = outcomes, outcomes.offsets, support
        self.table, self.seen = columns_of(outcomes), seen
        self.found, self.can_end = np.empty(n_states, np.int32), np.zeros(n_states, np.uint8)

        with nogil:
            for state in range(n_states):
                if seen[state]:
                    self.found[self.n_found] = <int32_t>state
                    self.n_found += 1
            while head < self.n_found:
                state = self.found[head]
                head += 1
                for action in range(n_actions):
                    if not support[state, action]:
                        continue
                    pair = state * n_actions + action
                    for at in range(self.offsets[pair], self.offsets[pair + 1]):
                        next_state = self.table.next_state[at]
                        if self.table.terminated[at]:
                            self.can_end[state] = True
                        elif not seen[next_state]:
                            seen[next_state] = True
                            self.found[self.n_found] = next_state
                            self.n_found += 1
                    allow_interrupt(&work, self.offsets[pair + 1] - self.offsets[pair])
                self.n_ending += self.can_end[state]

    cdef int link_backwards(self, int64_t[::1] ends, int32_t* sources) except -1 nogil:
        """Count the edges into each state, or given `sources`, file them there counting back down."""
        cdef Py_ssize_t n_actions = self.support.shape[1], position, state, action
        cdef int64_t at, pair, work = 0
        cdef int32_t next_state
        for position in range(self.n_found):
            state = self.found[position]
            if self.can_end[state]:
                continue
            for action in range(n_actions):
                if not self.support[state, action]:
                    continue
                pair = state * n_actions + action
                for at in range(self.offsets[pair], self.offsets[pair + 1]):
                    next_state = self.table.next_state[at]
                    if sources:
                        ends[next_state] -= 1
                        sources[ends[next_state]] = <int32_t>state
                    else:
                        ends[next_state] += 1
                allow_interrupt(&work, self.offsets[pair + 1] - self.offsets[pair])
        return 0

    cdef bint has_successor_that_ends(self, Py_ssize_t state) noexcept nogil:
        cdef Py_ssize_t n_actions = self.support.shape[1], action
        cdef int64_t at, pair
        for action in range(n_actions):
            if self.support[state, action]:
                pair = state * n_actions + action
                for at in range(self.offsets[pair], self.offsets[pair + 1]):
                    if self.can_end[self.table.next_state[at]]:
                        return True
        return False

    cdef int sweep(self, bint upwards) except -1 nogil:
        cdef Py_ssize_t n_states = self.support.shape[0], n_actions = self.support.shape[1], position, state
        cdef int64_t pair, work = 0
        for position in range(n_states):
            state = position if upwards else n_states - 1 - position
            if self.seen[state] and not self.can_end[state]:
                self.can_end[state] = self.has_successor_that_ends(state)
                self.n_ending += self.can_end[state]
                pair = state * n_actions
                allow_interrupt(&work, self.offsets[pair + n_actions] - self.offsets[pair])
        return 0

    def endless_state(self):
        """The first state found from which no terminated outcome can be reached, or None."""
        if self.n_ending == 0 and self.n_found:
            return self.found[0]
        # A few sweeps settle most models, at a fraction of the cost of reversing the graph.
        cdef int attempt
        with nogil:
            for attempt in range(SWEEPS_BEFORE_REVERSING):
                if self.n_ending < self.n_found:
                    self.sweep(attempt % 2)
        if self.n_ending == self.n_found:
            return None

        cdef Py_ssize_t n_states = self.support.shape[0], state, position, head = 0, tail = 0
        cdef int64_t at, work = 0
        cdef int64_t[::1] offsets = np.zeros(n_states + 1, np.int64)
        with nogil:
            self.link_backwards(offsets, NULL)
            for state in range(n_states):
                offsets[state + 1] += offsets[state]
        cdef int32_t[::1] sources = np.empty(offsets[n_states] + 1, np.int32)
        cdef int32_t[::1] queue = np.empty(self.n_found, np.int32)
        with nogil:
            self.link_backwards(offsets, &sources[0])
            for state in range(n_states):
                if self.can_end[state]:
                    queue[tail] = <int32_t>state
                    tail += 1
            while head < tail < self.n_found:
                state = queue[head]
                head += 1
                for at in range(offsets[state], offsets[state + 1]):
                    if not self.can_end[sources[at]]:
                        self.can_end[sources[at]] = True
                        queue[tail] = sources[at]
                        tail += 1
                allow_interrupt(&work, offsets[state + 1] - offsets[state])
        for position in range(self.n_found):
            if not self.can_end[self.found[position]]:
                return self.found[position]
        return None


include "alias.pxi"
include "keys.pxi"
