# Which states lead where, whatever the probabilities and rewards.

cdef class Predecessors:
    """For each state, and for the end, the choices that can lead to it."""

    cdef Rows rows
    cdef int64_t[::1] first
    cdef int32_t[::1] choices
    cdef const int32_t[::1] owner

    def __init__(self, Rows rows, const int32_t[::1] owner):
        cdef Table table = rows.table
        cdef int64_t state, choice, outcome, since_poll = 0, size = first_edge(&table, table.n_states)
        cdef int64_t[::1] first = np.zeros(<int64_t>table.n_states + 3, np.int64)
        cdef int32_t[::1] choices = np.empty(size, np.int32)
        self.rows, self.owner, self.first, self.choices = rows, owner, first, choices
        with nogil:
            for outcome in range(size):
                first[table.target[outcome] + 2] += 1
                poll(&since_poll, 0)
            for state in range(table.n_states + 1):
                first[state + 2] += first[state + 1]
            for choice in range(owner.shape[0]):
                for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                    choices[first[table.target[outcome] + 1]] = <int32_t>choice
                    first[table.target[outcome] + 1] += 1
                poll(&since_poll, table.first_outcome[choice + 1] - table.first_outcome[choice])

    def search(self, const int64_t[::1] goals, const uint8_t[::1] allowed=None):
        """Search backwards from distinct `goals`, through the allowed choices.

        Return the states found, nearest first, and each state's fewest steps to a goal (-1 for none).
        """
        cdef int64_t size = self.rows.table.n_states + 1
        cdef int64_t head = 0, tail = goals.shape[0], edge, since_poll = 0
        cdef int32_t state, source
        cdef bint all_allowed = allowed is None
        found, steps = np.empty(size, np.int32), np.full(size, -1, np.int32)
        found[:tail], steps[goals] = goals, 0
        cdef int32_t[::1] queue = found, distance = steps
        with nogil:
            while head < tail:
                state = queue[head]
                head += 1
                for edge in range(self.first[state], self.first[state + 1]):
                    source = self.owner[self.choices[edge]]
                    if distance[source] < 0 and (all_allowed or allowed[self.choices[edge]]):
                        distance[source] = distance[state] + 1
                        queue[tail] = source
                        tail += 1
                poll(&since_poll, self.first[state + 1] - self.first[state])
        return found[:tail], steps

    def prune(self, uint8_t[::1] allowed):
        """Forbid every choice that can lead to a state with no allowed choice, until none is left."""
        cdef Table table = self.rows.table
        cdef int32_t[::1] left = np.zeros(table.n_states, np.int32)
        cdef int32_t[::1] stuck = np.empty(table.n_states, np.int32)
        cdef int64_t choice, edge, count = 0, since_poll = 0
        cdef int32_t state
        with nogil:
            for choice in range(allowed.shape[0]):
                left[self.owner[choice]] += allowed[choice]
            for state in range(table.n_states):
                if left[state] == 0:
                    stuck[count] = state
                    count += 1
            while count:
                count -= 1
                state = stuck[count]
                for edge in range(self.first[state], self.first[state + 1]):
                    choice = self.choices[edge]
                    if allowed[choice]:
                        allowed[choice] = False
                        left[self.owner[choice]] -= 1
                        if left[self.owner[choice]] == 0:
                            stuck[count] = self.owner[choice]
                            count += 1
                poll(&since_poll, self.first[state + 1] - self.first[state])


def approaching_choices(Rows rows, const int32_t[::1] distance, const uint8_t[::1] allowed=None):
    """In each state, of the allowed choices that can reduce `distance`, the one that leaves least on average.

    A state with no such choice gets -1.
    """
    cdef Table table = rows.table
    cdef int64_t state, choice, outcome, since_poll = 0
    cdef int32_t remaining
    cdef double mean, best
    cdef bint approaches, all_allowed = allowed is None
    result = np.full(table.n_states, -1, np.int64)
    cdef int64_t[::1] chosen = result
    with nogil:
        for state in range(table.n_states):
            best = INFINITY
            for choice in range(table.first_choice[state], table.first_choice[state + 1]):
                if not (all_allowed or allowed[choice]):
                    continue
                mean, approaches = 0, False
                for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                    remaining = distance[table.target[outcome]]
                    approaches |= 0 <= remaining < distance[state]
                    mean += table.weight[outcome] * (remaining if remaining >= 0 else table.n_states)
                if approaches and mean < best:
                    best, chosen[state] = mean, choice
            poll(&since_poll, first_edge(&table, state + 1) - first_edge(&table, state))
    return result


def stays_within(Rows rows, const int32_t[::1] group):
    """For each choice, whether all its outcomes are in its own state's group."""
    cdef Table table = rows.table
    cdef int64_t state, choice, outcome, since_poll = 0
    result = np.ones(table.first_choice[table.n_states], np.bool_)
    cdef uint8_t[::1] stays = result
    with nogil:
        for state in range(table.n_states):
            for choice in range(table.first_choice[state], table.first_choice[state + 1]):
                for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                    stays[choice] &= group[table.target[outcome]] == group[state]
            poll(&since_poll, first_edge(&table, state + 1) - first_edge(&table, state))
    return result


