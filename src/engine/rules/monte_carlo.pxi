# Rules that wait for the episode's end: Monte Carlo (Sutton and Barto, chapter 5) and the lambda-return
# (section 12.1). A backward pass turns each entry's reward into its target and its ratio into its weight,
# from the table as it stands; a forward pass then applies them.

cdef inline void find_returns(Agent* agent, double last_value) noexcept nogil:
    """G = r + gamma G'. An action value's weight leaves out the ratio of its own action."""
    cdef double gamma = agent.settings.gamma, total = last_value, weight = 1.0, later
    cdef bint action_values = agent.settings.action_values
    cdef int64_t index
    cdef Entry* entry
    for index in range(agent.progress.n_entries - 1, agent.progress.oldest - 1, -1):
        entry = agent.episode + index
        total = entry.reward + gamma * total
        later = weight
        weight *= entry.ratio
        entry.reward = total
        entry.ratio = later if action_values else weight


cdef inline double weighted_step_size(Returns* returns, double alpha, double weight) noexcept nogil:
    """alpha * weight / mean weight. With alpha = 1/N this is the textbook's W / C."""
    if weight == returns.weight:
        return alpha
    returns.weight = (1.0 - alpha) * returns.weight + alpha * weight
    return alpha * weight / max(returns.weight, 1e-300)


cdef inline void average_returns(Agent* agent) noexcept nogil:
    cdef int64_t index, cell, episode = agent.progress.episodes + 1
    cdef double target, weight, old, value, step_size
    cdef const Entry* entry
    cdef Returns* returns
    for index in range(agent.progress.oldest, agent.progress.n_entries):
        entry = agent.episode + index
        cell = cell_of(agent, entry.state, entry.action)
        returns = agent.returns + cell
        if agent.settings.first_visit and returns.last_episode == episode:
            continue
        returns.last_episode = episode
        target, weight = entry.reward, entry.ratio
        if weight != 1.0:
            if not accepts(agent, entry.state, weight):
                continue
            if not agent.settings.weighted:
                target, weight = target * weight, 1.0
            else:
                agent.progress.reweighted = True
                if weight == 0.0:
                    continue
        step_size = weighted_step_size(returns, take_step_size(agent, cell), weight)
        old = agent.values[cell]
        value = nudged(old, step_size, target - old)
        store(agent, entry.state, entry.action, value)
        returns.visits += 1.0
        returns.spread += (target - old) * (target - value)  # Welford's sum of squared deviations


cdef inline void rate_against_greedy(Agent* agent) noexcept nogil:
    """Turn behaviour probabilities into ratios, back to the last action that was not greedy."""
    cdef int64_t index
    cdef double share
    cdef Entry* entry
    for index in range(agent.progress.n_entries - 1, agent.progress.oldest, -1):
        entry = agent.episode + index
        share = greedy_share(agent, entry.state, entry.action)
        if share == 0.0 or entry.ratio == 0.0:
            agent.progress.oldest = index  # every earlier return has weight 0
            break
        entry.ratio = share / entry.ratio


cdef inline void learn_lambda_returns(Agent* agent, double last_value) noexcept nogil:
    """G = r + gamma ((1 - lambda) V' + lambda G'), with each step's ratio applied where it is taken."""
    cdef double gamma = agent.settings.gamma, lam = agent.settings.lam, onward = last_value, target, value
    cdef int64_t index
    cdef Entry* entry
    for index in range(agent.progress.n_entries - 1, -1, -1):
        entry = agent.episode + index
        value = agent.values[cell_of(agent, entry.state, entry.action)]
        target = entry.reward + gamma * onward
        if entry.ratio != 1.0 and not agent.settings.action_values:
            target = value + entry.ratio * (target - value)
        onward = (1.0 - lam) * value + lam * target
        if agent.settings.action_values:
            onward *= entry.ratio
        entry.reward = target
    for index in range(agent.progress.n_entries):
        entry = agent.episode + index
        move_toward(agent, entry.state, entry.action, entry.reward, 1.0)


cdef void end_whole_episode(Agent* agent, double last_value) noexcept nogil:
    if agent.settings.rule == LAMBDA_RETURN:
        learn_lambda_returns(agent, last_value)
    else:
        if agent.settings.rule == OFF_POLICY_CONTROL:
            rate_against_greedy(agent)
        find_returns(agent, last_value)
        average_returns(agent)
    forget_episode(agent)


cdef inline void observe_whole_episode(Agent* agent, const Step* step, double ratio) noexcept nogil:
    append(agent, step.state, step.action, step.reward, ratio)
    if step.terminated:
        end_whole_episode(agent, 0.0)


cdef void truncate_whole_episode(Agent* agent, int64_t state) noexcept nogil:
    if agent.settings.refuses_truncation:
        fail(agent, TRUNCATED_AVERAGE, state)
        forget_episode(agent)
    elif agent.settings.rule == OFF_POLICY_CONTROL:
        end_whole_episode(agent, agent.greedy[state].top)
    else:
        end_whole_episode(agent, policy_value(agent, state))
