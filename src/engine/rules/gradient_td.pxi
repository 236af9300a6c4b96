# Two ways to keep off-policy TD stable with features. Sutton and Barto, sections 11.7, 11.8 and 12.11.

from libc.stdint cimport int64_t

from agent cimport WEIGHTS, Agent, PendingUpdate, Rule, Step
from scalar cimport td_error


cdef inline void observe_tdc(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    """TD(0) with a gradient correction. The second column of weights learns the expected TD error."""
    cdef double next_value = 0.0 if step.terminated else linear_value(agent, step.next_state, 0)
    cdef const double* row = linear_row(agent, step.state)
    cdef double value = row[0], expected = row[1], ratio = importance_ratio(agent, step)
    cdef double error = td_error(step.reward, agent.gamma, next_value, value)
    cdef double alpha = ratio * agent.alpha.value
    if is_bounded(agent, step.state, value, ratio * (error - expected)):
        agent.td_error = error
        move_weights(agent, step.state, 0, alpha * error)
        if not step.terminated:
            move_weights(agent, step.next_state, 0, -alpha * agent.gamma * expected)
        move_weights(agent, step.state, 1, ratio * agent.correction.beta * (error - expected))


cdef inline void observe_emphatic_td(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """TD(lambda) in which a state counts by how often the target policy would have led to it."""
    cdef PendingUpdate update = PendingUpdate(step.state, step.action, step.reward, 0.0, 0)
    cdef double next_value = 0.0 if step.terminated else linear_value(agent, step.next_state, 0)
    cdef double ratio = importance_ratio(agent, step), followon = 1.0 + agent.emphasis.followon
    cdef double emphasis = 1.0 + (1.0 - agent.traces.lam) * (followon - 1.0)
    learn_with_traces(WEIGHTS, agent, &update, next_value, ratio, emphasis)
    agent.emphasis.followon = ratio * agent.gamma * followon
    if step.terminated:
        end_emphatic_td(rule, agent, step.next_state)


cdef inline void end_emphatic_td(Rule _rule, Agent* agent, int64_t _state) noexcept nogil:
    agent.emphasis.followon = 0.0
    clear_traces(agent)
