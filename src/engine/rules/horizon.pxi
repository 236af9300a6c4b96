# What PSRL and UCBVI share: a plan for each step of an episode, made when the episode first needs it.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from agent cimport PAST_HORIZON, PSRL_RULE, Agent, Rule, Step
from policies cimport count_legal, nth_legal
from portable cimport rarely


cdef inline bint is_within_horizon(Agent* agent, const Step* step) noexcept nogil:
    if rarely(agent.horizon.stage >= agent.horizon.length):
        fail(agent, PAST_HORIZON, step.state)
        return False
    return is_in_range(agent, step)


cdef inline void end_stages(Rule _rule, Agent* agent, int64_t _state) noexcept nogil:
    agent.horizon.stage, agent.horizon.is_planned = 0, False


cdef inline void observe_stage(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    remember(agent, step)
    forget_solution(agent)
    agent.horizon.stage += 1
    if step.terminated:
        agent.posterior.can_end = True
        end_stages(rule, agent, step.next_state)


cdef void make_plan(Agent* agent) noexcept nogil:
    """Backward induction."""
    cdef double* later = agent.horizon.later
    cdef int64_t steps_left, state, rank
    cdef double* q
    cdef double top
    memset(later, 0, agent.n_states * sizeof(double))
    if agent.rule == PSRL_RULE:
        draw_model(agent)
    else:
        find_bonuses(agent)
    for steps_left in range(1, agent.horizon.length + 1):
        q = agent.horizon.plan + (agent.horizon.length - steps_left) * count_cells(agent)
        if agent.rule == PSRL_RULE:
            back_up_drawn(agent, later, q)
        else:
            back_up_with_bonus(agent, later, steps_left, q)
        for state in range(agent.n_states):
            top = -INFINITY if count_legal(agent, state) > 0 else 0.0
            for rank in range(count_legal(agent, state)):
                top = max(top, q[pair_of(agent, state, nth_legal(agent, state, rank))])
            later[state] = top
    agent.horizon.is_planned = True


cdef inline const double* planned_stage(Agent* agent) noexcept nogil:
    """Past the horizon it is the last, and the step will be refused."""
    if rarely(not agent.horizon.is_planned):
        make_plan(agent)
    return agent.horizon.plan + min(agent.horizon.stage, agent.horizon.length - 1) * count_cells(agent)
