# Solving a model one strong component at a time, each after all those that it leads to.
#
# A component is solved twice: for its values v, and then for a bound e on their error, which is the optimal
# value of the same choices when each pays its own rounding (see pyrltab/solvers/bracket.py).

cdef enum:
    FIRST_SWEEPS = 3  # before sweeps are judged by their rate
    EVALUATION_COST = 16  # in sweeps; what an elimination takes when it adds few links
    MOST_SWEEPS = 400  # with each evaluation counted at that cost
    MOST_WORK = 60  # of an elimination, for each outcome
    MOST_DISCOUNTED_STATES = 256  # in more, sweeps outwards from the rewards do better
    MOST_CHAIN_STATES = 1000  # in a component that `Equations` would solve as quickly


cdef inline double until_leaving(
    const Table* table, double gamma, int32_t state, int64_t choice, const double* v
) noexcept nogil:
    """The value of repeating a choice until it leaves its state, whose own entry of v must be 0."""
    cdef double total = 0, leaves = 0
    cdef int64_t outcome
    cdef bint may_stay = False
    for outcome in range(table.first_outcome[choice], table.first_outcome[choice + 1]):
        total += table.weight[outcome] * v[table.target[outcome]]
        leaves += table.weight[outcome] * (table.target[outcome] != state)
        may_stay |= table.target[outcome] == state
    total = table.reward[choice] + gamma * total
    return total / ((1 - gamma) + gamma * leaves) if may_stay and total != 0 else total


