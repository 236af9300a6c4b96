# One-step rules. Each moves a value toward reward + gamma * next value; they differ in the next value.
#
#   TD(0)            V(s')                      Sutton and Barto, section 6.1
#   SARSA            Q(s', a')                  6.4
#   Q-learning       max_a Q(s', a)             6.5
#   Expected SARSA   sum_a pi(a|s') Q(s', a)    6.6
#   Double Q         Q2(s', argmax_a Q1(s', a)) 6.7
#
# The differential rules (10.3) are SARSA and Q-learning with gamma = 1 and the average reward taken off.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from agent cimport (
    NO_STATE, WEIGHTS, Agent, PendingUpdate, Rule, Step, has_state_values, needs_next_action, storage_of,
    uses_average, uses_double_q,
)
from policies cimport count_legal, nth_legal
from portable cimport rarely
from scalar cimport mean_of_halves, nudged, td_error
from streams cimport draw


cdef inline double next_state_value(
    Rule rule, Agent* agent, const PendingUpdate* _pending, int64_t state
) noexcept nogil:
    return state_value(storage_of(rule), agent, state)


cdef inline double greedy_value(
    Rule rule, Agent* agent, const PendingUpdate* _pending, int64_t state
) noexcept nogil:
    return top_of(storage_of(rule), agent, state)


cdef inline double mean_value(
    Rule rule, Agent* agent, const PendingUpdate* _pending, int64_t state
) noexcept nogil:
    """Also SARSA's, when no next action will come."""
    return expected_action_value(storage_of(rule), agent, state)


cdef inline int64_t half_start(const Agent* agent, int64_t half) noexcept nogil:
    return half * pair_of(agent, agent.capacity, 0)


cdef inline double double_q_value(
    Rule _rule, Agent* agent, const PendingUpdate* pending, int64_t state
) noexcept nogil:
    cdef const double* rows = agent.double_q.halves + pair_of(agent, state, 0)
    cdef const double* own = rows + half_start(agent, pending.half)
    cdef int64_t rank, action, best = 0, n = count_legal(agent, state)
    cdef double top = -INFINITY
    for rank in range(n):
        action = nth_legal(agent, state, rank)
        best = action if own[action] > top else best
        top = max(top, own[action])
    return rows[half_start(agent, 1 - pending.half) + best] if n > 0 else dead_end_value(agent, state)


cdef inline PendingUpdate begin_update(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    cdef PendingUpdate pending = PendingUpdate(step.state, step.action, step.reward, 0.0, 0)
    cdef int64_t cell = step.state if has_state_values(rule) else pair_of(agent, step.state, step.action)
    if storage_of(rule) == WEIGHTS:
        cell = counted_cell(WEIGHTS, agent, step.state, step.action)
    if uses_double_q(rule):
        pending.half = draw(&agent.planning) >> 63
        cell += half_start(agent, pending.half)
    pending.step_size = take_step_size(agent, cell)
    if has_state_values(rule) and rarely(agent.uses_ratios):
        pending.step_size *= importance_ratio(agent, step)
    return pending


cdef inline void apply_update(
    Rule rule, Agent* agent, const PendingUpdate* pending, double next_value
) noexcept nogil:
    cdef int64_t state = pending.state, action = pending.action
    cdef double reward = pending.reward - agent.average.reward if uses_average(rule) else pending.reward
    cdef double* halves = NULL
    cdef double value
    if uses_double_q(rule):
        halves = agent.double_q.halves + pair_of(agent, state, action)
        value = halves[half_start(agent, pending.half)]
    elif has_state_values(rule):
        value = state_value(storage_of(rule), agent, state)
    else:
        value = action_value(storage_of(rule), agent, state, action)

    cdef double error = td_error(reward, agent.gamma, next_value, value)
    cdef double new = nudged(value, pending.step_size, error)
    if uses_average(rule) and accepts(agent, state, error):
        agent.average.reward = nudged(agent.average.reward, agent.average.beta, error)
    if uses_double_q(rule):
        if accepts(agent, state, new):
            halves[half_start(agent, pending.half)] = new
        store(agent, state, action, mean_of_halves(halves[0], halves[half_start(agent, 1)]))
    elif has_state_values(rule) and storage_of(rule) != WEIGHTS:
        store_state_value(agent, state, new)
    else:
        adjust(storage_of(rule), agent, state, action, value, pending.step_size, error)
    agent.td_error = error


cdef inline void finish_step(
    Rule rule, Agent* agent, const PendingUpdate* pending, int64_t next_state, bint terminated
) noexcept nogil:
    """Apply the update now, or keep it until the next action is known."""
    if rarely(terminated):
        apply_update(rule, agent, pending, 0.0)
        agent.pending.state = NO_STATE
    elif needs_next_action(rule):
        agent.pending = pending[0]
    else:
        apply_update(rule, agent, pending, next_value_by(rule, agent, pending, next_state))


cdef inline void observe_one_step(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    cdef PendingUpdate pending = agent.pending
    if needs_next_action(rule) and pending.state != NO_STATE:
        if rarely(agent.uses_ratios):
            pending.step_size *= importance_ratio(agent, step)
        apply_update(rule, agent, &pending, action_value(storage_of(rule), agent, step.state, step.action))
    pending = begin_update(rule, agent, step)
    finish_step(rule, agent, &pending, step.next_state, step.terminated)


cdef void truncate_one_step(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    if agent.pending.state != NO_STATE:
        apply_update(rule, agent, &agent.pending, next_value_by(rule, agent, &agent.pending, state))
