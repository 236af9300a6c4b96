# Value iteration with upper confidence bounds. Azar, Osband and Munos, 2017.
#
# Rewards are mapped onto 0 to 1. A pair's bonus is a part that is fixed, and a part for each step left.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from agent cimport BOUND_SIMPLE, Agent, Outcome
from scalar cimport log_of_positive


cdef inline double in_unit_range(const Agent* agent, double reward) noexcept nogil:
    cdef double least = min(agent.rewards.least, 0.0)  # nothing is paid after an ending
    return (reward - least) / (max(agent.rewards.most, 0.0) - least)


cdef void find_bonuses(Agent* agent) noexcept nogil:
    """The first part takes in the mean reward, and the second what is paid after an ending."""
    cdef int64_t pair, index, n_pairs = count_cells(agent)
    cdef double* fixed = agent.ucbvi.bonuses
    cdef double* per_step = fixed + n_pairs
    cdef double visits, share, width = 1.0, scale = agent.ucbvi.scale
    cdef const Outcome* outcome
    if agent.ucbvi.bound != BOUND_SIMPLE:
        width = 5.0 * n_pairs * max(agent.model.steps, 1.0) / max(agent.ucbvi.delta, 1e-200)
        width = 7.0 * agent.horizon.length * log_of_positive(width)
    for pair in range(n_pairs):
        visits = agent.model.pairs[pair].count
        fixed[pair] = scale * width / sqrt(visits) if visits > 0.0 else INFINITY
        per_step[pair] = scale / visits if visits > 0.0 and agent.ucbvi.bound == BOUND_SIMPLE else 0.0
    for index in range(agent.model.n_outcomes):
        outcome = agent.model.outcomes + index
        pair = pair_of(agent, outcome.state, outcome.action)
        share = outcome.count / agent.model.pairs[pair].count
        fixed[pair] += share * in_unit_range(agent, outcome.reward)
        if outcome.terminated:
            fixed[pair] -= share * in_unit_range(agent, 0.0)
            per_step[pair] += share * in_unit_range(agent, 0.0)


cdef inline void back_up_with_bonus(
    const Agent* agent, const double* later, int64_t steps_left, double* q
) noexcept nogil:
    cdef int64_t pair, index, n_pairs = count_cells(agent)
    cdef const double* bonuses = agent.ucbvi.bonuses
    cdef const Outcome* outcome
    cdef double total, most = steps_left if agent.ucbvi.bound == BOUND_SIMPLE else agent.horizon.length
    for pair in range(n_pairs):
        total, index = 0.0, agent.model.pairs[pair].first
        while index >= 0:
            outcome = agent.model.outcomes + index
            total += 0.0 if outcome.terminated else outcome.count * later[outcome.next_state]
            index = outcome.same_pair
        total /= max(agent.model.pairs[pair].count, 1.0)
        q[pair] = min(bonuses[pair] + steps_left * bonuses[n_pairs + pair] + total, most)
