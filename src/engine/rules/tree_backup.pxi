# n-step tree backup, for the greedy policy. Sutton and Barto, section 7.5.

from libc.stdint cimport int64_t

from agent cimport NO_STATE, Agent, EpisodeStep, Rule, Step, Storage, storage_of


cdef inline void back_up_oldest(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    """G = r + gamma ((1 - pi) max Q + pi G'), where pi is the greedy policy's chance of the next action.

    It is unrolled forward, so that it stops at the first action that the greedy policy would not take.
    """
    cdef const EpisodeStep* first = agent.episode.steps + agent.episode.oldest
    cdef const EpisodeStep* step = first + 1
    cdef const EpisodeStep* end = agent.episode.steps + agent.episode.size
    cdef double target = first.reward, weight = agent.gamma, share
    while step < end and weight > 1e-100:  # short of the subnormal numbers, which are slow
        share = greedy_share(storage, agent, step.state, step.action)
        target += weight * ((1.0 - share) * top_of(storage, agent, step.state) + share * step.reward)
        weight *= share * agent.gamma
        step += 1
    if state != NO_STATE:
        target += weight * top_of(storage, agent, state)
    agent.episode.oldest += 1
    move_toward(storage, agent, first.state, first.action, target, 1.0)


cdef void end_tree_backup(Rule rule, Agent* agent, int64_t state) noexcept nogil:
    while count_kept(agent) > 0:
        back_up_oldest(storage_of(rule), agent, state)
    forget_episode(agent)


cdef inline void observe_tree_backup(Rule rule, Agent* agent, const Step* step) noexcept nogil:
    append(agent, step.state, step.action, step.reward, 1.0)
    if step.terminated:
        end_tree_backup(rule, agent, NO_STATE)
    elif count_kept(agent) >= agent.tree.n:
        back_up_oldest(storage_of(rule), agent, step.next_state)
