# The solvers' view of a model, and the loops that build one model from another.

cdef struct Table:
    # State s owns choices first_choice[s] to first_choice[s + 1], and choice c owns outcomes
    # first_outcome[c] to first_outcome[c + 1]. The target n_states is the end of the episode.
    int32_t n_states
    const int64_t* first_choice
    const int64_t* first_outcome
    const int32_t* target
    const double* weight
    const double* reward


cdef class Rows:
    """A model's arrays, held so that a kernel call need not unpack them."""

    cdef Table table
    cdef object arrays

    def __init__(
        self,
        const int64_t[::1] first_choice,
        const int64_t[::1] first_outcome,
        const int32_t[::1] target,
        const double[::1] weight,
        const double[::1] reward,
    ):
        self.arrays = (first_choice, first_outcome, target, weight, reward)
        self.table.n_states = <int32_t>(first_choice.shape[0] - 1)
        self.table.first_choice = &first_choice[0]
        self.table.first_outcome = &first_outcome[0]
        self.table.target = &target[0] if target.shape[0] else NULL
        self.table.weight = &weight[0] if weight.shape[0] else NULL
        self.table.reward = &reward[0] if reward.shape[0] else NULL


cdef inline int64_t first_edge(const Table* table, int64_t state) noexcept nogil:
    """The outcomes of all a state's choices lie together, from here."""
    return table.first_outcome[table.first_choice[state]]


cdef struct Sum:
    double total
    double excess


cdef inline void add(Sum* running, double term) noexcept nogil:
    """Kahan's summation, whose error does not grow with the number of terms."""
    cdef double corrected = term - running.excess
    cdef double total = running.total + corrected
    running.excess = (total - running.total) - corrected
    running.total = total


cdef inline double row_defect(const double* p, int64_t count) noexcept nogil:
    """How far probabilities sum from 1. Rounded to multiples of 2**-51 they add exactly; the rest is tiny."""
    cdef double coarse = -1, fine = 0, part
    cdef int64_t i
    for i in range(count):
        part = (p[i] + 2) - 2
        coarse += part
        fine += p[i] - part
    return fabs(coarse + fine)


def expected_rewards(Rows rows, const double[::1] paid, double[::1] reward, int64_t start, int64_t stop):
    """Average each choice's rewards. Return the widest row, and the two figures of `Rounding`."""
    cdef Table table = rows.table
    cdef int64_t choice, outcome, first, last, widest = 0
    cdef double term, gross, defect = 0, cancelled = 0
    cdef Sum mean
    with nogil:
        for choice in range(table.first_choice[start], table.first_choice[stop]):
            first, last = table.first_outcome[choice], table.first_outcome[choice + 1]
            defect = larger(defect, row_defect(table.weight + first, last - first))
            widest = max(widest, last - first)
            outcome = first + 1
            while outcome < last and paid[outcome] == paid[first]:
                outcome += 1
            if outcome == last:
                reward[choice] = paid[first]
                continue
            mean, gross = Sum(0, 0), 0
            for outcome in range(first, last):
                term = table.weight[outcome] * paid[outcome]
                gross += fabs(term)
                add(&mean, term)
            # A fair bet must come out as exactly 0, or repeating it would seem to pay without bound.
            reward[choice] = 0 if fabs(mean.total) < 4 * ROUNDOFF * gross else mean.total
            cancelled = larger(cancelled, gross - fabs(mean.total))
    return widest, defect, cancelled


def gathered_offsets(Rows rows, const int64_t[::1] choices):
    """Where each of `choices` would begin if their outcomes were laid end to end."""
    cdef const int64_t* first = rows.table.first_outcome
    cdef int64_t row, total = 0, since_poll = 0
    result = np.empty(choices.shape[0] + 1, np.int64)
    cdef int64_t[::1] offsets = result
    with nogil:
        offsets[0] = 0
        for row in range(choices.shape[0]):
            total += first[choices[row] + 1] - first[choices[row]]
            offsets[row + 1] = total
            poll(&since_poll, 0)
    return result


