# The policy that an agent follows, whichever explorer gives it: its actions, probabilities and expectations.

from libc.stdint cimport int64_t, uint64_t

from agent cimport ANY_RULE, FIXED_EXPLORER, Agent, Explorer, Rule, Storage, has_state_values, storage_of
from policies cimport count_legal, nth_legal
from portable cimport rarely, usually
from scalar cimport unit
from schedule cimport BY_STEP
from schedule_state cimport advance


cdef inline double exploration_at(const Agent* agent, int64_t state) noexcept nogil:
    """Epsilon, the temperature or UCB's c."""
    if usually(agent.explore_by_state == NULL):
        return agent.explore.value
    return agent.explore_by_state[state].value


cdef inline int64_t choose(Rule rule, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    """One draw settles the action, whatever the policy, so that lanes stay in step with single runs."""
    if rule == ANY_RULE:
        return choose_by_own_rule(agent, state, bits)
    cdef int64_t action = forced_action_by(rule, agent, state, bits)
    if action >= 0:
        return action
    cdef Explorer explorer = FIXED_EXPLORER if has_state_values(rule) else agent.explorer
    return choose_by(explorer, storage_of(rule), agent, state, bits)


cdef inline int64_t choose_by_own_rule(Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    cdef int64_t action = forced_action_by(agent.rule, agent, state, bits)
    return action if action >= 0 else choose_by(agent.explorer, agent.storage, agent, state, bits)


cdef inline double acting_probability(Rule rule, Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """The probability that `choose` gives this legal action."""
    cdef double forced = forced_probability_by(rule, agent, state, action)
    return forced if forced >= 0.0 else probability_by(agent.explorer, storage_of(rule), agent, state, action)


cdef inline double expected_action_value(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    if rarely(count_legal(agent, state) == 0):
        return dead_end_value(agent, state)
    return expectation_by(agent.explorer, storage, agent, state)


cdef double policy_value(Agent* agent, int64_t state) noexcept nogil:
    """A state's value under the current policy: what stands in for the rest of a truncated episode."""
    if agent.has_action_values:
        return expected_action_value(agent.storage, agent, state)
    return state_value(agent.storage, agent, state)


cdef inline void count_choice(Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """Advance what exploration counts at each step."""
    if agent.explore_schedule.clock == BY_STEP:
        advance(&agent.explore_schedule, &agent.explore)
    elif agent.explore_by_state != NULL:
        advance(&agent.explore_schedule, &agent.explore_by_state[state])
    count_by(agent.explorer, agent, state, action)


# What follows from an explorer's weights, for those that have no quicker way.

cdef double weigh(Agent* agent, int64_t state) noexcept nogil:
    """Fill `action_weights` for the policy being valued, and return their sum."""
    cdef int64_t rank
    cdef double total = 0.0
    weigh_by(agent.explorer, agent.storage, agent, state)
    for rank in range(count_legal(agent, state)):
        total += agent.action_weights[rank]
    return total


cdef inline int64_t action_at(
    const Agent* agent, int64_t state, const double* weights, double position
) noexcept nogil:
    """The one at that position, if the weights are laid end to end."""
    cdef int64_t rank, chosen = 0
    cdef double passed = 0.0
    for rank in range(count_legal(agent, state) - 1):
        passed += weights[rank]
        chosen += passed <= position
    return nth_legal(agent, state, chosen)


cdef int64_t action_by_weight(Storage _storage, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    return action_at(agent, state, agent.action_weights, unit(bits) * weigh(agent, state))


cdef double probability_by_weight(
    Storage _storage, Agent* agent, int64_t state, int64_t action
) noexcept nogil:
    cdef double total = weigh(agent, state)
    cdef int64_t rank = 0
    while rank < action and nth_legal(agent, state, rank) != action:
        rank += 1
    return agent.action_weights[rank] / total


cdef inline double expectation_by_weight(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    cdef double total = 0.0, weight = weigh(agent, state)
    cdef int64_t rank
    for rank in range(count_legal(agent, state)):
        total += agent.action_weights[rank] * legal_value(storage, agent, state, rank)
    return total / weight if weight > 0.0 else dead_end_value(agent, state)
