"""Single passes over a table of outcomes: checking and copying it, and searching its graph.

State s has the pairs `first[s]:first[s + 1]`, and a pair has the outcomes `offsets[pair]:offsets[pair + 1]`.
"""

cimport cython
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
cdef int SWEEPS_FOR_AN_END = 6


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
    source, source_pairs, target, target_pairs, bint reward_by_pair, const uint8_t[::1] terminal,
    const uint8_t[::1] legal, double tolerance,
):
    """Copy the legal rows to `target` without their zeros, normalised, and with terminal states as loops.

    Its flags arrive as zeros, and its arrays have room for the source and the loops. Rows with no outcome are
    left out. Returns `(fault, state, pair in the source, position in the source)`.
    """
    cdef OutcomeColumns old = columns_of(source), new = columns_of(target)
    cdef const int64_t[::1] old_first = source_pairs.first, old_offsets = source.offsets
    cdef const int32_t[::1] old_action = source_pairs.action
    cdef int64_t[::1] first = target_pairs.first, offsets = target.offsets
    cdef int32_t[::1] action_of = target_pairs.action
    cdef int32_t n_actions = source_pairs.n_actions, action, next_state
    cdef int64_t state, pair, n_pairs = 0, begin, end, at = 0, size = 0, row, work = 0
    cdef double probability, reward, total
    cdef bint any_terminal = np.asarray(terminal).any(), all_legal = legal is None
    cdef bint lists_actions = old_action is not None
    cdef Defect fault = NO_DEFECT

    with nogil:
        first[0] = offsets[0] = 0
        for state in range(terminal.shape[0]):
            for action in range(n_actions * terminal[state]):
                new.probability[size], new.next_state[size] = 1, <int32_t>state
                new.reward[size], new.terminated[size] = 0, True
                size += 1
                action_of[n_pairs], offsets[n_pairs + 1] = action, size
                n_pairs += 1
            for pair in range(old_first[state], old_first[state + (not terminal[state])]):
                begin, end, row = old_offsets[pair], old_offsets[pair + 1], size
                if all_legal or legal[pair]:
                    total = 0
                    for at in range(begin, end):
                        probability, next_state = old.probability[at], old.next_state[at]
                        reward = old.reward[pair if reward_by_pair else at]
                        if not probability > 0:
                            if probability == 0:
                                continue
                            fault = BAD_PROBABILITY
                        elif not 0 <= next_state < terminal.shape[0]:
                            fault = BAD_NEXT_STATE
                        elif not isfinite(reward):
                            fault = BAD_REWARD
                        elif old.reward_std:
                            new.reward_std[size] = old.reward_std[at]
                            if not (isfinite(new.reward_std[size]) and new.reward_std[size] >= 0):
                                fault = BAD_NOISE
                        if fault:
                            with gil:
                                return fault, state, pair, at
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
                                return BAD_SUM, state, pair, begin
                        for at in range(row, size):
                            new.probability[at] /= total
                if size > row:
                    action_of[n_pairs] = old_action[pair] if lists_actions else pair - old_first[state]
                    offsets[n_pairs + 1] = size
                    n_pairs += 1
                allow_interrupt(&work, end - begin)
            first[state + 1] = n_pairs
            if n_pairs == first[state]:
                with gil:
                    return NO_ACTION, state, 0, 0
    return NO_DEFECT, 0, 0, 0


def mark_evident_terminals(
    outcomes, const int64_t[::1] first, const uint8_t[::1] starts, uint8_t[::1] terminal
):
    """Mark the states that no episode acts in, and that have no rows or only rows that end there for nothing.

    `starts` flags where episodes begin. If it is None, they may begin in any state that no other ends in.
    """
    cdef OutcomeColumns table = columns_of(outcomes)
    cdef const int64_t[::1] offsets = outcomes.offsets
    cdef Py_ssize_t n_states = terminal.shape[0], state
    cdef int64_t at, work = 0
    cdef int32_t next_state
    cdef bint has_starts = starts is not None
    cdef uint8_t ENDED_IN = 1, ACTED_IN = 2, IDLES = 4, HAS_EFFECT = 8
    cdef uint8_t[::1] found = np.zeros(n_states, np.uint8)

    with nogil:
        for state in range(n_states):
            for at in range(offsets[first[state]], offsets[first[state + 1]]):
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


@cython.final
cdef class Reach:
    """The states of a checked table that can be reached from `seen`, through the pairs in `support` or all.

    It marks them in `seen`, and lists them in `found`, nearest first. Terminated outcomes lead nowhere.
    """

    cdef readonly object outcomes, support, seen, found
    cdef OutcomeColumns table
    cdef const int64_t[::1] first, offsets
    cdef const uint8_t[::1] allowed
    cdef uint8_t[::1] is_seen, can_end
    cdef bint all_allowed
    cdef int64_t n_ending

    def __cinit__(self, outcomes, first, support, seen):
        self.outcomes, self.offsets, self.table = outcomes, outcomes.offsets, columns_of(outcomes)
        self.first, self.support, self.allowed, self.all_allowed = first, support, support, support is None
        self.seen, self.is_seen, self.can_end = seen, seen, np.zeros(len(seen), np.uint8)
        found = np.empty(len(seen), np.int32)
        cdef int32_t[::1] queue = found
        cdef int64_t state, pair, at, head = 0, tail = 0, work = 0
        cdef int32_t next_state
        with nogil:
            for state in range(queue.shape[0]):
                queue[tail] = <int32_t>state
                tail += self.is_seen[state]
            while head < tail:
                state = queue[head]
                head += 1
                for pair in range(self.first[state], self.first[state + 1]):
                    for at in range(self.offsets[pair], self.end_of(pair)):
                        next_state = self.table.next_state[at]
                        if self.table.terminated[at]:
                            self.can_end[state] = True
                        elif not self.is_seen[next_state]:
                            self.is_seen[next_state], queue[tail] = True, next_state
                            tail += 1
                    allow_interrupt(&work, self.offsets[pair + 1] - self.offsets[pair])
                self.n_ending += self.can_end[state]
        self.found = found[:tail]

    cdef inline int64_t end_of(self, int64_t pair) noexcept nogil:
        """A pair outside the support has no outcomes."""
        return self.offsets[pair + 1 if self.all_allowed or self.allowed[pair] else pair]

    cdef bint has_successor_that_ends(self, int64_t state) noexcept nogil:
        cdef int64_t at, pair
        for pair in range(self.first[state], self.first[state + 1]):
            for at in range(self.offsets[pair], self.end_of(pair)):
                if self.can_end[self.table.next_state[at]]:
                    return True
        return False

    def surely_ends(self):
        """Whether a few sweeps show that an episode can end from every state found.

        They settle most models, at a fraction of the cost of a search backwards from the end.
        """
        cdef int64_t n_states = self.can_end.shape[0], position, state, work = 0
        cdef int64_t n_found = len(self.found)
        cdef int sweep
        with nogil:
            for sweep in range(SWEEPS_FOR_AN_END):
                for position in range(n_states if 0 < self.n_ending < n_found else 0):
                    state = position if sweep % 2 else n_states - 1 - position
                    if self.is_seen[state] and not self.can_end[state]:
                        self.can_end[state] = self.has_successor_that_ends(state)
                        self.n_ending += self.can_end[state]
                        allow_interrupt(&work, self.first[state + 1] - self.first[state])
        return self.n_ending == n_found


include "alias.pxi"
include "keys.pxi"
