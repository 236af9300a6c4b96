# Noticing that the greedy policy has stopped changing.

from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent
from streams cimport split_mix


cdef enum:
    STABILITY_LOOKS = 16  # in each span

cdef struct Stability:
    int64_t span  # the steps for which the policy must stay the same; 0 if nobody asks
    int64_t every
    int64_t changed_at
    uint64_t seen


cdef inline uint64_t policy_stamp(Agent* agent) noexcept nogil:
    """Summaries count each change. Without them a hash of the policy misses one that was undone."""
    cdef uint64_t stamp = agent.n_states
    cdef int64_t state
    solve_model(agent)
    if agent.greedy != NULL:
        return stamp + agent.policy_changes
    for state in range(agent.n_states):
        stamp += best_action(agent, state)
        stamp = split_mix(&stamp)
    return stamp


cdef inline Stability watch_policy(Agent* agent, int64_t span) noexcept nogil:
    if span == 0:
        return Stability(0, ENDLESS, 0, 0)
    return Stability(span, max(span // STABILITY_LOOKS, 1), 0, policy_stamp(agent))


cdef inline int64_t steps_to_next_look(const Stability* stability, int64_t steps) noexcept nogil:
    return stability.every - steps % stability.every


cdef bint is_stable(Stability* stability, Agent* agent, int64_t steps) noexcept nogil:
    """`steps` have been taken since the watch began."""
    if stability.span == 0 or steps % stability.every != 0:
        return False
    cdef uint64_t stamp = policy_stamp(agent)
    if stamp != stability.seen:
        stability.seen, stability.changed_at = stamp, steps
    return steps - stability.changed_at >= stability.span
