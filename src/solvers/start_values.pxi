# The start values of many deterministic policies, each solved over only the states that it reaches.

cdef class PolicyScorer:
    cdef Rows rows
    cdef Elimination system
    cdef const int64_t[:, ::1] choice_of
    cdef const int64_t[::1] starts
    cdef const double[::1] start_probability
    cdef double gamma
    # The last policy solved: the states it reaches, and its action and choice in each.
    cdef int32_t n_reached
    cdef int32_t[::1] reached, action
    cdef int64_t[::1] choice
    cdef uint8_t[::1] is_reached
    cdef double[::1] values, gross

    def __init__(self, Rows rows, choice_of, starts, start_probability, double gamma):
        cdef int32_t n = rows.table.n_states
        self.rows, self.choice_of, self.gamma = rows, choice_of, gamma
        self.system = Elimination(n, first_edge(&rows.table, n))
        self.starts, self.start_probability = starts, start_probability
        self.reached, self.action = np.empty(n, np.int32), np.empty(n, np.int32)
        self.choice, self.is_reached = np.empty(n, np.int64), np.zeros(n + 1, np.uint8)
        self.values, self.gross = np.empty(n), np.empty(n)
        self.is_reached[n] = True

    def score(self, const int32_t[:, ::1] policies, double budget, double[::1] out, int64_t[::1] solved_as):
        """Fill `out`. Where elimination would exceed the budget, `solved_as` gets the first like policy."""
        cdef int64_t row, first_alike = -1
        cdef bint finished = False
        cdef double value = 0
        with nogil:
            for row in range(policies.shape[0]):
                if row == 0 or not self.repeats(&policies[row, 0]):
                    self.explore(&policies[row, 0], row)
                    self.system.load(&self.rows.table, &self.choice[0], self.n_reached, self.gamma)
                    finished, first_alike = self.system.factorise(budget), row
                    value = self.start_value() if finished else NAN
                out[row], solved_as[row] = value, -1 if finished else first_alike
                poll(&self.system.since_poll, self.n_reached)

    cdef bint repeats(self, const int32_t* policy) noexcept nogil:
        cdef int32_t i
        for i in range(self.n_reached):
            if policy[self.reached[i]] != self.action[i]:
                return False
        return True

    cdef inline void reach(self, int64_t state) noexcept nogil:
        if not self.is_reached[state]:
            self.is_reached[state], self.reached[self.n_reached] = True, <int32_t>state
            self.n_reached += 1

    cdef int explore(self, const int32_t* policy, int64_t row) except -1 nogil:
        cdef const Table* table = &self.rows.table
        cdef int32_t state, action
        cdef int64_t i, choice, outcome
        for i in range(self.n_reached):
            self.is_reached[self.reached[i]] = False
        self.n_reached = 0
        for i in range(self.starts.shape[0]):
            self.reach(self.starts[i])
        i = 0
        while i < self.n_reached:
            state = self.reached[i]
            action = policy[state]
            choice = self.choice_of[state, action] if 0 <= action < self.choice_of.shape[1] else -1
            if choice < 0:
                with gil:
                    raise ValueError(f"policy {row} takes action {action} in state {state}; it is illegal")
            self.action[i], self.choice[state], self.system.waiting[i] = action, choice, state
            self.values[state], self.gross[state] = table.reward[choice], fabs(table.reward[choice])
            for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                self.reach(table.target[outcome])
            poll(&self.system.since_poll, table.first_outcome[choice + 1] - table.first_outcome[choice])
            i += 1
        return 0

    cdef double start_value(self) noexcept nogil:
        cdef int64_t i
        cdef double total = 0
        self.system.push(&self.values[0], &self.gross[0] if self.gamma == 1 else NULL, False)
        self.system.pull(&self.values[0], False)
        for i in range(self.starts.shape[0]):
            total += self.start_probability[i] * self.values[self.starts[i]]
        return total

    def score_within(self, const int32_t[:, ::1] policies, int64_t horizon, double[::1] out):
        """Fill `out` with what each policy earns in `horizon` steps."""
        cdef double[:, ::1] paid = np.zeros((2, self.rows.table.n_states + 1))
        cdef int64_t row
        cdef double value = 0
        with nogil:
            for row in range(policies.shape[0]):
                if row == 0 or not self.repeats(&policies[row, 0]):
                    self.explore(&policies[row, 0], row)
                    value = self.earned_within(horizon, &paid[0, 0], &paid[1, 0])
                out[row] = value
                poll(&self.system.since_poll, self.n_reached)

    cdef double earned_within(self, int64_t horizon, double* paid, double* later) except? -1 nogil:
        """`paid` holds each state's expected reward so many steps on. Once that settles, it is multiplied."""
        cdef const Table* table = &self.rows.table
        cdef int64_t left, i, choice, outcome
        cdef int32_t state
        cdef double total = 0, gross = 0, now, expected, change
        for i in range(self.n_reached):
            paid[self.reached[i]] = self.values[self.reached[i]]
        for left in range(horizon - 1, -1, -1):
            now = change = 0
            for i in range(self.starts.shape[0]):
                now += self.start_probability[i] * paid[self.starts[i]]
            total, gross = total + now, gross + fabs(now)
            for i in range(self.n_reached):
                state = self.reached[i]
                choice, expected = self.choice[state], 0
                for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
                    expected += table.weight[outcome] * paid[table.target[outcome]]
                later[state] = self.gamma * expected
                change = max(change, fabs(later[state] - paid[state]))
            # No later step changes `paid` by more, so this bounds the error of stopping.
            if change * left * left <= 1e-16 * gross:
                return total + left * now
            paid, later = later, paid
            poll(&self.system.since_poll, self.n_reached)
        return total
