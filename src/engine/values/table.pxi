# Where values live. Rules and explorers read and write them only through these functions.
#
# `storage` is a constant wherever speed matters:
#   TABLE         one number to a cell. A control agent also keeps a greedy summary of each state.
#   TRACED_TABLE  a cell may be owed part of a trace update; see traces.pxi.
#   OPEN_TABLE    a user's rule may write anywhere, so nothing is summarised.
#   WEIGHTS       a value is weights @ features; see linear.pxi.
#
# A cell is a pair where there are action values, and otherwise a state.

from libc.stdint cimport int32_t, int64_t

from agent cimport DIVERGED, NO_FAULT, TRACED_TABLE, WEIGHTS, Agent, Fault, Storage, is_sane
from policies cimport nth_legal
from portable cimport rarely, usually
from scalar cimport nudged
from schedule_state cimport advance


cdef inline void fail(Agent* agent, Fault fault, int64_t detail) noexcept nogil:
    if agent.fault == NO_FAULT:
        agent.fault = fault
        agent.fault_detail = detail


cdef inline int64_t pair_of(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    return state * agent.n_actions + action


cdef inline int64_t cell_of(const Agent* agent, int64_t state, int64_t action) noexcept nogil:
    return pair_of(agent, state, action) if agent.has_action_values else state


cdef inline int64_t count_cells(const Agent* agent) noexcept nogil:
    return cell_of(agent, agent.n_states, 0)


cdef inline double cell_value(Storage storage, const Agent* agent, int64_t cell) noexcept nogil:
    if storage == TRACED_TABLE:
        return agent.values[cell] + owed_to(agent, cell)
    return agent.values[cell]


cdef inline int64_t column_of(const Agent* agent, int64_t action) noexcept nogil:
    return action if agent.has_action_values else 0


cdef inline double state_value(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    return linear_value(agent, state, 0) if storage == WEIGHTS else cell_value(storage, agent, state)


cdef inline double action_value(Storage storage, Agent* agent, int64_t state, int64_t action) noexcept nogil:
    if storage == WEIGHTS:
        return linear_value(agent, state, action)
    return cell_value(storage, agent, pair_of(agent, state, action))


cdef inline double value_of(Storage storage, Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """The state's value or the pair's, whichever the agent learns."""
    if storage == WEIGHTS:
        return linear_value(agent, state, column_of(agent, action))
    return cell_value(storage, agent, cell_of(agent, state, action))


cdef inline double legal_value(Storage storage, Agent* agent, int64_t state, int64_t rank) noexcept nogil:
    if storage == WEIGHTS:
        return linear_row(agent, state)[nth_legal(agent, state, rank)]
    return action_value(storage, agent, state, nth_legal(agent, state, rank))


cdef inline double dead_end_value(const Agent* agent, int64_t state) noexcept nogil:
    return 0.0 if agent.dead_end_values == NULL else agent.dead_end_values[state]


cdef inline bint accepts(Agent* agent, int64_t state, double value) noexcept nogil:
    """Refuse a value that has diverged, so that the table stays finite."""
    if rarely(not is_sane(value)):
        fail(agent, DIVERGED, state)
        return False
    return True


cdef inline void store_state_value(Agent* agent, int64_t state, double value) noexcept nogil:
    if accepts(agent, state, value):
        agent.values[state] = value


cdef inline void store(Agent* agent, int64_t state, int64_t action, double value) noexcept nogil:
    if usually(agent.greedy != NULL):
        store_and_summarise(agent, state, action, value)
    elif accepts(agent, state, value):
        agent.values[cell_of(agent, state, action)] = value


cdef inline double take_step_size(Agent* agent, int64_t cell) noexcept nogil:
    """The step size for one update of a cell; taking it counts as a visit."""
    if usually(agent.alpha_by_cell == NULL):
        return agent.alpha.value
    cdef double step_size = agent.alpha_by_cell[cell].value
    advance(&agent.alpha_schedule, &agent.alpha_by_cell[cell])
    return step_size


cdef inline int64_t counted_cell(Storage storage, Agent* agent, int64_t state, int64_t action) noexcept nogil:
    """Where a step size that counts visits keeps its count."""
    if storage != WEIGHTS:
        return cell_of(agent, state, action)
    return 0 if agent.alpha_by_cell == NULL else only_weight(agent, state, column_of(agent, action))


cdef inline void adjust(
    Storage storage, Agent* agent, int64_t state, int64_t action, double value, double step_size, double error
) noexcept nogil:
    """Move a value by step_size * error."""
    if storage != WEIGHTS:
        store(agent, state, action, nudged(value, step_size, error))
    elif is_bounded(agent, state, value, step_size * error):
        move_weights(agent, state, column_of(agent, action), step_size * error)


cdef inline void move_toward(
    Storage storage, Agent* agent, int64_t state, int64_t action, double target, double ratio
) noexcept nogil:
    cdef double value = value_of(storage, agent, state, action), error = target - value
    cdef double step_size = take_step_size(agent, counted_cell(storage, agent, state, action))
    agent.td_error = error
    adjust(storage, agent, state, action, value, step_size * ratio, error)


cdef void list_choices(Agent* agent, int64_t state) noexcept nogil:
    cdef int64_t action, first = pair_of(agent, state, 0)
    cdef int32_t n = 0
    for action in range(agent.n_actions):
        agent.choices[first + n] = <int32_t>action
        n += agent.legal[first + action] != 0
    agent.n_legal[state] = n
