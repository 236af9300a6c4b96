# The posterior of each arm's mean: beta for Bernoulli rewards, and otherwise normal. The table has its mean.

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from agent cimport Agent, Arm, Rule, Step, Stream
from streams cimport standard_gamma, standard_normal


cdef inline void observe_thompson(Rule _rule, Agent* agent, const Step* step) noexcept nogil:
    cdef int64_t pair = pair_of(agent, step.state, step.action)
    cdef Arm* arm = agent.thompson.arms + pair
    cdef double surprise = step.reward - arm.mean, prior = agent.thompson.prior_pulls
    arm.pulls += 1.0
    arm.mean += surprise / arm.pulls
    arm.squares += surprise * (step.reward - arm.mean)
    agent.td_error = step.reward - agent.values[pair]
    cdef double pull = (agent.thompson.prior_mean - arm.mean) * prior / (arm.pulls + prior)
    store(agent, step.state, step.action, arm.mean + pull)


cdef inline double reward_noise(const Agent* agent, int64_t state) noexcept nogil:
    """If none was given, the standard deviation of all the state's rewards, which errs on the high side."""
    cdef const Arm* arms = agent.thompson.arms + pair_of(agent, state, 0)
    cdef double pulls = 0.0, total = 0.0, squares = 0.0
    cdef int64_t at
    if agent.thompson.is_bernoulli or agent.thompson.noise > 0.0:
        return agent.thompson.noise
    for at in range(agent.n_actions):
        pulls += arms[at].pulls
        total += arms[at].pulls * arms[at].mean
    cdef double mean = total / max(pulls, 1.0)
    for at in range(agent.n_actions):
        squares += arms[at].squares + arms[at].pulls * (arms[at].mean - mean) * (arms[at].mean - mean)
    return sqrt(squares / max(pulls - 1.0, 1.0))


cdef inline double draw_mean(const Agent* agent, int64_t pair, double noise, Stream* stream) noexcept nogil:
    """With no prior, an arm that was never pulled comes first."""
    cdef double pulls = agent.thompson.arms[pair].pulls + agent.thompson.prior_pulls
    cdef double wins, mean = agent.values[pair]
    if agent.thompson.is_bernoulli:
        wins = standard_gamma(stream, pulls * mean)
        return wins / max(wins + standard_gamma(stream, pulls - pulls * mean), 1e-305)
    return mean + noise * standard_normal(stream) / sqrt(pulls) if pulls > 0.0 else INFINITY
