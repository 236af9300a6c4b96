# Building the alias table that samples a model's outcomes.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t, uintptr_t

from portable cimport bits_of
from sampling cimport Sample, Sampler, Slot, Span, sample_outcome, start_at


cdef inline void put_outcome(
    const OutcomeColumns* source, int64_t outcome, Slot* slot, double* noise, int side
) noexcept nogil:
    cdef uint64_t code = 2 * <uint64_t>source.next_state[outcome]
    if source.reward != NULL:
        code += source.terminated[outcome] != 0
        slot.reward[side] = source.reward[outcome]
    slot.codes |= code << (32 * side)
    if noise != NULL:
        noise[side] = source.reward_std[outcome]


cdef void fill_slots(
    const OutcomeColumns* source, int64_t first, int64_t count, Slot* slots, double* noise, int64_t width,
    double* mass, int64_t* pool,
) noexcept nogil:
    """Share `count` outcomes among `width` slots, which have room for width + 1 of them.

    Each slot takes all that is left of a light outcome, and tops it up from a heavy one. With none heavy,
    any two are enough for a slot. Light outcomes stack from the pool's start, heavy ones from its end.
    """
    cdef int64_t item, light, other, column, n_light = 0, heavy = width + 1
    for item in range(width + 1):
        mass[item] = source.probability[first + item] * width if item < count else 0.0
        if mass[item] < 1.0:
            pool[n_light] = item
            n_light += 1
        else:
            heavy -= 1
            pool[heavy] = item
    for column in range(width):
        if n_light > 0:
            n_light -= 1
            light = pool[n_light]
        else:
            light = pool[heavy]
            heavy += 1
        if heavy <= width:
            other = pool[heavy]
            heavy += 1
        else:
            n_light -= 1
            other = pool[n_light]
        slots[column].threshold = bits_of(column + max(mass[light], 0.0))
        put_outcome(source, first + min(light, count - 1), slots + column, noise, 0)
        put_outcome(source, first + min(other, count - 1), slots + column, noise, 1)
        noise += 2 * (noise != NULL)
        mass[other] -= 1.0 - mass[light]
        if mass[other] < 1.0:
            pool[n_light] = other
            n_light += 1
        else:
            heavy -= 1
            pool[heavy] = other


cdef bint are_bounded(const double* values, int64_t size) noexcept nogil:
    cdef int64_t index
    for index in range(size if values != NULL else 0):
        if fabs(values[index]) >= 1e100:
            return False
    return True


