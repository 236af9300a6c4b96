# Sampled evaluation learns nothing. It notes each episode's discounted return, and how the episode ended.

from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent, Rule, Step


cdef inline void end_rollout(Agent* agent, bint truncated) noexcept nogil:
    agent.rollout.returns[agent.episodes] = agent.rollout.total
    agent.rollout.truncations[agent.episodes] = truncated
    agent.rollout.total, agent.rollout.discount, agent.rollout.step = 0.0, 1.0, 0


cdef inline void observe_rollout(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    agent.rollout.total += agent.rollout.discount * step.reward
    agent.rollout.discount *= agent.gamma
    agent.rollout.step += 1
    if step.terminated:
        end_rollout(agent, False)


cdef inline void truncate_rollout(Rule _rule, Agent* agent, int64_t _state) noexcept nogil:
    end_rollout(agent, True)


cdef inline int64_t planned_action(Agent* agent, int64_t state, uint64_t _bits) noexcept nogil:
    """The action for this step, or -1 if there is no plan or a mask rules the action out."""
    if agent.rollout.actions_by_step == NULL:
        return -1
    cdef int64_t action = agent.rollout.actions_by_step[agent.rollout.step * agent.n_states + state]
    return action if agent.legal == NULL or agent.legal[pair_of(agent, state, action)] else -1


cdef inline double planned_probability(Agent* agent, int64_t state, int64_t action) noexcept nogil:
    cdef int64_t planned = planned_action(agent, state, 0)
    return -1.0 if planned < 0 else planned == action
