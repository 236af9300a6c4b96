# Prioritized sweeping's queue: a binary heap of pairs that knows where each pair stands.

cdef inline bint goes_before(const Agent* agent, int64_t pair, int64_t other) noexcept nogil:
    """A total order, so that results do not depend on how the heap was laid out."""
    cdef double priority = agent.model[pair].priority, rival = agent.model[other].priority
    return (priority > rival) | ((priority == rival) & (pair < other))


cdef inline void place(Agent* agent, int64_t pair, int64_t index) noexcept nogil:
    agent.queue[index] = pair
    agent.model[pair].heap_index = <int32_t>index


cdef void enqueue(Agent* agent, int64_t pair, double priority) noexcept nogil:
    """Add a pair, or raise its priority."""
    cdef int64_t index = agent.model[pair].heap_index
    agent.model[pair].priority = priority
    if index < 0:
        index = agent.progress.n_queued
        agent.progress.n_queued += 1
    while index > 0 and goes_before(agent, pair, agent.queue[(index - 1) >> 1]):
        place(agent, agent.queue[(index - 1) >> 1], index)
        index = (index - 1) >> 1
    place(agent, pair, index)


cdef inline int64_t dequeue(Agent* agent) noexcept nogil:
    agent.progress.n_queued -= 1
    cdef int64_t size = agent.progress.n_queued, index = 0, child = 1
    cdef int64_t first = agent.queue[0], moved = agent.queue[size]
    while child < size:
        child += child + 1 < size and goes_before(agent, agent.queue[child + 1], agent.queue[child])
        if not goes_before(agent, agent.queue[child], moved):
            break
        place(agent, agent.queue[child], index)
        index, child = child, 2 * child + 1
    place(agent, moved, index)
    agent.model[first].heap_index = -1
    agent.model[first].priority = 0.0
    return first