def gather(
    Rows rows, const int64_t[::1] choices, const int32_t[::1] rename, Rows into, int64_t start, int64_t stop
):
    """Fill states start to stop of the new model `into` with `choices`, renaming targets if asked."""
    cdef Table source = rows.table, table = into.table
    cdef int32_t* target = <int32_t*>table.target
    cdef double* weight = <double*>table.weight
    cdef double* reward = <double*>table.reward
    cdef int64_t row, outcome, shift
    cdef bint renames = rename is not None
    with nogil:
        for row in range(table.first_choice[start], table.first_choice[stop]):
            reward[row] = source.reward[choices[row]]
            shift = source.first_outcome[choices[row]] - table.first_outcome[row]
            for outcome in range(table.first_outcome[row], table.first_outcome[row + 1]):
                weight[outcome] = source.weight[outcome + shift]
                if renames:
                    target[outcome] = rename[source.target[outcome + shift]]
                else:
                    target[outcome] = source.target[outcome + shift]


def roomy_offsets(Rows rows, const int64_t[::1] policy):
    """Offsets for a policy's chain, with room in each state for any of its choices that is little wider."""
    cdef Table table = rows.table
    cdef int64_t state, choice, own, room, width, since_poll = 0
    result = np.empty(<int64_t>table.n_states + 1, np.int64)
    cdef int64_t[::1] offsets = result
    with nogil:
        offsets[0] = 0
        for state in range(table.n_states):
            room = own = table.first_outcome[policy[state] + 1] - table.first_outcome[policy[state]]
            for choice in range(table.first_choice[state], table.first_choice[state + 1]):
                width = table.first_outcome[choice + 1] - table.first_outcome[choice]
                room = max(room, width if width <= own + own // 8 + 2 else 0)
            offsets[state + 1] = offsets[state] + room
            poll(&since_poll, table.first_choice[state + 1] - table.first_choice[state])
    return result


def refill(Rows rows, const int64_t[::1] policy, int64_t[::1] held, Rows into, int64_t start, int64_t stop):
    """Bring a chain from the policy `held` to `policy`, padding with zero weights.

    Return whether every choice fitted.
    """
    cdef Table source = rows.table, chain = into.table
    cdef int32_t* target = <int32_t*>chain.target
    cdef double* weight = <double*>chain.weight
    cdef int64_t state, first, width, place, room, i
    cdef bint fitted = True
    with nogil:
        for state in range(start, stop):
            if policy[state] == held[state]:
                continue
            first, place = source.first_outcome[policy[state]], chain.first_outcome[state]
            width = source.first_outcome[policy[state] + 1] - first
            room = chain.first_outcome[state + 1] - place
            if width > room:
                fitted = False
                break
            for i in range(room):
                target[place + i] = source.target[first + (i if i < width else 0)]
                weight[place + i] = source.weight[first + i] if i < width else 0
            (<double*>chain.reward)[state], held[state] = source.reward[policy[state]], policy[state]
    return fitted


def isolate(Rows rows, int64_t start, int64_t stop):
    """Rewrite a new model so that these states read all others from a second copy of the values."""
    cdef Table table = rows.table
    cdef int32_t* target = <int32_t*>table.target
    cdef int64_t outcome
    with nogil:
        for outcome in range(first_edge(&table, start), first_edge(&table, stop)):
            target[outcome] += 0 if start <= target[outcome] < stop else table.n_states + 1


def fold_self_loops(Rows rows, double gamma, int64_t start, int64_t stop):
    """Rewrite a new model in place so that each choice repeats until it leaves its state.

    The values stay the same, with gamma now part of the weights.
    """
    cdef Table table = rows.table
    cdef double* weight = <double*>table.weight
    cdef int64_t state, choice, outcome
    cdef double stays, leaves, factor
    with nogil:
        for state in range(start, stop):
            for choice in range(table.first_choice[state], table.first_choice[state + 1]):
                stays = 0
                for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                    if table.target[outcome] == state:
                        stays += weight[outcome]
                leaves = 1 - gamma * stays
                factor = 1
                if stays > 0 and leaves > 1e-12:
                    factor = 1 / leaves
                    for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                        if table.target[outcome] == state:
                            weight[outcome] = 0
                (<double*>table.reward)[choice] *= factor
                for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                    weight[outcome] *= gamma * factor
