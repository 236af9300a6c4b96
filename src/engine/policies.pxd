# Legal actions and fixed policies, which single runs and lanes read alike.

from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent
from scalar cimport unit
from streams cimport below


cdef inline int64_t count_legal(const Agent* agent, int64_t state) noexcept nogil:
    return agent.n_actions if agent.choices == NULL else agent.n_legal[state]


cdef inline int64_t nth_legal(const Agent* agent, int64_t state, int64_t rank) noexcept nogil:
    return rank if agent.choices == NULL else agent.choices[state * agent.n_actions + rank]


cdef inline int64_t any_legal(const Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    if agent.choices == NULL:
        return below(bits, agent.n_actions)
    return nth_legal(agent, state, below(bits, agent.n_legal[state]))


cdef inline int64_t fixed_policy_action(const Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    """The first action whose cumulative probability exceeds the draw, by a search without branches."""
    if agent.cumulative == NULL:
        return any_legal(agent, state, bits)
    cdef int64_t half, action = 0, candidates = agent.n_actions
    cdef const double* row = agent.cumulative + state * candidates
    cdef double uniform = unit(bits)
    while candidates > 1:
        half = candidates >> 1
        action += half * (row[action + half - 1] <= uniform)
        candidates -= half
    return action
