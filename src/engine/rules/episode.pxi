# The open episode's steps, kept for the rules that look back over them.

cdef enum:
    MAX_EPISODE_STEPS = 1 << 25
    CIRCLING_STEPS = 100_000


cdef bint enlarge_episode(Agent* agent) noexcept nogil:
    cdef Progress* progress = &agent.progress
    cdef int64_t live = progress.n_entries - progress.oldest
    cdef int64_t most = CIRCLING_STEPS if agent.expects_short_episodes else MAX_EPISODE_STEPS
    if progress.oldest > live:
        memmove(agent.episode, agent.episode + progress.oldest, live * sizeof(Entry))
        progress.n_summed = max(progress.n_summed - progress.oldest, 0)
        progress.n_entries = live
        progress.oldest = 0
        return True
    if live >= most:
        fail(agent, EPISODE_TOO_LONG, most)
        return False
    return grow(agent, b"episode", max(progress.oldest + min(2 * live, most) + 1, 64))


cdef inline bint make_room(Agent* agent) noexcept nogil:
    """Room for two entries: a step that ends the episode adds both the held step and itself."""
    return not rarely(agent.progress.n_entries + 2 > agent.episode_capacity) or enlarge_episode(agent)


cdef inline void append(
    Agent* agent, int64_t state, int64_t action, double reward, double ratio
) noexcept nogil:
    cdef Entry* entry = agent.episode + agent.progress.n_entries
    entry.state = <int32_t>state
    entry.action = <int32_t>action
    entry.reward = reward
    entry.ratio = ratio
    agent.progress.n_entries += 1


cdef inline int64_t count_entries(const Agent* agent) noexcept nogil:
    return agent.progress.n_entries - agent.progress.oldest


cdef inline void forget_episode(Agent* agent) noexcept nogil:
    agent.progress.oldest = agent.progress.n_summed = agent.progress.n_entries = 0
    agent.progress.recent_sum = 0.0
    agent.progress.recent_discount = agent.progress.recent_ratio = 1.0
