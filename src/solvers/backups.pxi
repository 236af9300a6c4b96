# Bellman backups over a range of states. A sweep whose output is its input is Gauss-Seidel.

cdef enum:
    # Longer rows are summed by halves, so rounding grows only with the logarithm of their length.
    LONGEST_RUN = 64
    SHORTLIST = 512


def summation_depth(int64_t width):
    """The most roundings that one term of `expectation` passes through, in rows up to this wide."""
    if width > LONGEST_RUN:
        return 1 + max(summation_depth(width - width // 2), summation_depth(LONGEST_RUN))
    return min(width, max(5, width // 4 + 5))


cdef double long_expectation(
    const double* p, const int32_t* to, const double* v, int64_t count
) noexcept nogil:
    cdef int64_t i, half = count // 2
    cdef double a = 0, b = 0, c = 0, d = 0
    if count > LONGEST_RUN:
        return long_expectation(p, to, v, half) + long_expectation(p + half, to + half, v, count - half)
    for i in range(0, count - 3, 4):
        a += p[i] * v[to[i]]
        b += p[i + 1] * v[to[i + 1]]
        c += p[i + 2] * v[to[i + 2]]
        d += p[i + 3] * v[to[i + 3]]
    for i in range(count - count % 4, count):
        a += p[i] * v[to[i]]
    return (a + b) + (c + d)


cdef inline double expectation(const Table* table, int64_t choice, const double* v) noexcept nogil:
    """The mean of v over a choice's outcomes. Short rows are spelt out, as a loop would cost more."""
    cdef int64_t first = table.first_outcome[choice]
    cdef int64_t count = table.first_outcome[choice + 1] - first
    cdef const double* p = table.weight + first
    cdef const int32_t* to = table.target + first
    cdef double total
    if count > 5 or count == 0:
        return long_expectation(p, to, v, count)
    total = p[0] * v[to[0]]
    if count > 1:
        total += p[1] * v[to[1]]
        if count > 2:
            total += p[2] * v[to[2]]
            if count > 3:
                total += p[3] * v[to[3]]
                if count > 4:
                    total += p[4] * v[to[4]]
    return total


cdef struct Change:
    double low
    double high
    double magnitude


cdef inline void note(Change* change, double old, double new) noexcept nogil:
    change.low = smaller(change.low, new - old)
    change.high = larger(change.high, new - old)
    change.magnitude = larger(change.magnitude, fabs(new))


cdef inline void improve_states(
    const Table* rows, double gamma, const double* v, double* out, int64_t* greedy, double* kept,
    int64_t start, int64_t stop, Change* so_far,
) noexcept nogil:
    cdef Table table = rows[0]
    cdef Change change = so_far[0]
    cdef int64_t step = 1 if start <= stop else -1
    cdef int64_t state = start - (step < 0), choice, best_choice
    cdef double q, best
    for _ in range((stop - start) * step):
        best, best_choice = -INFINITY, table.first_choice[state]
        for choice in range(table.first_choice[state], table.first_choice[state + 1]):
            q = table.reward[choice] + gamma * expectation(&table, choice, v)
            if kept != NULL:
                kept[choice] = q
            # A mask, because a branch on which action is best cannot be predicted.
            best_choice += (choice - best_choice) & -<int64_t>(q > best)
            best = larger(q, best)
        note(&change, v[state], best)
        out[state], greedy[state] = best, best_choice
        state += step
    so_far[0] = change


def improve(
    Rows rows, double gamma, const double[::1] v, double[::1] out, int64_t[::1] greedy, double[::1] kept,
    int64_t start, int64_t stop,
):
    """out(s) = max over choices of r + gamma P v, for s from start to stop, backwards if start is the larger.

    `kept`, unless None, gets every choice's value. Return the least and greatest change, and the largest
    magnitude written.
    """
    cdef double* q = NULL if kept is None else &kept[0]
    cdef Change change = Change(INFINITY, -INFINITY, 0)
    with nogil:
        improve_states(&rows.table, gamma, &v[0], &out[0], &greedy[0], q, start, stop, &change)
    return change.low, change.high, change.magnitude


def follow(Rows rows, double gamma, const double[::1] v, double[::1] out, int64_t start, int64_t stop):
    """`improve` for a chain: a model with one choice in each state."""
    cdef Table table = rows.table
    cdef const double* values = &v[0]
    cdef int64_t step = 1 if start <= stop else -1
    cdef int64_t state = start - (step < 0)
    cdef double value
    cdef Change change = Change(INFINITY, -INFINITY, 0)
    with nogil:
        for _ in range((stop - start) * step):
            value = table.reward[state] + gamma * expectation(&table, state, values)
            note(&change, values[state], value)
            out[state] = value
            state += step
    return change.low, change.high, change.magnitude


def challenge(
    Rows rows, double gamma, const double[::1] v, double[::1] out, int64_t[::1] greedy, double[::1] ceiling,
    double rise, int64_t start, int64_t stop,
):
    """`improve`, where `out` holds the values of `greedy` and no choice is worth more than ceiling + rise.

    Only the choices that might win are looked at, and their ceilings are brought down to their values.
    """
    cdef Table table = rows.table
    cdef int64_t state = start, choice = table.first_choice[start], last, i, count, owner
    cdef int64_t[SHORTLIST] choices, owners
    cdef double q, bar
    cdef Change change = Change(INFINITY, -INFINITY, 0)
    with nogil:
        # Listing the challengers first leaves no branch to mispredict while their rows are being fetched.
        while state < stop:
            count = 0
            while state < stop and count < SHORTLIST:
                bar = ceiling[greedy[state]] = out[state] - rise
                last = min(table.first_choice[state + 1], choice + SHORTLIST - count)
                while choice < last:
                    choices[count], owners[count] = choice, state
                    count += ceiling[choice] > bar
                    choice += 1
                state += choice == table.first_choice[state + 1]
            for i in range(count):
                owner = owners[i]
                q = table.reward[choices[i]] + gamma * expectation(&table, choices[i], &v[0])
                ceiling[choices[i]] = q - rise
                greedy[owner] += (choices[i] - greedy[owner]) & -<int64_t>(q > out[owner])
                out[owner] = larger(q, out[owner])
        for state in range(start, stop):
            note(&change, v[state], out[state])
    return change.low, change.high, change.magnitude


def best_choices(Rows rows, const double[::1] by_choice, int64_t[::1] greedy, int64_t start, int64_t stop):
    """Each state's first choice with the greatest entry."""
    cdef Table table = rows.table
    cdef int64_t state, choice, best_choice
    cdef double best
    with nogil:
        for state in range(start, stop):
            best, best_choice = -INFINITY, table.first_choice[state]
            for choice in range(table.first_choice[state], table.first_choice[state + 1]):
                best_choice += (choice - best_choice) & -<int64_t>(by_choice[choice] > best)
                best = larger(by_choice[choice], best)
            greedy[state] = best_choice


def choice_values(Rows rows, double gamma, const double[::1] v, double[::1] q, int64_t start, int64_t stop):
    """q = r + gamma P v for every choice of these states."""
    cdef Table table = rows.table
    cdef int64_t choice
    with nogil:
        for choice in range(table.first_choice[start], table.first_choice[stop]):
            q[choice] = table.reward[choice] + gamma * expectation(&table, choice, &v[0])


cdef struct Advantage:
    double net
    double gross  # the sum of the terms' magnitudes, to which the rounding error is proportional
    double inherited  # the mean error of the next state
    double leaves  # the chance that it is another


cdef inline Advantage advantage_of(
    const Table* table, double gamma, int64_t state, int64_t choice, const double* v, const double* error
) noexcept nogil:
    """q - v, summed from differences of v so that large values cancel before they round.

    The last two fields are filled only if there is an `error` for each state.
    """
    cdef Sum total = Sum((gamma - 1) * v[state], 0)
    cdef double term, gross = fabs(total.total) + fabs(table.reward[choice]), inherited = 0, leaves = 0
    cdef int64_t outcome
    add(&total, table.reward[choice])
    for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
        term = gamma * table.weight[outcome] * (v[table.target[outcome]] - v[state])
        add(&total, term)
        gross += fabs(term)
        if error != NULL:
            inherited += table.weight[outcome] * error[table.target[outcome]]
            leaves += table.weight[outcome] * (table.target[outcome] != state)
    return Advantage(total.total, gross, inherited, leaves)


def advantages(
    Rows rows, double gamma, const double[::1] v, double[::1] net, double[::1] gross,
    int64_t start, int64_t stop,
):
    cdef Table table = rows.table
    cdef int64_t state, choice
    cdef Advantage found
    with nogil:
        for state in range(start, stop):
            for choice in range(table.first_choice[state], table.first_choice[state + 1]):
                found = advantage_of(&table, gamma, state, choice, &v[0], NULL)
                net[choice], gross[choice] = found.net, found.gross
