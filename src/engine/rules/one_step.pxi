# One-step rules. Each moves a value toward reward + gamma * next value; they differ in the next value.
#
#   TD(0)            V(s')                      Sutton and Barto, section 6.1
#   SARSA            Q(s', a')                  6.4
#   Q-learning       max_a Q(s', a)             6.5
#   Expected SARSA   sum_a pi(a|s') Q(s', a)    6.6
#   Double Q         Q2(s', argmax_a Q1(s', a)) 6.7
#
# The differential rules (10.3) are SARSA and Q-learning with gamma = 1 and the average reward taken off.

cdef inline double* half_of(const Agent* agent, int64_t half) noexcept nogil:
    return agent.halves + half * count_cells(agent)


cdef inline double double_q_value(const Agent* agent, int64_t half, int64_t state) noexcept nogil:
    cdef const double* own = half_of(agent, half) + pair_of(agent, state, 0)
    cdef int64_t rank, action, best = 0, n = count_legal(agent, state)
    cdef double top = -INFINITY
    for rank in range(n):
        action = nth_legal(agent, state, rank)
        best = action if own[action] > top else best
        top = max(top, own[action])
    return half_of(agent, 1 - half)[pair_of(agent, state, best)] if n > 0 else dead_end_value(agent, state)


cdef inline double next_value_of(Rule rule, Agent* agent, const Held* held, int64_t state) noexcept nogil:
    """The value of the next state, where no next action is needed or none will come."""
    if rule == TD_ZERO:
        return agent.values[state]
    if rule == Q_LEARNING or rule == DIFFERENTIAL_Q_LEARNING:
        return top_of(agent, state)
    if rule == DOUBLE_Q_LEARNING:
        return double_q_value(agent, held.half, state)
    return expected_action_value(agent, state, False)


cdef inline Held hold(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    cdef Held held = Held(step.state, step.action, step.reward, 0.0, 0)
    cdef int64_t cell = step.state if rule == TD_ZERO else pair_of(agent, step.state, step.action)
    if rule == DOUBLE_Q_LEARNING:
        held.half = draw(&agent.progress.planning) >> 63
        cell += held.half * count_cells(agent)
    held.step_size = take_step_size(agent, cell)
    if rule == TD_ZERO and rarely(agent.settings.uses_ratios):
        held.step_size *= importance_ratio(agent, step)
    return held


cdef inline void learn_held(Rule rule, Agent* agent, const Held* held, double next_value) noexcept nogil:
    cdef int64_t cell = held.state if rule == TD_ZERO else pair_of(agent, held.state, held.action)
    cdef double* table = half_of(agent, held.half) if rule == DOUBLE_Q_LEARNING else agent.values
    cdef double reward = held.reward - agent.progress.average_reward if is_differential(rule) else held.reward
    cdef double error = td_error(reward, agent.settings.gamma, next_value, table[cell])
    cdef double value = nudged(table[cell], held.step_size, error)
    if is_differential(rule) and accepts(agent, held.state, error):
        agent.progress.average_reward = nudged(agent.progress.average_reward, agent.settings.beta, error)
    if rule == TD_ZERO or rule == DOUBLE_Q_LEARNING:
        if accepts(agent, held.state, value):
            table[cell] = value
        if rule == DOUBLE_Q_LEARNING:
            value = mean_of_halves(table[cell], half_of(agent, 1 - held.half)[cell])
            store(agent, held.state, held.action, value)
    else:
        store(agent, held.state, held.action, value)


cdef inline void finish_step(
    Rule rule, Agent* agent, const Held* held, int64_t next_state, bint terminated
) noexcept nogil:
    """Learn from the held step now, or keep it until the next action is known."""
    if rarely(terminated):
        learn_held(rule, agent, held, 0.0)
        agent.progress.held.state = NO_STATE
    elif needs_next_action(rule):
        agent.progress.held = held[0]
    else:
        learn_held(rule, agent, held, next_value_of(rule, agent, held, next_state))


cdef inline void observe_one_step(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    cdef Held held = agent.progress.held
    if needs_next_action(rule) and held.state != NO_STATE:
        if rarely(agent.settings.uses_ratios):
            held.step_size *= importance_ratio(agent, step)
        learn_held(rule, agent, &held, agent.values[pair_of(agent, step.state, step.action)])
    held = hold(rule, agent, step)
    finish_step(rule, agent, &held, step.next_state, step.terminated)


cdef void truncate_one_step(Agent* agent, int64_t state) noexcept nogil:
    if agent.progress.held.state != NO_STATE:
        learn_held(agent.settings.rule, agent, &agent.progress.held, policy_value(agent, state))
