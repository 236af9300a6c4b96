# REINFORCE and actor-critic. Sutton and Barto, sections 13.3 to 13.5.
#
# The columns of the weights are the actions' softmax preferences, and then the critic's state value.
# The gradient of ln pi(a) in the preference of b is 1 - pi(b) if b is a, and otherwise -pi(b).

from libc.math cimport sqrt
from libc.stdint cimport int64_t

from agent cimport WEIGHTS, Agent, EpisodeStep, Rule, Step, actor_family
from policies cimport count_legal, nth_legal
from scalar cimport td_error


cdef inline double critic_value(Agent* agent, int64_t state) noexcept nogil:
    return linear_value(agent, state, agent.n_actions)


cdef inline double log_gradient(
    const Agent* agent, int64_t state, int64_t action, int64_t rank, double total
) noexcept nogil:
    """`weigh` has just returned `total`."""
    return (nth_legal(agent, state, rank) == action) - agent.action_weights[rank] / total


cdef inline double ratio_to_logger(Agent* agent, const Step* step) noexcept nogil:
    """Exactly 1 for the agent's own steps."""
    if step.behavior == 0.0:
        return 1.0
    return probability_by_weight(WEIGHTS, agent, step.state, step.action) / step.behavior


cdef inline double in_usual_errors(Agent* agent, double error) noexcept nogil:
    """As a multiple of the root mean square of the last hundred or so, if the agent scales its steps."""
    cdef actor_family* actor = &agent.actor
    if not actor.scales_steps:
        return error
    actor.errors += 0.01 * (1.0 - actor.errors)
    actor.squares += 0.01 * (error * error * actor.reach * actor.reach + 1e-250 - actor.squares)
    return error * sqrt(actor.errors / actor.squares)


cdef inline void teach_critic(Agent* agent, int64_t state, double ratio, double error) noexcept nogil:
    """However large the ratio, a step stops at its target."""
    move_weights(agent, state, agent.n_actions, min(agent.actor.beta * ratio, 1.0) * error)


cdef inline void end_actor_critic(Rule _rule, Agent* agent, int64_t _state) noexcept nogil:
    agent.actor.discount = agent.actor.reach = 1.0
    clear_traces(agent)


cdef inline void observe_actor_critic(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    """Each step size is held inside its traces, so that actor and critic can share their decay and error."""
    cdef double ratio = ratio_to_logger(agent, step)  # first, since decaying may round the preferences
    decay_traces(WEIGHTS, agent, agent.traces.decay)
    cdef double total = weigh(agent, step.state), value = critic_value(agent, step.state)
    cdef double next_value = 0.0 if step.terminated else critic_value(agent, step.next_state)
    cdef double error = td_error(step.reward, agent.gamma, next_value, value)
    cdef double one = agent.linear.map.step_share / agent.traces.scale
    cdef double alpha = agent.alpha.value * agent.actor.discount * one
    cdef int64_t rank
    if is_bounded(agent, step.state, value, error * ratio):
        agent.td_error = error
        for rank in range(count_legal(agent, step.state)):
            raise_linear_traces(
                agent, step.state, nth_legal(agent, step.state, rank),
                alpha * log_gradient(agent, step.state, step.action, rank, total), False, 0.0,
            )
        if agent.actor.scales_steps:  # the critic needs the error as it is
            teach_critic(agent, step.state, ratio, error)
        else:
            raise_linear_traces(agent, step.state, agent.n_actions, agent.actor.beta * one, False, 0.0)
        decay_traces(WEIGHTS, agent, ratio)
        agent.actor.reach = min(agent.actor.reach * ratio, 1e20)
        add_to_traced(WEIGHTS, agent, in_usual_errors(agent, error))
    agent.traces.decay = agent.gamma * agent.traces.lam
    agent.actor.reach = 1.0 + agent.traces.decay * agent.actor.reach
    agent.actor.discount = later_discount(agent, agent.actor.discount)
    if step.terminated:
        end_actor_critic(rule, agent, step.next_state)


cdef inline double later_discount(const Agent* agent, double discount) noexcept nogil:
    """It stops short of the subnormal numbers, which are slow."""
    return discount * agent.gamma if agent.actor.from_start and discount > 1e-100 else discount


cdef void reinforce(Agent* agent, double last_value) noexcept nogil:
    cdef int64_t index, rank
    cdef double discount = 1.0, total, value, error, change
    cdef const EpisodeStep* step
    find_returns(agent, last_value, True)
    for index in range(agent.episode.size):
        step = agent.episode.steps + index
        total, value = weigh(agent, step.state), critic_value(agent, step.state)
        error = step.ratio * (step.reward - value)
        if not is_bounded(agent, step.state, value, error):
            break
        agent.td_error = step.reward - value
        change = agent.alpha.value * discount * in_usual_errors(agent, error)
        for rank in range(count_legal(agent, step.state)):
            move_weights(
                agent, step.state, nth_legal(agent, step.state, rank),
                change * log_gradient(agent, step.state, step.action, rank, total),
            )
        if agent.actor.baseline:
            teach_critic(agent, step.state, step.ratio, step.reward - value)
        discount = later_discount(agent, discount)
    forget_episode(agent)


cdef inline void observe_reinforce(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    append(agent, step.state, step.action, step.reward, ratio_to_logger(agent, step))
    if step.terminated:
        reinforce(agent, 0.0)


cdef inline void truncate_reinforce(Rule _rule, Agent* agent, int64_t state) noexcept nogil:
    reinforce(agent, critic_value(agent, state))
