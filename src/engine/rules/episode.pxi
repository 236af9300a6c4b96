# The open episode's steps, kept for the rules that look back over them.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

from agent cimport EPISODE_TOO_LONG, Agent, EpisodeStep, episode_family
from portable cimport rarely


cdef enum:
    MAX_EPISODE_STEPS = 1 << 25
    CIRCLING_STEPS = 100_000


cdef bint enlarge_episode(Agent* agent) noexcept nogil:
    cdef episode_family* episode = &agent.episode
    cdef int64_t live = episode.size - episode.oldest
    cdef int64_t most = CIRCLING_STEPS if agent.expects_short_episodes else MAX_EPISODE_STEPS
    if episode.oldest > live:
        memmove(episode.steps, episode.steps + episode.oldest, live * sizeof(EpisodeStep))
        episode.n_summed = max(episode.n_summed - episode.oldest, 0)
        episode.size = live
        episode.oldest = 0
        return True
    if live >= most:
        fail(agent, EPISODE_TOO_LONG, most)
        return False
    return enlarge(agent, b"episode", max(episode.oldest + min(2 * live, most) + 1, 64))


cdef inline bint make_room(Agent* agent) noexcept nogil:
    """Room for two steps: one that ends the episode adds both the pending step and itself."""
    return not rarely(agent.episode.size + 2 > agent.episode.steps_capacity) or enlarge_episode(agent)


cdef inline void append(
    Agent* agent, int64_t state, int64_t action, double reward, double ratio
) noexcept nogil:
    cdef EpisodeStep* kept = agent.episode.steps + agent.episode.size
    kept.state = <int32_t>state
    kept.action = <int32_t>action
    kept.reward = reward
    kept.ratio = ratio
    agent.episode.size += 1


cdef inline int64_t count_kept(const Agent* agent) noexcept nogil:
    return agent.episode.size - agent.episode.oldest


cdef inline void forget_episode(Agent* agent) noexcept nogil:
    agent.episode.oldest = agent.episode.n_summed = agent.episode.size = 0
