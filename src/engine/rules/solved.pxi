# A table that is the exact solution of the agent's model. Acting never reads it, so it is found on demand.

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from agent cimport NO_FAULT, RULE_FAILED, Agent, uses_solved
from portable cimport rarely


cdef void forget_solution(Agent* agent) noexcept nogil:
    agent.solved.is_current = False


cdef void forget_solution_at(Agent* agent, int64_t _state) noexcept nogil:
    forget_solution(agent)


cdef void call_solver(Agent* agent) noexcept with gil:
    cdef Core core = <Core>agent.owner
    cdef int64_t n_bytes = 8 * count_cells(agent)
    try:
        q = core.spec.solver(
            core.arrays, agent.model.n_outcomes, agent.n_states, agent.gamma, agent.horizon.length
        )
        memcpy(agent.values, address_of(q, n_bytes), n_bytes)
        rescan_all(agent)
        agent.solved.is_current = True
    except BaseException as raised:
        core.error = raised
        fail(agent, RULE_FAILED, 0)


cdef inline void solve_model(Agent* agent) noexcept nogil:
    """Call this before reading what any agent has learned."""
    if rarely(uses_solved(agent.rule)) and not agent.solved.is_current and agent.fault == NO_FAULT:
        call_solver(agent)
