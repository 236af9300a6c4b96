# Thompson sampling: draw a mean for each arm from its posterior, and take the arm whose draw is highest.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent, Storage, Stream
from policies cimport count_legal, nth_legal
from streams cimport below, draw, seed_stream


cdef int64_t best_drawn_action(Storage _storage, Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    cdef Stream stream
    cdef int64_t rank, action, best = 0, ties = 0
    cdef double drawn, top = -INFINITY, noise = reward_noise(agent, state)
    seed_stream(&stream, &bits)
    for rank in range(count_legal(agent, state)):
        action = nth_legal(agent, state, rank)
        drawn = draw_mean(agent, pair_of(agent, state, action), noise, &stream)
        if drawn == top:
            ties += 1
            best = action if below(draw(&stream), ties) == 0 else best
        elif drawn > top:
            top, best, ties = drawn, action, 1
    return best


cdef void weigh_unknown(Storage _storage, Agent* agent, int64_t state) noexcept nogil:
    """The chance that an arm's draw is the highest has no closed form."""
    cdef int64_t rank
    for rank in range(count_legal(agent, state)):
        agent.action_weights[rank] = NAN
