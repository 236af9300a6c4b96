# TD(lambda), SARSA(lambda), their true online forms, and Watkins's Q(lambda).
# Sutton and Barto, sections 12.2, 12.5, 12.7 and 12.10. values/traces.pxi keeps the traces.

from libc.stdint cimport int64_t

from agent cimport (
    NO_STATE, TRACE_ACCUMULATING, TRACE_DUTCH, TRACE_REPLACING, WEIGHTS, Agent, PendingUpdate, Rule, Step,
    Storage, cuts_traces, storage_of, traces_family,
)
from portable cimport rarely
from scalar cimport td_error


cdef inline void clear_traces(Agent* agent) noexcept nogil:
    decay_traces(agent.storage, agent, 0.0)
    agent.traces.decay = 1.0
    agent.traces.last_value = 0.0


cdef inline void learn_with_traces(
    Storage storage, Agent* agent, const PendingUpdate* step, double next_value, double ratio, double emphasis
) noexcept nogil:
    """Decay the traces, raise the step's own, and move every value by alpha * error * trace."""
    cdef traces_family* traces = &agent.traces
    cdef int64_t state = step.state, action = step.action, cell = counted_cell(storage, agent, state, action)
    decay_traces(storage, agent, traces.decay)

    cdef double value = value_of(storage, agent, state, action), correction = 0.0
    cdef double error = td_error(step.reward, agent.gamma, next_value, value)
    cdef double alpha = take_step_size(agent, cell), amount = emphasis / traces.scale
    cdef bint replaces = traces.kind == TRACE_REPLACING
    if storage == WEIGHTS:
        alpha *= agent.linear.map.step_share
        if not is_bounded(agent, state, value, error * ratio * emphasis):
            return
    elif not accepts(agent, state, error * ratio):
        return
    agent.td_error = error
    if traces.kind == TRACE_DUTCH:
        # This form holds alpha inside the trace, which keeps it exact while alpha changes.
        amount = alpha * (amount - trace_of(storage, agent, state, action))
        correction = alpha * (value - traces.last_value)
        error += value - traces.last_value
        traces.last_value = next_value
    elif traces.rates != NULL:
        # Each cell has its own alpha, so that too is held inside the trace.
        if traces.kind == TRACE_ACCUMULATING:
            amount = trace_of(storage, agent, state, action) / traces.rates[cell] + amount
        traces.rates[cell] = max(alpha, 1e-100)
        amount, replaces = amount * alpha, True
    else:
        error *= alpha

    raise_trace(storage, agent, state, action, amount, replaces, value, correction)
    if rarely(ratio != 1.0):
        decay_traces(storage, agent, ratio)
    add_to_traced(storage, agent, error)
    traces.decay = agent.gamma * traces.lam


cdef inline void observe_td_lambda(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    cdef PendingUpdate update = PendingUpdate(step.state, step.action, step.reward, 0.0, 0)
    cdef double next_value = 0.0 if step.terminated else state_value(storage_of(rule), agent, step.next_state)
    learn_with_traces(storage_of(rule), agent, &update, next_value, importance_ratio(agent, step), 1.0)
    if step.terminated:
        clear_traces(agent)


cdef void end_traces(Agent* agent, double last_value) noexcept nogil:
    if agent.pending.state != NO_STATE:
        learn_with_traces(agent.storage, agent, &agent.pending, last_value, 1.0, 1.0)
        agent.pending.state = NO_STATE
    clear_traces(agent)


cdef inline void observe_action_traces(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """SARSA(lambda) and Q(lambda): this step's action completes the update of the step before."""
    cdef double value, next_value, kept
    if agent.pending.state != NO_STATE:
        value = action_value(storage_of(rule), agent, step.state, step.action)
        if cuts_traces(rule):
            next_value = top_of(storage_of(rule), agent, step.state)
            kept = nearly_top(value, next_value)
        else:
            kept = importance_ratio(agent, step)
            next_value = kept * value
        learn_with_traces(storage_of(rule), agent, &agent.pending, next_value, 1.0, 1.0)
        agent.traces.decay *= kept
    agent.pending = PendingUpdate(step.state, step.action, step.reward, 0.0, 0)
    if step.terminated:
        end_traces(agent, 0.0)


cdef void truncate_traces(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    end_traces(agent, state_estimate(agent, state) if cuts_traces(rule) else policy_value(agent, state))
