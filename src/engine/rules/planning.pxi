# Dyna-Q, Dyna-Q+ and prioritized sweeping. Sutton and Barto, sections 8.2 to 8.4.

cdef inline void imagine_untried(Agent* agent, int64_t state) noexcept nogil:
    """Dyna-Q+ plans with a visited state's untried actions too, as if they led back and paid nothing."""
    cdef int64_t rank, action
    for rank in range(count_legal(agent, state)):
        action = nth_legal(agent, state, rank)
        if agent.model[pair_of(agent, state, action)].first < 0:
            add_memory(agent, state, action, state, False)


cdef void observe_dyna_q(Agent* agent, const Step* step) noexcept nogil:
    """Q-learning on the real step, then on steps drawn from the model."""
    cdef double bonus = agent.settings.bonus, reward
    cdef Stream stream = agent.progress.planning
    cdef const Memory* memory
    cdef int64_t _, pair
    cdef Held held
    observe_one_step(Q_LEARNING, agent, step)
    if bonus > 0.0 and agent.model[pair_of(agent, step.state, step.action)].first < 0:
        imagine_untried(agent, step.state)
    remember(agent, step)
    for _ in range(agent.settings.planning_steps):
        memory = recall(agent, draw(&stream))
        pair = pair_of(agent, memory.state, memory.action)
        reward = memory.reward
        if bonus > 0.0:
            reward += bonus * sqrt(agent.progress.model_steps - agent.model[pair].last_tried)
        held = Held(memory.state, memory.action, reward, take_step_size(agent, pair), 0)
        learn_held(Q_LEARNING, agent, &held, value_after(agent, memory))
    agent.progress.planning = stream


cdef inline void prioritize(Agent* agent, int64_t pair) noexcept nogil:
    cdef double priority = fabs(expected_target(agent, pair) - agent.values[pair])
    if priority > max(agent.settings.theta, agent.model[pair].priority):
        enqueue(agent, pair, priority)


cdef void observe_prioritized_sweeping(Agent* agent, const Step* step) noexcept nogil:
    """Give expected updates to the pairs furthest from the model's answer, and queue what leads to them."""
    cdef int64_t _, pair, state
    cdef int32_t index
    cdef double top
    remember(agent, step)
    prioritize(agent, pair_of(agent, step.state, step.action))
    for _ in range(agent.settings.planning_steps):
        if agent.progress.n_queued == 0:
            break
        pair = dequeue(agent)
        state = pair // agent.settings.n_actions
        top = agent.greedy[state].top
        move_toward(agent, state, pair - pair_of(agent, state, 0), expected_target(agent, pair), 1.0)
        index = agent.predecessors[state] if agent.greedy[state].top != top else -1
        while index >= 0:
            prioritize(agent, pair_of(agent, agent.memories[index].state, agent.memories[index].action))
            index = agent.memories[index].same_next_state