@cython.final
cdef class ComponentSolver:
    """Fills `v`, `error` and `policy`, and stops at a component that needs a more general method.

    Those have loops that need never end, or are so well connected that sweeps and elimination are both slow.
    Without `error` the model must be a chain that ends, whose values are found to rounding.
    """

    cdef Rows rows
    cdef Table whole
    cdef const int32_t[::1] order, starts
    cdef double[::1] v, error
    cdef int64_t[::1] policy
    cdef double gamma, defect, reward_error
    cdef bint proves
    cdef int64_t most_sweeps, since_poll
    cdef readonly int64_t iterations

    # One component, numbered from 0, with self-loops solved and all ways out leading to the end.
    cdef Table part
    cdef const int32_t* members
    cdef int32_t[::1] local  # 1 more than each member's number, and 0 for any other state
    cdef int64_t[::1] first_choice, first_outcome, greedy
    cdef int32_t[::1] target
    cdef double[::1] weight, reward, pivot, x
    cdef Elimination system
    cdef int64_t[::1] factorised  # the policy that `system` holds
    cdef bint has_factors, fills_in

    def __init__(self, Rows rows, order, starts, double gamma, rounding, int64_t max_iter, v, error, policy):
        self.rows, self.whole, self.order, self.starts, self.gamma = rows, rows.table, order, starts, gamma
        self.v, self.error, self.policy, self.proves = v, error, policy, error is not None
        self.defect, self.reward_error = rounding.defect, rounding.reward_error
        self.local = np.zeros(len(v), np.int32)
        self.most_sweeps, self.iterations = min(max_iter, <int64_t>MOST_SWEEPS), 1

    def advance(self, int64_t component):
        """Solve components from this one on. Return the first that is left, or their number."""
        cdef int32_t size
        with nogil:
            while component < self.starts.shape[0] - 1:
                self.members = &self.order[self.starts[component]]
                size = self.starts[component + 1] - self.starts[component]
                if size == 1 and not self.solve_state(self.members[0]):
                    break
                if size > 1 and not self.solve_loops(size):
                    break
                component += 1
                poll(&self.since_poll, 16)
        self.system = self.x = self.target = self.weight = self.reward = self.pivot = None
        self.first_choice = self.first_outcome = self.greedy = self.factorised = None
        return component

    cdef inline double excess(self, int32_t state, int64_t choice, Advantage found) noexcept nogil:
        """The most by which a choice may beat v; for the policy's choice, the most by which they differ."""
        cdef double net = fabs(found.net) if choice == self.policy[state] else found.net
        net += self.defect * fabs(self.v[state])
        return net + (12 * ROUNDOFF + self.defect) * found.gross + self.reward_error

    cdef inline bint solve_state(self, int32_t state) noexcept nogil:
        """A component of one state takes one backup."""
        cdef const Table* table = &self.whole
        cdef int64_t choice, first = table.first_choice[state], last = table.first_choice[state + 1]
        cdef int64_t best_choice = first
        cdef double q, best = -INFINITY, error = 0, gamma = self.gamma, pivot
        cdef Advantage found
        for choice in range(first, last):
            q = until_leaving(table, gamma, state, choice, &self.v[0])
            best_choice += (choice - best_choice) & -<int64_t>(q > best)
            best = larger(q, best)
        self.v[state], self.policy[state] = best, best_choice
        if not self.proves:
            return isfinite(best)
        for choice in range(first, last):
            found = advantage_of(table, gamma, state, choice, &self.v[0], &self.error[0])
            pivot = (1 - gamma) + gamma * found.leaves
            if pivot > 0:
                error = larger(error, (self.excess(state, choice, found) + gamma * found.inherited) / pivot)
        self.error[state] = error
        return isfinite(best + error)

    cdef int solve_loops(self, int32_t size) except -1 nogil:
        cdef int32_t i, most = MOST_DISCOUNTED_STATES if self.gamma < 1 else INT32_MAX
        cdef bint is_solved
        for i in range(size):
            self.local[self.members[i]] = i + 1
        is_solved = self.gamma == 1 and self.solve_level(size)
        if not is_solved and size <= (most if self.proves else <int32_t>MOST_CHAIN_STATES):
            self.make_room(size)
            is_solved = self.load(size) and self.solve_part()
        for i in range(size):
            self.local[self.members[i]] = 0
        return is_solved

    cdef int solve_level(self, int32_t size) except -1 nogil:
        """If nothing is paid inside and all ways out are worth the same, that is every state's value."""
        cdef Table whole = self.whole
        cdef int64_t choice, outcome, width
        cdef int32_t i, state, target
        cdef double low = INFINITY, high = -INFINITY, error = 0, inherited = 0, worth, gross, leak
        for i in range(size):
            state = self.members[i]
            for choice in range(whole.first_choice[state], whole.first_choice[state + 1]):
                worth, gross, leak = whole.reward[choice], fabs(whole.reward[choice]), 0
                for outcome in range(whole.first_outcome[choice], whole.first_outcome[choice + 1]):
                    target = whole.target[outcome]
                    if self.local[target] == 0:
                        worth += whole.weight[outcome] * self.v[target]
                        gross += whole.weight[outcome] * fabs(self.v[target])
                        leak += whole.weight[outcome]
                        inherited = larger(inherited, self.error[target]) if self.proves else 0
                if leak > 0:
                    width = whole.first_outcome[choice + 1] - whole.first_outcome[choice]
                    gross *= (2 * width + 4) * ROUNDOFF
                    low, high = smaller(low, worth / leak), larger(high, worth / leak)
                    error = larger(error, (gross + self.reward_error) / leak + self.defect * fabs(high))
                    if not high - low <= 16 * ROUNDOFF * fabs(high) < INFINITY:
                        return False
                elif worth != 0:
                    return False
            self.policy[state] = whole.first_choice[state]
            poll(&self.since_poll, first_edge(&whole, state + 1) - first_edge(&whole, state))
        if low > high:
            low = high = 0
        # A policy need only leave, unless staying would be better.
        if self.proves and high != 0 and not self.head_out(size, high < 0):
            return False
        error += high - low + inherited
        for i in range(size):
            self.v[self.members[i]] = high
            if self.proves:
                self.error[self.members[i]] = error
        return True

    cdef int head_out(self, int32_t size, bint by_every_choice) except -1 nogil:
        """Find a policy that leaves, in a few sweeps. If asked, show too that no policy can stay."""
        cdef Table whole = self.whole
        cdef int32_t left = size, sweep, i, state
        cdef int64_t choice, outcome
        cdef bint leads_out = False
        # A member's number is negated once it is known to lead out.
        for sweep in range(2 * EVALUATION_COST):
            for i in range(size if left else 0):
                state = self.members[size - 1 - i if sweep % 2 else i]
                if self.local[state] < 0:
                    continue
                for choice in range(whole.first_choice[state], whole.first_choice[state + 1]):
                    leads_out = False
                    for outcome in range(whole.first_outcome[choice], whole.first_outcome[choice + 1]):
                        leads_out |= self.local[whole.target[outcome]] <= 0
                    if leads_out != by_every_choice:
                        break
                if leads_out:
                    self.local[state], self.policy[state], left = -self.local[state], choice, left - 1
                poll(&self.since_poll, first_edge(&whole, state + 1) - first_edge(&whole, state))
        for i in range(size if left else 0):
            self.local[self.members[i]] = i + 1
        return left == 0

    cdef int make_room(self, int32_t size) except -1 nogil:
        cdef int64_t i, state, n_choices = 0, n_outcomes = 0
        for i in range(size):
            state = self.members[i]
            n_choices += self.whole.first_choice[state + 1] - self.whole.first_choice[state]
            n_outcomes += first_edge(&self.whole, state + 1) - first_edge(&self.whole, state)
        n_outcomes += n_choices
        if (
            self.system is None or size >= self.x.shape[0] or n_choices >= self.pivot.shape[0]
            or n_outcomes > self.target.shape[0]
        ):
            with gil:
                # Pages that are never written cost nothing.
                self.first_choice, self.greedy, self.factorised = np.empty((3, 2 * <int64_t>size), np.int64)
                self.first_outcome, self.x = np.empty(2 * n_choices, np.int64), np.empty(2 * <int64_t>size)
                self.target, self.weight = np.empty(2 * n_outcomes, np.int32), np.empty(2 * n_outcomes)
                self.reward, self.pivot = np.empty((2, 2 * n_choices))
                self.system = Elimination(2 * <int64_t>size, n_outcomes)
        self.part = Table(
            size, &self.first_choice[0], &self.first_outcome[0], &self.target[0], &self.weight[0],
            &self.reward[0],
        )
        return 0

    cdef int load(self, int32_t size) except -1 nogil:
        """Copy the component, with gamma as a chance of ending. Return False if standing still gains."""
        cdef Table whole = self.whole
        cdef int64_t choice, outcome, n_choices = 0, n_outcomes = 0, first
        cdef int32_t i, state, target
        cdef double weight, reward, leak, pivot
        self.first_choice[0] = self.first_outcome[0] = self.x[size] = 0
        self.has_factors = self.fills_in = False
        for i in range(size):
            state = self.members[i]
            for choice in range(whole.first_choice[state], whole.first_choice[state + 1]):
                first, reward, leak, pivot = n_outcomes, whole.reward[choice], 1 - self.gamma, 0
                for outcome in range(whole.first_outcome[choice], whole.first_outcome[choice + 1]):
                    target, weight = whole.target[outcome], self.gamma * whole.weight[outcome]
                    if self.local[target] == 0:
                        reward += weight * self.v[target]
                        leak += weight
                    elif target != state:
                        self.target[n_outcomes], self.weight[n_outcomes] = self.local[target] - 1, weight
                        n_outcomes += 1
                        pivot += weight
                pivot += leak
                self.pivot[n_choices] = pivot
                if pivot == 0:  # standing still for ever counts as an end
                    if reward > 0:
                        return False
                    reward, leak, pivot = -INFINITY if reward < 0 else 0, 1, 1
                if leak > 0:
                    self.target[n_outcomes], self.weight[n_outcomes] = size, leak
                    n_outcomes += 1
                for outcome in range(first, n_outcomes if pivot != 1 else first):
                    self.weight[outcome] /= pivot
                self.reward[n_choices] = reward / pivot
                n_choices += 1
                self.first_outcome[n_choices] = n_outcomes
            self.first_choice[i + 1] = n_choices
            poll(&self.since_poll, n_outcomes - first_edge(&self.part, i))
        return True

    cdef int solve_part(self) except -1 nogil:
        cdef int32_t i, size = self.part.n_states
        cdef int64_t choice
        cdef double inherited, margin
        for i in range(size):
            self.x[i], self.greedy[i] = 0, self.first_choice[i]
        if self.proves and not self.maximise(0):
            return False
        if not self.proves and not self.evaluate():
            return False
        for i in range(size):
            self.v[self.members[i]] = self.x[i]
            self.policy[self.members[i]] = self.original(i, self.greedy[i])
        if not self.proves:
            return True

        margin, inherited = self.pay_excess() / 2, self.inherited_error(size)
        # The margin is what shows that the policy ends. Only values of 0 need no such proof.
        for i in range(size):
            if margin == 0 and self.x[i] != 0:
                return False
        for choice in range(self.first_choice[size]):
            self.reward[choice] += margin
        self.fill(0)
        if self.has_factors:
            self.substitute()
            for i in range(size):  # those factors may be of an earlier policy, which loses
                self.x[i] = larger(self.x[i], 0)
        if not self.maximise(margin / 2):
            return False
        for i in range(size):
            self.error[self.members[i]] = inherited + self.x[i]
        return True

    cdef inline int64_t original(self, int32_t i, int64_t choice) noexcept nogil:
        return self.whole.first_choice[self.members[i]] + choice - self.first_choice[i]

    cdef inline void fill(self, double value) noexcept nogil:
        cdef int32_t i
        for i in range(self.part.n_states):
            self.x[i] = value

    cdef double pay_excess(self) except? -1 nogil:
        """Make each choice's reward its excess. Return the greatest."""
        cdef double greatest = 0
        cdef int64_t choice, own
        cdef Advantage found
        cdef int32_t i, state
        for i in range(self.part.n_states):
            state = self.members[i]
            for choice in range(self.first_choice[i], self.first_choice[i + 1]):
                if self.pivot[choice] > 0:
                    own = self.original(i, choice)
                    found = advantage_of(&self.whole, self.gamma, state, own, &self.v[0], NULL)
                    self.reward[choice] = self.excess(state, own, found) / self.pivot[choice]
                else:
                    self.reward[choice] -= self.v[state]
                    if choice == self.greedy[i]:
                        self.reward[choice] = fabs(self.reward[choice])
                greatest = larger(greatest, self.reward[choice])
            poll(&self.since_poll, first_edge(&self.part, i + 1) - first_edge(&self.part, i))
        return greatest

    cdef double inherited_error(self, int32_t size) noexcept nogil:
        """The greatest of any state that the component leads to. Its own states have none yet."""
        cdef double greatest = 0
        cdef int64_t outcome, state
        cdef int32_t i
        for i in range(size):
            state = self.members[i]
            for outcome in range(first_edge(&self.whole, state), first_edge(&self.whole, state + 1)):
                greatest = larger(greatest, self.error[self.whole.target[outcome]])
        return greatest

    cdef int maximise(self, double goal) except -1 nogil:
        """Sweep x until it changes by no more than `goal`, or with a goal of 0, than rounding.

        Whenever the sweeps still needed would cost more, jump to the exact values of the greedy policy.
        """
        cdef int64_t spent = 0, sweeps = 0, run = 0, evaluations = 0
        cdef double size, last = INFINITY, before_last = INFINITY, floor, affordable
        cdef Change change
        while spent < MOST_SWEEPS and sweeps < self.most_sweeps:
            change = self.sweep()
            spent, sweeps, run = spent + 1, sweeps + 1, run + 1
            size = larger(-change.low, change.high)
            floor = 8 * ROUNDOFF * (1 + evaluations) * change.magnitude
            if not isfinite(size) or 0 < goal < 4 * floor:
                return False
            if size <= larger(goal, floor):
                self.iterations = max(self.iterations, sweeps)
                return True
            affordable = MOST_SWEEPS - spent if self.fills_in else EVALUATION_COST
            if run >= FIRST_SWEEPS and size * pow(size / before_last, affordable / 2) > larger(goal, floor):
                if self.fills_in or not (self.evaluate() or self.fills_in):
                    return False
                spent, run, evaluations = spent + EVALUATION_COST, 0, evaluations + 1
            before_last, last = last, size
        return False

    cdef Change sweep(self) except * nogil:
        cdef Change change = Change(INFINITY, -INFINITY, 0)
        cdef int64_t start = 0, stop, size = self.part.n_states
        cdef int64_t stride = 1 + WORK_BETWEEN_POLLS * size // first_edge(&self.part, size)
        while start < size:
            stop = min(start + stride, size)
            improve_states(&self.part, 1, &self.x[0], &self.x[0], &self.greedy[0], NULL, start, stop, &change)
            poll(&self.since_poll, first_edge(&self.part, stop) - first_edge(&self.part, start))
            start = stop
        return change

    cdef int evaluate(self) except -1 nogil:
        """Set x to the greedy policy's values. Return False if it never ends, or if elimination fills in."""
        cdef int32_t i, size = self.part.n_states
        for i in range(size):
            self.system.waiting[i], self.factorised[i] = i, self.greedy[i]
        self.system.load(&self.part, &self.factorised[0], size, 1)
        self.fills_in = not self.system.factorise(MOST_WORK * <double>self.system.n_links + 100_000)
        self.has_factors = not self.fills_in
        if self.has_factors:
            self.fill(1)
            self.system.push(&self.x[0], NULL, False)
            self.system.pull(&self.x[0], False)
            for i in range(size):
                self.has_factors &= self.x[i] < LONGEST_ELIMINATED
        if self.has_factors:
            self.substitute()
        return self.has_factors

    cdef void substitute(self) noexcept nogil:
        cdef int32_t i
        for i in range(self.part.n_states):
            self.x[i] = self.reward[self.factorised[i]]
        self.system.push(&self.x[0], NULL, False)
        self.system.pull(&self.x[0], False)
