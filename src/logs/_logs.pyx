"""Passes over the rows of a log. Callers pass columns that `Experience` has already checked."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef enum:
    BLOCK = 1 << 20  # rows between checks for Ctrl-C

# Discounts below this count as 0. Denormal numbers are slow, and multiplying them may never reach 0.
cdef double NEGLIGIBLE = 1e-300


cdef struct OutcomeCount:
    int64_t key
    double count  # 0 marks a free slot
    double first_reward
    double excess  # weighted sum of reward - first_reward, so that a constant reward keeps its bits


TALLY = np.dtype([("key", "i8"), ("count", "f8"), ("first_reward", "f8"), ("excess", "f8")])


cdef inline OutcomeCount* slot_for(OutcomeCount* slots, int bits, int64_t key) noexcept nogil:
    cdef uint64_t at = (<uint64_t>key * 0x9E3779B97F4A7C15ULL) >> (64 - bits)
    while slots[at].key != key and slots[at].count:
        at = (at + 1) & ((1ULL << bits) - 1)
    return slots + at


def tally_outcomes(log):
    """The distinct (pair, next state, terminated) of a log, in order, with counts and mean rewards."""
    cdef const int32_t[::1] state = log.state, action = log.action, next_state = log.next_state
    cdef const double[::1] reward = log.reward
    cdef const uint8_t[::1] terminated = log.terminated.view(np.uint8)
    cdef const double[::1] weight = log.weight
    cdef bint is_weighted = weight is not None
    cdef double times
    cdef int64_t n_states = log.n_states, n_actions = log.n_actions, key
    cdef Py_ssize_t row = 0, stop, at, used = 0
    cdef int bits = 8
    cdef OutcomeCount[::1] old, slots = np.zeros(1 << bits, TALLY)
    cdef OutcomeCount* slot
    while row < state.shape[0]:
        stop = min(row + BLOCK, state.shape[0])
        with nogil:
            while row < stop and 2 * used < slots.shape[0]:
                key = ((state[row] * n_actions + action[row]) * n_states + next_state[row]) * 2
                key += terminated[row]
                slot = slot_for(&slots[0], bits, key)
                if slot.count == 0:
                    slot.key, slot.first_reward = key, reward[row]
                    used += 1
                times = weight[row] if is_weighted else 1
                slot.count += times
                slot.excess += times * (reward[row] - slot.first_reward)
                row += 1
        PyErr_CheckSignals()
        if 2 * used >= slots.shape[0]:
            bits += 1
            old, slots = slots, np.zeros(1ULL << bits, TALLY)
            for at in range(old.shape[0]):
                if old[at].count:
                    slot_for(&slots[0], bits, old[at].key)[0] = old[at]
                if at % BLOCK == 0:
                    PyErr_CheckSignals()
    # Each of these steps is long where nearly every row is a new outcome.
    filled = np.flatnonzero(slots.base["count"])
    keys = slots.base["key"][filled]
    PyErr_CheckSignals()
    filled = filled[keys.argsort()]
    PyErr_CheckSignals()
    found = slots.base.take(filled)
    PyErr_CheckSignals()
    pairs, next_states = np.divmod(found["key"] >> 1, n_states)
    means = found["first_reward"] + found["excess"] / found["count"]
    return pairs, next_states, (found["key"] & 1).astype(np.bool_), found["count"].copy(), means


def count_pairs(log):
    """(S, A): how many rows hold each state and action."""
    cdef const int32_t[::1] state = log.state, action = log.action
    cdef int64_t[:, ::1] counts = np.zeros((log.n_states, log.n_actions), np.int64)
    cdef Py_ssize_t row
    with nogil:
        for row in range(state.shape[0]):
            counts[state[row], action[row]] += 1
    return counts.base


def lambda_returns(
    const int64_t[::1] offsets,
    const double[::1] reward,
    const double[::1] following,
    double gamma,
    double lam,
):
    """G[t] = r[t] + gamma * ((1 - lam) * following[t] + lam * G[t + 1]), within each episode.

    `following[t]` is the value of what row t leads to, and stands in for G after an episode's last row.
    """
    cdef double[::1] returns = np.empty(reward.shape[0])
    cdef Py_ssize_t episode, row
    cdef double later
    with nogil:
        for episode in range(offsets.shape[0] - 1):
            row = offsets[episode + 1] - 1
            later = returns[row] = reward[row] + gamma * following[row]
            for row in range(row - 1, offsets[episode] - 1, -1):
                later = returns[row] = reward[row] + gamma * ((1 - lam) * following[row] + lam * later)
    return returns.base


def n_step_returns(
    const int64_t[::1] offsets,
    const double[::1] reward,
    const double[::1] following,
    const double[::1] discounts,
):
    """G[t] = r[t] + ... + gamma^(n-1) r[t+n-1] + gamma^n following[t+n-1]; `discounts` is gamma^(0..n).

    Episodes are cut into blocks of n rows, so a window is the tail of one block and the head of the next.
    Both are running sums: the cost does not grow with n, and nothing is subtracted or divided.
    """
    cdef double[::1] returns = np.empty(reward.shape[0])
    cdef Py_ssize_t n = discounts.shape[0] - 1, episode, begin, end, split, row, reach
    cdef double tail, head
    with nogil:
        for episode in range(offsets.shape[0] - 1):
            begin, end = offsets[episode], offsets[episode + 1]
            while begin < end:
                split = min(begin + n, end)
                tail = head = 0
                for row in range(split - 1, begin - 1, -1):
                    tail = returns[row] = reward[row] + discounts[1] * tail
                reach = split
                for row in range(begin, split):
                    if reach < min(row + n, end):
                        head += discounts[reach - split] * reward[reach]
                        reach += 1
                    returns[row] += discounts[split - row] * head
                    returns[row] += discounts[reach - row] * following[reach - 1]
                begin = split
    return returns.base


def visit_returns(log, const int64_t[::1] offsets, double gamma, bint first_visit):
    """Each counted visit as a backup (state, reward, carry, last state, weight), for `solve_backups`."""
    cdef const int32_t[::1] state = log.state, next_state = log.next_state
    cdef const double[::1] reward = log.reward
    cdef const uint8_t[::1] terminated = log.terminated.view(np.uint8)
    cdef int32_t[::1] visited = np.empty_like(log.state), lasts = np.empty_like(log.state)
    cdef double[::1] returns = np.empty_like(log.reward), carries = np.empty_like(log.reward)
    cdef const double[::1] weight = log.weight
    cdef bint is_weighted = weight is not None
    cdef double[::1] weights = np.empty_like(log.weight) if is_weighted else None
    cdef int64_t[::1] place = np.full(log.n_states, -1, np.int64)
    cdef Py_ssize_t episode, row, last, at, opened, count = 0
    cdef double total, carry
    with nogil:
        for episode in range(offsets.shape[0] - 1):
            last, opened = offsets[episode + 1] - 1, count
            total, carry = 0, 1 - terminated[last]
            for row in range(last, offsets[episode] - 1, -1):
                total = reward[row] + gamma * total
                # Going backwards, an earlier visit overwrites a later one of the same episode.
                at = place[state[row]]
                if at < opened or not first_visit:
                    at = place[state[row]] = count
                    count += 1
                visited[at], returns[at], carries[at], lasts[at] = state[row], total, carry, next_state[last]
                if is_weighted:
                    weights[at] = weight[row]
                carry = carry * gamma if carry > NEGLIGIBLE else 0
    backups = visited.base[:count], returns.base[:count], carries.base[:count], lasts.base[:count]
    return *backups, weights.base[:count] if is_weighted else None


def solve_backups(
    const int32_t[::1] state,
    const double[::1] reward,
    const double[::1] carry,
    const int32_t[::1] next_state,
    const double[::1] weight,
    double gamma,
    double[::1] values,
):
    """Set each visited state's value to the mean of reward + gamma * carry * values[next_state].

    Other states keep theirs, and `weight` may be None. This is dense Gaussian elimination in which a pivot
    is the sum of the ways out of its state (Grassmann, Taksar and Heyman, 1985), so it is exactly 0 if there
    is none; then the function returns False.
    """
    cdef Py_ssize_t size = values.shape[0], row, s, other, column
    cdef Py_ssize_t ENDING = size, PAYOFF = size + 1
    cdef double[:, ::1] flow = np.zeros((size, size + 2))
    cdef uint8_t[::1] is_visited = np.zeros(size, np.uint8)
    cdef bint is_weighted = weight is not None
    cdef double leaving, share, times
    with nogil:
        for row in range(state.shape[0]):
            s, times = state[row], weight[row] if is_weighted else 1
            flow[s, next_state[row]] += times * (gamma * carry[row])
            flow[s, ENDING] += times * (1 - gamma * carry[row])
            flow[s, PAYOFF] += times * reward[row]
            is_visited[s] = True
        for s in range(size):
            if not is_visited[s]:
                flow[s, ENDING], flow[s, PAYOFF] = 1, values[s]
            leaving = 0
            for column in range(s + 1, PAYOFF):
                leaving += flow[s, column]
            if leaving == 0:
                with gil:
                    return False
            for column in range(s + 1, PAYOFF + 1):
                flow[s, column] /= leaving
            for other in range(s + 1, size):
                share = flow[other, s]
                if share:
                    for column in range(s + 1, PAYOFF + 1):
                        flow[other, column] += share * flow[s, column]
        for s in range(size - 1, -1, -1):
            values[s] = flow[s, PAYOFF]
            for column in range(s + 1, size):
                values[s] += flow[s, column] * values[column]
    return True


cdef struct Wide:
    # fraction * 2^exponent: a product of any number of factors, which neither overflows nor underflows
    double fraction
    int64_t exponent


cdef inline void multiply(Wide* product, double factor) noexcept nogil:
    cdef int shift
    product.fraction *= factor
    if product.fraction != 0 and not 1e-60 < fabs(product.fraction) < 1e60:
        product.fraction = frexp(product.fraction, &shift)
        product.exponent += shift


cdef inline double narrow(Wide number) noexcept nogil:
    if number.exponent == 0:
        return number.fraction
    return ldexp(number.fraction, <int>max(-5000, min(number.exponent, 5000)))


def episode_weights(const int64_t[::1] offsets, const double[::1] ratio):
    """The product of each episode's ratios, as a fraction and a power of two."""
    cdef double[::1] fractions = np.empty(offsets.shape[0] - 1)
    cdef int64_t[::1] exponents = np.empty(offsets.shape[0] - 1, np.int64)
    cdef Py_ssize_t episode, row
    cdef Wide weight
    with nogil:
        for episode in range(fractions.shape[0]):
            weight = Wide(1, 0)
            for row in range(offsets[episode], offsets[episode + 1]):
                multiply(&weight, ratio[row])
            fractions[episode], exponents[episode] = weight.fraction, weight.exponent
    return fractions.base, exponents.base


