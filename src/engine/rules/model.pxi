# A planner's model: for each pair, the outcomes seen, how often, and their mean rewards.

cdef enum:
    LEFT_TO_CHANCE = 2  # this many surprises in a row are chance, and not a change
    RECENT_VISITS = 100

cdef inline bint make_room_to_remember(Agent* agent) noexcept nogil:
    cdef int64_t needed = agent.progress.n_memories + agent.settings.n_actions
    if not rarely(needed > agent.memory_capacity):
        return True
    if needed > INT32_MAX:
        fail(agent, OUT_OF_MEMORY, 0)
        return False
    return grow(agent, b"memories", 2 * needed)


cdef void link_memory(Agent* agent, int32_t index) noexcept nogil:
    """Put a memory last in its pair's list, and first in its next state's."""
    cdef Memory* memory = agent.memories + index
    cdef int32_t* link = &agent.model[pair_of(agent, memory.state, memory.action)].first
    if link[0] < 0:
        agent.modelled[agent.progress.n_modelled] = index
        agent.progress.n_modelled += 1
    while link[0] >= 0:
        link = &agent.memories[link[0]].same_pair
    link[0] = index
    memory.same_pair = memory.same_next_state = -1
    if agent.predecessors != NULL and not memory.terminated:
        memory.same_next_state = agent.predecessors[memory.next_state]
        agent.predecessors[memory.next_state] = index


cdef int32_t add_memory(
    Agent* agent, int64_t state, int64_t action, int64_t next_state, bint terminated
) noexcept nogil:
    cdef int32_t index = <int32_t>agent.progress.n_memories
    agent.memories[index] = Memory(
        <int32_t>state, <int32_t>action, <int32_t>next_state, terminated, 0, 0, -1, -1
    )
    agent.progress.n_memories += 1
    link_memory(agent, index)
    return index


cdef void forget_outcome(Agent* agent, PairModel* model) noexcept nogil:
    """Empty a pair that holds one outcome, so that the next takes its place."""
    model.count = agent.memories[model.first].count = agent.memories[model.first].reward = 0.0


cdef void forget_stale(Agent* agent, const Step* step) noexcept nogil:
    """Make way for a step, in a model that is not to count every outcome.

    A recent model takes a surprise for a change in the world. If the next visit is a surprise too, the pair
    is ruled by chance, and from then on it keeps counts that fade.
    """
    cdef int64_t pair = pair_of(agent, step.state, step.action)
    cdef PairModel* model = agent.model + pair
    cdef const Memory* known = agent.memories + model.first
    cdef int32_t index = model.first
    if agent.settings.model == LAST_OUTCOME:
        forget_outcome(agent, model)
    elif agent.surprises[pair] < LEFT_TO_CHANCE:
        if (
            known.next_state == step.next_state and known.reward == step.reward
            and known.terminated == step.terminated
        ):
            agent.surprises[pair] = 0
            return
        agent.surprises[pair] += 1
        if agent.surprises[pair] < LEFT_TO_CHANCE:
            forget_outcome(agent, model)
    elif model.count >= RECENT_VISITS:
        model.count *= 0.75
        while index >= 0:
            agent.memories[index].count = max(0.75 * agent.memories[index].count, 1e-100)
            index = agent.memories[index].same_pair


cdef inline void remember(Agent* agent, const Step* step) noexcept nogil:
    cdef PairModel* model = agent.model + pair_of(agent, step.state, step.action)
    cdef int32_t index = model.first
    cdef Memory* memory
    if agent.settings.model != EVERY_OUTCOME and index >= 0 and model.count > 0.0:
        forget_stale(agent, step)
    while index >= 0:
        memory = agent.memories + index
        if memory.count == 0.0:  # forgotten, or only imagined by Dyna-Q+
            memory.next_state, memory.terminated = <int32_t>step.next_state, step.terminated
        if memory.next_state == step.next_state and memory.terminated == step.terminated:
            break
        index = memory.same_pair
    if index < 0:
        index = add_memory(agent, step.state, step.action, step.next_state, step.terminated)
    memory = agent.memories + index
    memory.count += 1.0
    memory.reward += (step.reward - memory.reward) / memory.count
    agent.progress.model_steps += 1.0
    model.count += 1.0
    model.last_tried = agent.progress.model_steps


cdef inline const Memory* recall(const Agent* agent, uint64_t bits) noexcept nogil:
    """A modelled pair at random, then one of its outcomes as often as it was seen."""
    cdef const Memory* memory = agent.memories + agent.modelled[below(bits >> 32, agent.progress.n_modelled)]
    cdef double position
    if memory.same_pair >= 0:
        position = low_unit(bits) * agent.model[pair_of(agent, memory.state, memory.action)].count
        while position >= memory.count and memory.same_pair >= 0:
            position -= memory.count
            memory = agent.memories + memory.same_pair
    return memory


cdef inline double value_after(const Agent* agent, const Memory* memory) noexcept nogil:
    return 0.0 if memory.terminated else agent.greedy[memory.next_state].top


cdef inline double expected_target(const Agent* agent, int64_t pair) noexcept nogil:
    cdef int32_t index = agent.model[pair].first
    cdef const Memory* memory
    cdef double total = 0.0
    while index >= 0:
        memory = agent.memories + index
        total += memory.count * (memory.reward + agent.settings.gamma * value_after(agent, memory))
        index = memory.same_pair
    return total / agent.model[pair].count


cdef void link_model(Agent* agent) noexcept nogil:
    """Derive every list and the queue from the memories and priorities alone."""
    cdef int64_t pair, state, index
    cdef double priority
    agent.progress.n_modelled = agent.progress.n_queued = 0
    if agent.predecessors != NULL:
        for state in range(agent.settings.n_states):
            agent.predecessors[state] = -1
    for pair in range(count_cells(agent)):
        priority = agent.model[pair].priority
        agent.model[pair].first = agent.model[pair].heap_index = -1
        agent.model[pair].priority = 0.0
        if agent.queue != NULL and priority > 0.0:
            enqueue(agent, pair, priority)
    for index in range(agent.progress.n_memories):
        link_memory(agent, <int32_t>index)
