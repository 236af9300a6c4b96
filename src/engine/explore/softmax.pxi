# Each action in proportion to exp(Q / temperature).

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from agent cimport Agent, Storage
from policies cimport count_legal
from scalar cimport sharpness_at, softmax_weight


cdef inline void weigh_softmax(Storage storage, Agent* agent, int64_t state) noexcept nogil:
    cdef int64_t rank, n = count_legal(agent, state)
    cdef double sharpness = sharpness_at(exploration_at(agent, state)), top = -INFINITY
    cdef double* weights = agent.action_weights
    for rank in range(n):
        weights[rank] = legal_value(storage, agent, state, rank)
        top = max(top, weights[rank])
    for rank in range(n):
        weights[rank] = softmax_weight(weights[rank], top, sharpness)
