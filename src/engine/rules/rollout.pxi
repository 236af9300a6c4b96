# Sampled evaluation learns nothing. It notes each episode's discounted return, and how the episode ended.

cdef inline void end_rollout(Agent* agent, bint truncated) noexcept nogil:
    agent.discounted_returns[agent.progress.episodes] = agent.progress.recent_sum
    agent.truncations[agent.progress.episodes] = truncated
    forget_episode(agent)


cdef inline void observe_rollout(Agent* agent, const Step* step) noexcept nogil:
    agent.progress.recent_sum += agent.progress.recent_discount * step.reward
    agent.progress.recent_discount *= agent.settings.gamma
    agent.progress.n_summed += 1
    if step.terminated:
        end_rollout(agent, False)
