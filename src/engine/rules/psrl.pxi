# Posterior sampling. Osband, Russo and Van Roy, 2013.
#
# A pair's next state has a Dirichlet posterior, and its mean reward a normal one. The drawn chances are laid
# out by next state, so that a backup runs along all the pairs at once.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from agent cimport Agent, Outcome, Stream
from portable cimport rarely
from streams cimport below, draw, standard_gamma, standard_normal


cdef void draw_model(Agent* agent) noexcept nogil:
    cdef int64_t pair, following, n_pairs = count_cells(agent)
    cdef double prior = agent.posterior.prior_count or 1.0 / agent.n_states, endings, paid, total, weight
    cdef Stream stream = agent.planning
    cdef const Outcome* outcome
    cdef double* chances
    cdef int32_t index
    memset(agent.posterior.chances, 0, agent.n_states * n_pairs * sizeof(double))
    for pair in range(n_pairs):
        chances, index = agent.posterior.chances + pair, agent.model.pairs[pair].first
        endings = paid = 0.0
        while index >= 0:
            outcome = agent.model.outcomes + index
            if outcome.terminated:
                endings += outcome.count
            else:
                chances[outcome.next_state * n_pairs] = outcome.count
            paid, index = paid + outcome.count * outcome.reward, outcome.same_pair
        weight = agent.model.pairs[pair].count + 1.0
        agent.posterior.rewards[pair] = (
            paid + agent.posterior.reward_std * sqrt(weight) * standard_normal(&stream)
        ) / weight
        total = standard_gamma(&stream, prior + endings) if agent.posterior.can_end else 0.0
        for following in range(agent.n_states):
            chances[following * n_pairs] = standard_gamma(&stream, prior + chances[following * n_pairs])
            total += chances[following * n_pairs]
        if rarely(total < 1e-300):  # so small a prior puts all the chance on one state
            chances[below(draw(&stream), agent.n_states) * n_pairs] = total = 1.0
        weight = 1.0 / total
        for following in range(agent.n_states):
            chances[following * n_pairs] *= weight
    agent.planning = stream


cdef inline void back_up_drawn(const Agent* agent, const double* later, double* q) noexcept nogil:
    cdef int64_t pair, following, n_pairs = count_cells(agent)
    cdef const double* chances = agent.posterior.chances
    cdef double value
    memcpy(q, agent.posterior.rewards, n_pairs * sizeof(double))
    for following in range(agent.n_states):
        value = later[following]
        for pair in range(n_pairs):
            q[pair] += chances[pair] * value
        chances += n_pairs
