# Eligibility traces: TD(lambda), SARSA(lambda), their true online forms, and Watkins's Q(lambda).
# Sutton and Barto, sections 12.2, 12.5, 12.7 and 12.10.
#
# The textbook touches every trace at every step. Here a trace is stored divided by `trace_scale`, the
# product of the decays so far, and `trace_total` sums alpha * error * trace_scale. A cell is then owed its
# stored trace times the growth of that total since its mark, so a step touches one cell (the idea of
# Wiering and Schmidhuber, "Fast online Q(lambda)", 1998).

cdef void fold_traces(Agent* agent) noexcept nogil:
    """Pay each traced cell what it is owed, and start a new scale before the old one costs precision."""
    cdef double scale = agent.progress.trace_scale, total = agent.progress.trace_total, scaled
    cdef int64_t index, cell, kept = 0
    cdef int64_t* traced = agent.traced
    cdef Trace* trace
    for index in range(agent.progress.n_traced):
        cell = traced[index]
        trace = agent.traces + cell
        agent.values[cell] += trace.scaled * (total - trace.mark)
        scaled = trace.scaled * scale
        # What is dropped is below the rounding of the errors that it would multiply.
        trace[0] = Trace(min(scaled, 1e100) if scaled > 1e-15 else 0.0, 0.0)
        traced[kept] = cell
        kept += scaled > 1e-15
    agent.progress.n_traced = kept
    agent.progress.trace_scale = 1.0
    agent.progress.trace_total = 0.0


cdef inline void decay_traces(Agent* agent, double factor) noexcept nogil:
    agent.progress.trace_scale *= factor
    if rarely(not 1e-3 <= agent.progress.trace_scale <= 1e3):
        fold_traces(agent)


cdef inline void clear_traces(Agent* agent) noexcept nogil:
    decay_traces(agent, 0.0)
    agent.progress.trace_decay = 1.0
    agent.progress.last_value = 0.0


cdef inline void learn_with_traces(
    Agent* agent, const Held* step, double next_value, double ratio
) noexcept nogil:
    """Decay the traces, raise the step's own, and move every value by alpha * error * trace."""
    cdef Progress* progress = &agent.progress
    cdef int64_t cell = cell_of(agent, step.state, step.action)
    cdef Trace* trace = agent.traces + cell
    decay_traces(agent, progress.trace_decay)

    cdef double value = value_of(agent, cell, True), correction = 0.0
    cdef double error = td_error(step.reward, agent.settings.gamma, next_value, value)
    cdef double alpha = take_step_size(agent, cell), one = 1.0 / progress.trace_scale, scaled = trace.scaled
    if not accepts(agent, step.state, error * ratio):
        return
    if agent.settings.trace == DUTCH:
        # This form holds alpha inside the trace, which keeps it exact while alpha changes.
        scaled += alpha * (one - scaled)
        correction = alpha * (value - progress.last_value)
        error += value - progress.last_value
        progress.last_value = next_value
    elif agent.trace_rates != NULL:
        # Each cell has its own alpha, so that too is held inside the trace.
        scaled = scaled / agent.trace_rates[cell] + one if agent.settings.trace == ACCUMULATING else one
        agent.trace_rates[cell] = max(alpha, 1e-100)
        scaled *= alpha
    else:
        scaled = scaled + one if agent.settings.trace == ACCUMULATING else one
        error *= alpha

    # A cell is listed exactly while its trace is positive. The list has a spare place for this write.
    agent.traced[progress.n_traced] = cell
    progress.n_traced += trace.scaled == 0.0
    agent.values[cell] = value - correction
    trace[0] = Trace(scaled if scaled > 1e-100 else 1e-100, progress.trace_total)
    if rarely(ratio != 1.0):
        decay_traces(agent, ratio)
    progress.trace_total += error * progress.trace_scale
    progress.trace_decay = agent.settings.gamma * agent.settings.lam


cdef inline void observe_td_lambda(Agent* agent, const Step* step) noexcept nogil:
    cdef Held held = Held(step.state, step.action, step.reward, 0.0, 0)
    cdef double next_value = 0.0 if step.terminated else value_of(agent, step.next_state, True)
    learn_with_traces(agent, &held, next_value, importance_ratio(agent, step))
    if step.terminated:
        clear_traces(agent)


cdef void end_traces(Agent* agent, double last_value) noexcept nogil:
    if agent.progress.held.state != NO_STATE:
        learn_with_traces(agent, &agent.progress.held, last_value, 1.0)
        agent.progress.held.state = NO_STATE
    clear_traces(agent)


cdef inline void observe_action_traces(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """SARSA(lambda) and Q(lambda): this step's action completes the update of the step before."""
    cdef double value, next_value, kept
    if agent.progress.held.state != NO_STATE:
        value = value_of(agent, pair_of(agent, step.state, step.action), True)
        if rule == Q_LAMBDA:
            next_value = scan_traced(agent, step.state).top
            kept = nearly_top(value, next_value)
        else:
            kept = importance_ratio(agent, step)
            next_value = kept * value
        learn_with_traces(agent, &agent.progress.held, next_value, 1.0)
        agent.progress.trace_decay *= kept
    agent.progress.held = Held(step.state, step.action, step.reward, 0.0, 0)
    if step.terminated:
        end_traces(agent, 0.0)


cdef void truncate_traces(Agent* agent, int64_t state) noexcept nogil:
    cdef bint is_greedy = agent.settings.rule == Q_LAMBDA
    end_traces(agent, state_estimate(agent, state) if is_greedy else policy_value(agent, state))


cdef void list_traced(Agent* agent) noexcept nogil:
    cdef int64_t cell
    agent.progress.n_traced = 0
    for cell in range(count_cells(agent)):
        agent.traced[agent.progress.n_traced] = cell
        agent.progress.n_traced += agent.traces[cell].scaled != 0.0