def strong_components(Rows rows):
    """The states in an order that puts each strong component after all that it leads to (Pearce, 2016).

    Also where each component begins in that order, and then the number of states. Within a component, a state
    follows those that a depth-first search found through it, which is a good order for sweeps.
    """
    cdef Table table = rows.table
    cdef int32_t n = table.n_states, root, state, lowest = 0, reached, depth = 0, n_seen = 0
    cdef int32_t n_done = 0, n_waiting = 0, n_components = 0, first
    cdef int64_t edge = 0, stop, since_poll = 0
    ordered, beginnings = np.empty(n, np.int32), np.empty(<int64_t>n + 1, np.int32)
    cdef int32_t[::1] order = ordered, starts = beginnings, waiting = np.empty(n, np.int32)
    # 0 if unseen; then when it was seen; then the earliest that it leads to; and at last the greatest number.
    cdef int32_t[::1] rank = np.zeros(<int64_t>n + 1, np.int32)
    cdef int64_t[:, ::1] path = np.empty((n, 3), np.int64)
    with nogil:
        rank[n] = INT32_MAX
        # States are often numbered as they were found, so going down keeps the search shallow.
        for root in range(n - 1, -1, -1):
            state = root
            while rank[root] != INT32_MAX:
                if rank[state] == 0:
                    n_seen += 1
                    rank[state] = lowest = n_seen
                    edge = first_edge(&table, state)
                stop, reached = first_edge(&table, state + 1), 1
                while edge < stop and reached != 0:
                    reached = rank[table.target[edge]]
                    lowest = min(lowest, reached) if reached != 0 else lowest
                    edge += reached != 0
                if reached == 0:  # the edge is looked at again on the way back
                    path[depth, 0], path[depth, 1], path[depth, 2] = state, edge, lowest
                    state, depth = table.target[edge], depth + 1
                    continue
                poll(&since_poll, stop - first_edge(&table, state))
                waiting[n_waiting], first = state, n_waiting
                n_waiting += 1
                if lowest < rank[state]:
                    rank[state] = lowest
                else:
                    while first > 0 and rank[waiting[first - 1]] >= lowest:
                        first -= 1
                    starts[n_components] = n_done
                    n_components += 1
                    for edge in range(first, n_waiting):
                        order[n_done], rank[waiting[edge]] = waiting[edge], INT32_MAX
                        n_done += 1
                    n_waiting = first
                if depth > 0:
                    depth -= 1
                    state, edge, lowest = <int32_t>path[depth, 0], path[depth, 1], <int32_t>path[depth, 2]
        starts[n_components] = n
    return ordered, beginnings[:n_components + 1]


def downstream_first(Rows chain):
    """A chain's states in an order that puts each after its likeliest successor, cycles aside."""
    cdef Table table = chain.table
    cdef int32_t n = table.n_states, root, state, likeliest, depth, count = 0
    cdef int64_t outcome, since_poll = 0
    cdef double heaviest
    result = np.empty(n, np.int32)
    cdef int32_t[::1] order = result, path = np.empty(n, np.int32)
    cdef uint8_t[::1] seen = np.zeros(n + 1, np.uint8)
    with nogil:
        seen[n] = True
        for root in range(n):
            state, depth = root, 0
            while not seen[state]:
                seen[state], path[depth] = True, state
                depth += 1
                likeliest, heaviest = n, 0
                for outcome in range(table.first_outcome[state], table.first_outcome[state + 1]):
                    if table.weight[outcome] > heaviest and table.target[outcome] != state:
                        likeliest, heaviest = table.target[outcome], table.weight[outcome]
                poll(&since_poll, table.first_outcome[state + 1] - table.first_outcome[state])
                state = likeliest
            while depth:
                depth -= 1
                order[count] = path[depth]
                count += 1
    return result


def reverse(Rows chain):
    """The offsets, targets and weights of a chain's transposed matrix, without the end."""
    cdef Table table = chain.table
    cdef int32_t n = table.n_states, state
    cdef int64_t outcome, place, since_poll = 0, size = table.first_outcome[n]
    offsets = np.zeros(<int64_t>n + 3, np.int64)
    targets, weights = np.empty(size, np.int32), np.empty(size)
    cdef int64_t[::1] first = offsets
    cdef int32_t[::1] target = targets
    cdef double[::1] weight = weights
    with nogil:
        for outcome in range(size):
            first[table.target[outcome] + 2] += 1
            poll(&since_poll, 0)
        for state in range(n + 1):
            first[state + 2] += first[state + 1]
        for state in range(n):
            for outcome in range(table.first_outcome[state], table.first_outcome[state + 1]):
                place = first[table.target[outcome] + 1]
                first[table.target[outcome] + 1] += 1
                target[place], weight[place] = state, table.weight[outcome]
                poll(&since_poll, 0)
    return offsets[:n + 1], targets[:first[n]], weights[:first[n]]
