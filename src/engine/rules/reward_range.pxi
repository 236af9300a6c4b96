# Refusing a reward that a rule's assumptions rule out.

from libc.stdint cimport int64_t

from agent cimport REWARD_OUT_OF_RANGE, Agent, Step
from portable cimport bits_of, usually


cdef inline bint is_in_range(Agent* agent, const Step* step) noexcept nogil:
    if usually(agent.rewards.least <= step.reward <= agent.rewards.most):
        return True
    if accepts(agent, step.state, step.reward):
        fail(agent, REWARD_OUT_OF_RANGE, <int64_t>bits_of(step.reward))
    return False