cdef class AliasTable:
    """Samples the outcomes and starts of a model whose arrays have been checked."""

    cdef Sampler sampler
    cdef list memory
    cdef int64_t n_pairs
    cdef readonly bint is_bounded  # no reward is so large that one-step rules could diverge on it
    cdef readonly tuple layout  # tables with equal layouts can share vector lanes

    def __cinit__(self, outcomes, start, int64_t n_actions, junction=None):
        cdef const int64_t[::1] offsets = outcomes.offsets
        cdef int64_t pair, count, widest = 1, ragged_slots = 0
        self.memory = []
        self.n_pairs = len(start) * n_actions
        for pair in range(self.n_pairs):
            count = offsets[pair + 1] - offsets[pair]
            widest = max(widest, count)
            ragged_slots += max(count - 1, min(count, 1))
        self.sampler.real_width = self.sampler.width = max(widest - 1, 1)
        self.sampler.stochastic = widest > 1 or outcomes.reward_std is not None or junction is not None
        # Padding every pair to the widest saves a look-up, and is worth a bounded amount of memory.
        ragged = self.sampler.width > 1 and self.n_pairs * self.sampler.width > 2 * ragged_slots + 8192
        ragged = ragged or junction is not None  # only that path looks for a junction
        n_slots = ragged_slots if ragged else self.n_pairs * self.sampler.width
        self.add_outcomes(outcomes, offsets, ragged, n_slots)
        self.sampler.starts = self.slots_of_states(start, &self.sampler.start_width)
        self.sampler.only_start = start.argmax() if np.count_nonzero(start) == 1 else -1
        self.sampler.junction = -1 if junction is None else len(start)
        if junction is not None:
            self.sampler.junction_slots = self.slots_of_states(junction, &self.sampler.junction_width)
        self.layout = (self.sampler.stochastic, ragged, outcomes.reward_std is not None, self.is_bounded)
        self.sampler.outgrows_cache = not ragged and n_slots * sizeof(Slot) > 1 << 20

    cdef void* zeros(self, int64_t n_bytes) except NULL:
        """Aligned, so that no slot straddles two cache lines."""
        cdef uint8_t[::1] space = np.zeros(n_bytes + 64, np.uint8)
        self.memory.append(space)
        return <void*>((<uintptr_t>&space[0] + 63) & ~<uintptr_t>63)

    cdef add_outcomes(self, outcomes, const int64_t[::1] offsets, bint ragged, int64_t n_slots):
        cdef int64_t pair, count, first = 0, width = self.sampler.width, size = offsets[self.n_pairs]
        cdef OutcomeColumns source = columns_of(outcomes)
        cdef Slot* slots = <Slot*>self.zeros(n_slots * sizeof(Slot))
        cdef Span* spans = <Span*>self.zeros(self.n_pairs * sizeof(Span)) if ragged else NULL
        cdef double* noise = <double*>self.zeros(16 * n_slots) if source.reward_std != NULL else NULL
        cdef double[::1] mass = np.empty(width + 1)
        cdef int64_t[::1] pool = np.empty(width + 1, np.int64)
        for pair in range(self.n_pairs):
            count = offsets[pair + 1] - offsets[pair]
            if ragged:
                width = max(count - 1, min(count, 1))
                spans[pair] = Span(first if count else 0, width)
            if count > 0:
                fill_slots(
                    &source, offsets[pair], count, slots + first,
                    NULL if noise == NULL else noise + 2 * first, width, &mass[0], &pool[0],
                )
            first += width
            if pair & 0xFFF == 0:
                PyErr_CheckSignals()
        self.sampler.slots, self.sampler.spans, self.sampler.noise = slots, spans, noise
        self.is_bounded = are_bounded(source.reward, size) and are_bounded(source.reward_std, size)

    cdef const Slot* slots_of_states(self, distribution, int64_t* n_slots) except NULL:
        states = distribution.nonzero()[0]
        cdef const double[::1] probability = distribution[states]
        cdef const int32_t[::1] indices = states.astype(np.int32)
        cdef int64_t count = len(states), width = max(count - 1, 1)
        cdef OutcomeColumns source = OutcomeColumns(
            <double*>&probability[0], <int32_t*>&indices[0], NULL, NULL, NULL
        )
        cdef Slot* slots = <Slot*>self.zeros(width * sizeof(Slot))
        cdef double[::1] mass = np.empty(width + 1)
        cdef int64_t[::1] pool = np.empty(width + 1, np.int64)
        fill_slots(&source, 0, count, slots, NULL, width, &mass[0], &pool[0])
        n_slots[0] = width
        return slots

    @property
    def address(self):
        """Of the `Sampler`, which is valid while this table lives."""
        return <uintptr_t>&self.sampler

    def draw(self, int64_t pair, double uniform):
        """The outcome at `uniform` in [0, 1): next state, reward, terminated, reward's standard deviation."""
        if not (0 <= pair < self.n_pairs and 0.0 <= uniform < 1.0):
            raise ValueError(f"cannot sample pair {pair} at {uniform}")
        cdef Sample sample = sample_outcome(&self.sampler, pair, uniform)
        std = 0.0 if self.sampler.noise == NULL else self.sampler.noise[sample.source]
        return sample.next_state, sample.reward, sample.terminated, std

    def draw_start(self, double uniform):
        if not 0.0 <= uniform < 1.0:
            raise ValueError(f"cannot sample a start at {uniform}")
        return start_at(&self.sampler, uniform)
