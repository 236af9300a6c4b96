# The gradient bandit. Sutton and Barto, section 2.8. The table holds the softmax preferences.

from libc.stdint cimport int64_t, uint64_t

from agent cimport TABLE, Agent, Rule, Step
from policies cimport count_legal, nth_legal
from scalar cimport unit


cdef void find_chances(Agent* agent, int64_t state) noexcept nogil:
    """They are kept, since both choosing and learning need them."""
    cdef double* chances = agent.preferences.chances + pair_of(agent, state, 0)
    cdef double share = 1.0 / weigh(agent, state)
    cdef int64_t rank
    for rank in range(count_legal(agent, state)):
        chances[rank] = share * agent.action_weights[rank]


cdef void find_all_chances(Agent* agent) noexcept nogil:
    cdef int64_t state
    for state in range(agent.n_states):
        find_chances(agent, state)


cdef inline int64_t action_by_chances(Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    return action_at(agent, state, agent.preferences.chances + pair_of(agent, state, 0), unit(bits))


cdef inline void observe_gradient_bandit(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    """As in the book's figures, the baseline includes this reward."""
    cdef int64_t rank, action, state = step.state
    cdef const double* chances = agent.preferences.chances + pair_of(agent, state, 0)
    cdef double* mean = agent.preferences.means + state
    if not accepts(agent, state, step.reward):
        return
    agent.preferences.pulls[state] += 1.0
    mean[0] += (step.reward - mean[0]) / agent.preferences.pulls[state]
    agent.td_error = step.reward - mean[0] if agent.preferences.baseline else step.reward
    cdef double change = take_step_size(agent, pair_of(agent, state, 0)) * agent.td_error
    change *= ratio_to_logger(agent, step)
    for rank in range(count_legal(agent, state)):
        action = nth_legal(agent, state, rank)
        store(
            agent, state, action,
            action_value(TABLE, agent, state, action) + change * ((action == step.action) - chances[rank]),
        )
    find_chances(agent, state)
