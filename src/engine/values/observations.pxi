# Continuous observations as states. Each gets the next number, and a ring keeps the latest ones.
# So a rule sees integers as ever, and may look back at any state of the steps that it keeps.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from agent cimport NO_STATE, Agent, linear_family
from portable cimport rarely, usually


cdef enum:
    LAST_NUMBER = (1 << 30) - 1  # after which they begin again
    SPARE_SLOTS = 8  # for the states of the pending update and of the step being offered


cdef inline double* coordinates_of(const Agent* agent, int64_t state) noexcept nogil:
    cdef const linear_family* linear = &agent.linear
    if agent.is_continuous:
        return linear.observations + (state & (linear.slots - 1)) * linear.map.dims
    return linear.coordinates + state * linear.map.dims


cdef inline int64_t state_after(Agent* agent, int64_t earlier, const double* observation) noexcept nogil:
    """Number an observation, or return NO_STATE if it is not finite. Only a step makes the number last."""
    cdef int64_t dim, state = (earlier + 1) & LAST_NUMBER
    cdef linear_family* linear = &agent.linear
    cdef double* kept = linear.observations + (state & (linear.slots - 1)) * linear.map.dims
    for dim in range(linear.map.dims):
        if rarely(not fabs(observation[dim]) < INFINITY):
            return NO_STATE
        kept[dim] = observation[dim]
    linear.cached[state & (CACHED_STATES - 1)] = state
    if usually(linear.map.is_usual and not linear.map.buckets):
        find_usual_tiles(linear, observation, state & (CACHED_STATES - 1))
    else:
        linear.cached[state & (CACHED_STATES - 1)] = NO_STATE
    if rarely(linear.valued == state):
        linear.valued = NO_STATE
    return state


cdef int64_t state_showing(Agent* agent, const double* observation) noexcept nogil:
    """Where the open episode stands, if that looks the same, and otherwise a new state."""
    cdef const double* current = coordinates_of(agent, agent.state)
    cdef bint is_same = agent.state != NO_STATE
    cdef int64_t dim
    for dim in range(agent.linear.map.dims):
        is_same &= current[dim] == observation[dim]
    return agent.state if is_same else state_after(agent, agent.linear.newest, observation)


cdef bint double_ring(Agent* agent) noexcept nogil:
    """With the old ring in both halves, every number still finds its observation."""
    cdef linear_family* linear = &agent.linear
    cdef int64_t size = linear.slots * linear.map.dims
    if linear.observations_capacity < 2 * linear.slots:
        if not enlarge(agent, b"observations", 2 * linear.slots):
            return False
    memcpy(linear.observations + size, linear.observations, size * sizeof(double))
    linear.slots *= 2
    return True


cdef inline bint make_room_to_observe(Agent* agent) noexcept nogil:
    if rarely(count_kept(agent) + SPARE_SLOTS > agent.linear.slots) and agent.is_continuous:
        return double_ring(agent)
    return True
