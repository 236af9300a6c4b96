# Monte Carlo. Sutton and Barto, chapter 5. When an episode ends, a backward pass turns each step's reward
# into its return and its ratio into its weight; a forward pass then applies them.

from libc.stdint cimport int64_t, uint64_t

from agent cimport TRUNCATED_AVERAGE, Agent, EpisodeStep, ReturnStats, Rule, Step, Storage, storage_of
from policies cimport any_legal, count_legal
from scalar cimport nudged


cdef inline void find_returns(Agent* agent, double last_value, bint with_own_ratio) noexcept nogil:
    """G = r + gamma G', and the product of the ratios that follow. An action value leaves out its own."""
    cdef double gamma = agent.gamma, total = last_value, weight = 1.0, later
    cdef int64_t index
    cdef EpisodeStep* step
    for index in range(agent.episode.size - 1, agent.episode.oldest - 1, -1):
        step = agent.episode.steps + index
        total = step.reward + gamma * total
        later = weight
        weight *= step.ratio
        step.reward = total
        step.ratio = weight if with_own_ratio else later


cdef inline double weighted_step_size(ReturnStats* returns, double alpha, double weight) noexcept nogil:
    """alpha * weight / mean weight. With alpha = 1/N this is the textbook's W / C."""
    if weight == returns.weight:
        return alpha
    returns.weight = (1.0 - alpha) * returns.weight + alpha * weight
    return alpha * weight / max(returns.weight, 1e-300)


cdef void average_returns(Storage storage, Agent* agent, double last_value) noexcept nogil:
    cdef int64_t index, cell, episode = agent.episodes + 1
    cdef double target, weight, old, value, step_size
    cdef const EpisodeStep* step
    cdef ReturnStats* returns
    find_returns(agent, last_value, not agent.has_action_values)
    for index in range(agent.episode.oldest, agent.episode.size):
        step = agent.episode.steps + index
        # An observation is never met twice, so they all share one row of statistics.
        returns = agent.returns.cells + cell_of(agent, 0 if agent.is_continuous else step.state, step.action)
        if agent.returns.first_visit and returns.last_episode == episode and not agent.is_continuous:
            continue
        returns.last_episode = episode
        target, weight = step.reward, step.ratio
        if weight != 1.0:
            if not accepts(agent, step.state, weight):
                continue
            if not agent.returns.weighted:
                target, weight = target * weight, 1.0
            else:
                agent.returns.reweighted = True
                if weight == 0.0:
                    continue
        cell = counted_cell(storage, agent, step.state, step.action)
        step_size = weighted_step_size(returns, take_step_size(agent, cell), weight)
        old = value_of(storage, agent, step.state, step.action)
        value = nudged(old, step_size, target - old)
        adjust(storage, agent, step.state, step.action, old, step_size, target - old)
        returns.visits += 1.0
        returns.spread += (target - old) * (target - value)  # Welford's sum of squared deviations
        agent.td_error = target - old
    forget_episode(agent)


cdef inline void observe_monte_carlo(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    append(agent, step.state, step.action, step.reward, importance_ratio(agent, step))
    if step.terminated:
        average_returns(storage_of(rule), agent, 0.0)


cdef inline void truncate_monte_carlo(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    if agent.refuses_truncation:
        fail(agent, TRUNCATED_AVERAGE, state)
        forget_episode(agent)
    else:
        average_returns(storage_of(rule), agent, policy_value(agent, state))


cdef inline bint is_exploring_start(const Agent* agent) noexcept nogil:
    return agent.returns.exploring_starts and agent.episode.size == 0


cdef inline int64_t exploring_start(Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    return any_legal(agent, state, bits) if is_exploring_start(agent) else -1


cdef inline double exploring_start_probability(Agent* agent, int64_t state, int64_t _action) noexcept nogil:
    return 1.0 / count_legal(agent, state) if is_exploring_start(agent) else -1.0


cdef void average_greedy_returns(Storage storage, Agent* agent, double last_value) noexcept nogil:
    """Turn behaviour probabilities into ratios, back to the last action that was not greedy."""
    cdef int64_t index
    cdef double share
    cdef EpisodeStep* step
    for index in range(agent.episode.size - 1, agent.episode.oldest, -1):
        step = agent.episode.steps + index
        share = greedy_share(storage, agent, step.state, step.action)
        if share == 0.0 or step.ratio == 0.0:
            agent.episode.oldest = index  # every earlier return has weight 0
            break
        step.ratio = share / step.ratio
    average_returns(storage, agent, last_value)


cdef inline void observe_off_policy_control(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    append(agent, step.state, step.action, step.reward, step.behavior)
    if step.terminated:
        average_greedy_returns(storage_of(rule), agent, 0.0)


cdef inline void truncate_off_policy_control(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    average_greedy_returns(storage_of(rule), agent, top_of(storage_of(rule), agent, state))
