# What every driver does with a step.

from libc.stdint cimport int64_t, uint64_t

from agent cimport ANY_RULE, NO_FAULT, NO_STATE, Agent, Rule, Step, reads_probability, uses_linear
from portable cimport rarely
from schedule cimport BY_EPISODE, BY_STEP
from schedule_state cimport advance
from streams cimport seed_stream


cdef inline bint observe(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """Learn from one step. Returns false, having changed nothing, if the rule cannot take it."""
    cdef Step rated
    if rule == ANY_RULE:
        return observe_by_own_rule(agent, step)
    if not reserve_by(rule, agent, step):
        return False
    if uses_linear(rule):
        note_step(agent, step)
    if reads_probability(rule):
        rated = step[0]
        if agent.needs_probability and step.behavior == 0.0:
            rated.behavior = acting_probability(rule, agent, step.state, step.action)
        step = &rated
    if rarely(agent.ticks_each_step):
        count_choice(agent, step.state, step.action)
    observe_by(rule, agent, step)
    if rarely(agent.alpha_schedule.clock == BY_STEP):
        advance(&agent.alpha_schedule, &agent.alpha)
    return True


cdef bint observe_by_own_rule(Agent* agent, const Step* step) noexcept nogil:
    return observe(agent.rule, agent, step)


cdef void truncate_episode(Agent* agent, int64_t state) noexcept nogil:
    """Finish what a rule has left undone, bootstrapping from the state where the episode stopped."""
    truncate_by(agent.rule, agent, state)
    agent.pending.state = NO_STATE


cdef inline void close_episode(Agent* agent, int64_t state, bint terminated) noexcept nogil:
    if not terminated:
        truncate_episode(agent, state)
    agent.state = NO_STATE
    agent.episodes += 1
    if agent.alpha_schedule.clock == BY_EPISODE:
        advance(&agent.alpha_schedule, &agent.alpha)
    if agent.explore_schedule.clock == BY_EPISODE:
        advance(&agent.explore_schedule, &agent.explore)


cdef void cut_open_episode(Agent* agent) noexcept nogil:
    if agent.state != NO_STATE:
        close_episode(agent, agent.state, False)


cdef inline void learn_row(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """Learn from a step that the caller took, which need not follow from the one before."""
    if step.state != agent.state and agent.state != NO_STATE:
        cut_open_episode(agent)
    if not observe(rule, agent, step):
        return
    agent.steps += 1
    agent.state = step.next_state
    if step.terminated or step.truncated:
        close_episode(agent, step.next_state, step.terminated)


cdef void seed_streams(Agent* agent, uint64_t seed) noexcept nogil:
    seed_stream(&agent.acting, &seed)
    seed_stream(&agent.world, &seed)
    seed_stream(&agent.planning, &seed)


cdef void restart(Agent* agent, uint64_t seed) noexcept nogil:
    """Give an agent the counters of one that has seen nothing."""
    reset_counters(agent)
    seed_streams(agent, seed)
    agent.alpha.value = agent.alpha_schedule.start
    agent.explore.value = agent.explore_schedule.start
    agent.fault = NO_FAULT
