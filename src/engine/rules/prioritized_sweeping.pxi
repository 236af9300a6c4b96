# Prioritized sweeping. Sutton and Barto, section 8.4. Its queue is a heap that knows where each pair is.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from agent cimport TABLE, Agent, Outcome, Rule, Step
from scalar cimport td_error


cdef inline bint goes_before(const Agent* agent, int64_t pair, int64_t other) noexcept nogil:
    """A total order, so that results do not depend on how the heap was laid out."""
    cdef double priority = agent.model.pairs[pair].priority, rival = agent.model.pairs[other].priority
    return (priority > rival) | ((priority == rival) & (pair < other))


cdef inline void place(Agent* agent, int64_t pair, int64_t index) noexcept nogil:
    agent.queue.heap[index] = pair
    agent.model.pairs[pair].heap_index = <int32_t>index


cdef void enqueue(Agent* agent, int64_t pair, double priority) noexcept nogil:
    """Add a pair, or raise its priority."""
    cdef int64_t index = agent.model.pairs[pair].heap_index
    agent.model.pairs[pair].priority = priority
    if index < 0:
        index = agent.queue.size
        agent.queue.size += 1
    while index > 0 and goes_before(agent, pair, agent.queue.heap[(index - 1) >> 1]):
        place(agent, agent.queue.heap[(index - 1) >> 1], index)
        index = (index - 1) >> 1
    place(agent, pair, index)


cdef inline int64_t dequeue(Agent* agent) noexcept nogil:
    agent.queue.size -= 1
    cdef const int64_t* heap = agent.queue.heap
    cdef int64_t size = agent.queue.size, index = 0, child = 1, first = heap[0], moved = heap[size]
    while child < size:
        child += child + 1 < size and goes_before(agent, heap[child + 1], heap[child])
        if not goes_before(agent, heap[child], moved):
            break
        place(agent, heap[child], index)
        index, child = child, 2 * child + 1
    place(agent, moved, index)
    agent.model.pairs[first].heap_index = -1
    agent.model.pairs[first].priority = 0.0
    return first


cdef inline void link_predecessors(Agent* agent, int64_t first) noexcept nogil:
    """Put each outcome from `first` on at the head of its next state's list."""
    cdef Outcome* outcome
    cdef int64_t index
    for index in range(first, agent.model.n_outcomes):
        outcome = agent.model.outcomes + index
        if not outcome.terminated:
            outcome.same_next_state = agent.queue.predecessors[outcome.next_state]
            agent.queue.predecessors[outcome.next_state] = <int32_t>index


cdef void fill_queue(Agent* agent) noexcept nogil:
    """Derive the heap from the priorities, and the lists of predecessors from the outcomes."""
    cdef int64_t state, pair
    agent.queue.size = 0
    for pair in range(count_cells(agent)):
        agent.model.pairs[pair].heap_index = -1
        if agent.model.pairs[pair].priority > 0.0:
            enqueue(agent, pair, agent.model.pairs[pair].priority)
        else:
            agent.model.pairs[pair].priority = 0.0
    for state in range(agent.n_states):
        agent.queue.predecessors[state] = -1
    link_predecessors(agent, 0)


cdef inline void prioritize(Agent* agent, int64_t pair) noexcept nogil:
    cdef double priority = fabs(expected_target(agent, pair) - cell_value(TABLE, agent, pair))
    if priority > max(agent.queue.theta, agent.model.pairs[pair].priority):
        enqueue(agent, pair, priority)


cdef void observe_prioritized_sweeping(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    """Give expected updates to the pairs furthest from the model's answer, and queue what leads to them."""
    cdef int64_t _, state, pair = pair_of(agent, step.state, step.action), known = agent.model.n_outcomes
    cdef const Outcome* outcomes = agent.model.outcomes
    cdef int32_t index
    cdef double top = 0.0 if step.terminated else agent.greedy[step.next_state].top
    cdef double real_error = td_error(step.reward, agent.gamma, top, cell_value(TABLE, agent, pair))
    remember(agent, step)
    link_predecessors(agent, known)
    prioritize(agent, pair)
    for _ in range(agent.queue.planning_steps):
        if agent.queue.size == 0:
            break
        pair = dequeue(agent)
        state = pair // agent.n_actions
        top = agent.greedy[state].top
        move_toward(TABLE, agent, state, pair - pair_of(agent, state, 0), expected_target(agent, pair), 1.0)
        index = agent.queue.predecessors[state] if agent.greedy[state].top != top else -1
        while index >= 0:
            prioritize(agent, pair_of(agent, outcomes[index].state, outcomes[index].action))
            index = outcomes[index].same_next_state
    agent.td_error = real_error