def per_decision_sums(
    const int64_t[::1] offsets, const double[::1] ratio, const double[::1] payoff, double gamma
):
    """For each episode, the sum of gamma^t * ratio[0] * ... * ratio[t] * payoff[t]."""
    cdef double[::1] sums = np.zeros(offsets.shape[0] - 1)
    cdef Py_ssize_t episode, row
    cdef Wide weight
    cdef double total
    with nogil:
        for episode in range(sums.shape[0]):
            weight, total = Wide(1, 0), 0
            for row in range(offsets[episode], offsets[episode + 1]):
                multiply(&weight, ratio[row] if row == offsets[episode] else gamma * ratio[row])
                total += narrow(Wide(weight.fraction * payoff[row], weight.exponent))
            sums[episode] = total
    return sums.base


def resampled_moments(const double[:, ::1] terms, const int32_t[:, ::1] picks):
    """For each row of `picks`, the sums of x, w, x*x, x*w and w*w over the picked rows (x, w) of `terms`."""
    cdef double[:, ::1] moments = np.empty((picks.shape[0], 5))
    cdef Py_ssize_t resample, at
    cdef double x, w, sum_x, sum_w, sum_xx, sum_xw, sum_ww
    with nogil:
        for resample in range(picks.shape[0]):
            sum_x = sum_w = sum_xx = sum_xw = sum_ww = 0
            for at in range(picks.shape[1]):
                x, w = terms[picks[resample, at], 0], terms[picks[resample, at], 1]
                sum_x += x
                sum_w += w
                sum_xx += x * x
                sum_xw += x * w
                sum_ww += w * w
            moments[resample, 0], moments[resample, 1] = sum_x, sum_w
            moments[resample, 2], moments[resample, 3], moments[resample, 4] = sum_xx, sum_xw, sum_ww
    return moments.base


cdef inline uint64_t scrambled(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 31)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 29)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 32)


def episode_hashes(log, const int64_t[::1] offsets, const int64_t[::1] states, const int64_t[::1] actions):
    """62 bits for each episode's states, actions and rewards, and for the whole log. Files keep them.

    `states` and `actions` give each index a number that stands for its label.
    """
    cdef const int32_t[::1] state = log.state, action = log.action
    cdef const uint64_t[::1] reward = log.reward.view(np.uint64)
    cdef int64_t[::1] hashes = np.empty(offsets.shape[0] - 1, np.int64)
    cdef uint64_t STRIDE = 0x9E3779B97F4A7C15ULL, own, whole = 0, pair
    cdef Py_ssize_t episode, row
    with nogil:
        for episode in range(hashes.shape[0]):
            own = 0
            for row in range(offsets[episode], offsets[episode + 1]):
                pair = (<uint64_t>states[state[row]] * STRIDE + <uint64_t>actions[action[row]] + 1) * STRIDE
                own = own * STRIDE + scrambled(pair ^ reward[row])
            hashes[episode] = scrambled(own) >> 2
            whole = whole * STRIDE + <uint64_t>hashes[episode]
    return hashes.base, scrambled(whole) >> 2
