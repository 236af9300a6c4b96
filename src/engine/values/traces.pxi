# A table with eligibility traces, in which a step touches one cell.
#
# The textbook touches every trace at every step. Here a trace is stored divided by `scale`, the product of
# the decays so far, and `total` sums alpha * error * scale. A cell is then owed its stored trace times the
# growth of that total since its mark (the idea of Wiering and Schmidhuber, "Fast online Q(lambda)", 1998).

from libc.stdint cimport int64_t, uint64_t

from agent cimport WEIGHTS, Agent, Storage, Trace
from portable cimport bits_of, rarely


cdef inline double owed_to(const Agent* agent, int64_t cell) noexcept nogil:
    return agent.traces.cells[cell].scaled * (agent.traces.total - agent.traces.cells[cell].mark)


cdef inline bint has_any_trace(const Agent* agent, int64_t state) noexcept nogil:
    cdef const Trace* traces = agent.traces.cells + pair_of(agent, state, 0)
    cdef uint64_t bits = 0
    cdef int64_t action
    for action in range(agent.n_actions):
        bits |= bits_of(traces[action].scaled)
    return bits != 0


cdef void fold_traces(Agent* agent) noexcept nogil:
    """Pay each traced cell what it is owed, and start a new scale before the old one costs precision."""
    if agent.storage == WEIGHTS:
        fold_linear_traces(agent)
    else:
        fold_table_traces(agent)
    agent.traces.scale = 1.0
    agent.traces.total = 0.0


cdef inline void fold_table_traces(Agent* agent) noexcept nogil:
    cdef double scale = agent.traces.scale, total = agent.traces.total, scaled
    cdef int64_t index, cell, kept = 0
    cdef int64_t* listed = agent.traces.listed
    cdef Trace* trace
    for index in range(agent.traces.n_listed):
        cell = listed[index]
        trace = agent.traces.cells + cell
        agent.values[cell] += trace.scaled * (total - trace.mark)
        scaled = trace.scaled * scale
        # What is dropped is below the rounding of the errors that it would multiply.
        trace[0] = Trace(min(scaled, 1e100) if scaled > 1e-15 else 0.0, 0.0)
        listed[kept] = cell
        kept += scaled > 1e-15
    agent.traces.n_listed = kept


cdef inline void decay_traces(Storage storage, Agent* agent, double factor) noexcept nogil:
    cdef double least = agent.linear.map.least_scale if storage == WEIGHTS else 1e-3
    agent.traces.scale *= factor
    if rarely(not least <= agent.traces.scale <= 1e3):
        fold_traces(agent)


cdef inline double trace_of(Storage storage, Agent* agent, int64_t state, int64_t action) noexcept nogil:
    if storage == WEIGHTS:
        return linear_trace(agent, state, column_of(agent, action))
    return agent.traces.cells[cell_of(agent, state, action)].scaled


cdef inline void raise_trace(
    Storage storage, Agent* agent, int64_t state, int64_t action, double amount, bint replaces, double value,
    double correction,
) noexcept nogil:
    """Add `amount` to a trace, or put it in the trace's place, and take `correction` off its `value`."""
    if storage == WEIGHTS:
        raise_linear_traces(agent, state, column_of(agent, action), amount, replaces, -correction)
        return
    cdef int64_t cell = cell_of(agent, state, action)
    cdef Trace* trace = agent.traces.cells + cell
    cdef double scaled = amount if replaces else trace.scaled + amount
    # A cell is listed exactly while its trace is positive. The list has a spare place for this write.
    agent.traces.listed[agent.traces.n_listed] = cell
    agent.traces.n_listed += trace.scaled == 0.0
    agent.values[cell] = value - correction
    trace[0] = Trace(scaled if scaled > 1e-100 else 1e-100, agent.traces.total)


cdef inline void add_to_traced(Storage storage, Agent* agent, double amount) noexcept nogil:
    """Move every value by `amount` times its trace. It must follow `raise_trace`."""
    amount *= agent.traces.scale
    if storage == WEIGHTS and rarely(agent.linear.map.is_dense):
        add_dense(agent, agent.values, agent.traces.of_weights, amount, count_weights(agent))
    else:
        agent.traces.total += amount


cdef void list_traced(Agent* agent) noexcept nogil:
    cdef int64_t cell
    if agent.storage == WEIGHTS:
        list_linear_traces(agent)
        return
    agent.traces.n_listed = 0
    for cell in range(count_cells(agent)):
        agent.traces.listed[agent.traces.n_listed] = cell
        agent.traces.n_listed += agent.traces.cells[cell].scaled != 0.0
