# Sparse Gaussian elimination of (I - gamma P) v = r, as the removal of states from a Markov chain.
#
# A pivot is the sum of the ways out of a state, never 1 minus the way back, so nothing is subtracted and even
# a chain that takes 1e30 steps to end keeps its digits (Grassmann, Taksar and Heyman, 1985). States with few
# links go first (Markowitz, 1957), so chains, trees and acyclic models cost linear time in any numbering.

# Links never underflow to 0, so a pivot is 0 only in a set of states that truly cannot be left.
cdef double FAINTEST = 1e-300
cdef double LONGEST_ELIMINATED = 1e250  # steps; over more, those faint links decide the values
LONGEST_EPISODE = LONGEST_ELIMINATED

cdef enum:
    MOST_FILL = 1 << 26  # links, a gigabyte, beyond what the chain itself needs

cdef struct Link:
    int32_t state
    double weight

cdef struct Links:
    int64_t start
    int32_t length
    int32_t capacity

cdef struct Node:
    Links out
    Links into  # until the state is removed, this has no weights and may list removed states
    double leak  # the chance of ending or being discounted away; once the state is removed, its pivot
    int32_t n_into
    bint queued
    bint removed


cdef void* resized(void* memory, int64_t size) except NULL nogil:
    memory = realloc(memory, size + 1)
    if memory == NULL:
        with gil:
            raise MemoryError(f"could not allocate {size:,} bytes to solve a policy's equations")
    return memory


cdef class Elimination:
    """A factorisation that can pause when it proves expensive, and go on later."""

    cdef Node* nodes
    cdef Link* links
    cdef int32_t* order  # removed states, then the queue of those about to be
    cdef int32_t* waiting
    cdef int32_t* slot  # scratch: each state's place in one row, or -1
    cdef double* onward  # scratch: the weight of each link out of the state being removed, or 0
    cdef int32_t size, n_removed, n_queued, n_waiting
    cdef int64_t n_links, most_links, capacity, since_poll
    cdef double threshold, work

    def __cinit__(self, int64_t n_states, int64_t n_outcomes):
        self.most_links = MOST_FILL + 8 * n_states + 2 * n_outcomes
        self.nodes = <Node*>resized(NULL, n_states * sizeof(Node))
        self.order = <int32_t*>resized(NULL, n_states * sizeof(int32_t))
        self.waiting = <int32_t*>resized(NULL, n_states * sizeof(int32_t))
        self.slot = <int32_t*>resized(NULL, n_states * sizeof(int32_t))
        self.onward = <double*>resized(NULL, n_states * sizeof(double))

    def __dealloc__(self):
        free(self.nodes)
        free(self.links)
        free(self.order)
        free(self.waiting)
        free(self.slot)
        free(self.onward)

    def begin(self, Rows chain, double gamma):
        cdef int32_t state
        with nogil:
            for state in range(chain.table.n_states):
                self.waiting[state] = state
            self.load(&chain.table, chain.table.first_choice, chain.table.n_states, gamma)

    def advance(self, double budget):
        """Go on while the total work looks set to stay within the budget. Return whether it is finished."""
        cdef bint finished
        with nogil:
            finished = self.factorise(budget)
        return finished

    def solve(self, double[::1] values, bint transposed):
        """Turn rewards into values in place; or, transposed, a start distribution into visits."""
        with nogil:
            self.push(&values[0], NULL, transposed)
            self.pull(&values[0], transposed)

    cdef inline int reserve(self, Links* row, int64_t capacity) except -1 nogil:
        """Move a row to the end of the pool, with room for `capacity` links."""
        cdef int64_t i
        if self.n_links + capacity > self.capacity:
            self.links = <Link*>resized(self.links, 2 * (self.n_links + capacity) * sizeof(Link))
            self.capacity = 2 * (self.n_links + capacity)
        for i in range(row.length):
            self.links[self.n_links + i] = self.links[row.start + i]
        row.start, row.capacity = self.n_links, <int32_t>capacity
        self.n_links += capacity
        return 0

    cdef inline int append(self, Links* row, int32_t state, double weight) except -1 nogil:
        if row.length == row.capacity:
            self.reserve(row, min(2 * <int64_t>row.length + 2, self.size))
        self.links[row.start + row.length] = Link(state, weight)
        row.length += 1
        return 0

    cdef int load(
        self, const Table* table, const int64_t* choice, int32_t size, double gamma
    ) except -1 nogil:
        """Start on the first `size` states in `waiting`, which `choice` must not lead out of."""
        cdef int32_t i, j, state, target
        cdef int64_t outcome, first, last
        cdef double weight
        cdef Node* node
        self.size = self.n_waiting = size
        self.n_removed = self.n_queued = self.n_links = 0
        self.threshold = self.work = 0
        for i in range(size):
            self.nodes[self.waiting[i]] = Node(Links(0, 0, 0), Links(0, 0, 0), 1 - gamma, 0, False, False)
            self.slot[self.waiting[i]], self.onward[self.waiting[i]] = -1, 0
        for i in range(size):
            state = self.waiting[i]
            node = &self.nodes[state]
            first, last = table.first_outcome[choice[state]], table.first_outcome[choice[state] + 1]
            self.reserve(&node.out, min(last - first, size))
            for outcome in range(first, last):
                target, weight = table.target[outcome], larger(gamma * table.weight[outcome], FAINTEST)
                if target == table.n_states:
                    node.leak += weight
                elif self.slot[target] >= 0:
                    self.links[node.out.start + self.slot[target]].weight += weight
                elif target != state:
                    self.slot[target] = node.out.length
                    self.nodes[target].n_into += 1
                    self.append(&node.out, target, weight)
            for j in range(node.out.length):
                self.slot[self.links[node.out.start + j].state] = -1
            poll(&self.since_poll, last - first)
        for i in range(size):
            self.reserve(&self.nodes[self.waiting[i]].into, self.nodes[self.waiting[i]].n_into)
        for i in range(size):
            node = &self.nodes[self.waiting[i]]
            for j in range(node.out.length):
                self.append(&self.nodes[self.links[node.out.start + j].state].into, self.waiting[i], 0)
            poll(&self.since_poll, node.out.length)
        return 0

    cdef inline double cost(self, int32_t state) noexcept nogil:
        return <double>self.nodes[state].n_into * self.nodes[state].out.length

    cdef inline bint affords(self, double budget) noexcept nogil:
        return self.work <= budget and self.n_links <= self.most_links

    cdef inline void enqueue(self, int32_t state, double threshold) noexcept nogil:
        if not self.nodes[state].queued and self.cost(state) <= threshold:
            self.nodes[state].queued = True
            self.order[self.n_queued] = state
            self.n_queued += 1

    cdef int factorise(self, double budget) except -1 nogil:
        """Pass over the states, removing those no dearer than a threshold that rises as they run out."""
        cdef int32_t i, state, kept
        cdef double cheapest
        while self.n_removed < self.size:
            if not self.affords(budget - self.threshold * (self.size - self.n_removed) / 3):
                return False
            kept, cheapest = 0, INFINITY
            for i in range(self.n_waiting):
                state = self.waiting[i]
                if self.affords(budget):
                    self.enqueue(state, self.threshold)
                while self.n_removed < self.n_queued:
                    self.remove(self.order[self.n_removed])
                    self.n_removed += 1
                if not self.nodes[state].queued:
                    self.waiting[kept] = state
                    kept += 1
                    cheapest = smaller(cheapest, self.cost(state))
            if kept > 0.98 * self.n_waiting and self.affords(budget):
                self.threshold = larger(1.3 * self.threshold, cheapest)
            self.work += self.n_waiting
            poll(&self.since_poll, self.n_waiting)
            self.n_waiting = kept
        return True

    cdef int remove(self, int32_t state) except -1 nogil:
        """Reroute every link into a state to where the state leads."""
        cdef Node* node = &self.nodes[state]
        cdef double pivot = node.leak, weight
        cdef int32_t i, source, kept = 0
        cdef Link link
        for i in range(node.out.length):
            link = self.links[node.out.start + i]
            pivot += link.weight
            self.onward[link.state] = link.weight
        for i in range(node.into.length):
            source = self.links[node.into.start + i].state
            if not self.nodes[source].removed:
                weight = self.bypass(source, state, pivot)
                self.links[node.into.start + kept] = Link(source, weight)
                kept += 1
                self.enqueue(source, 0)
        node.into.length, node.leak, node.removed = kept, pivot, True
        for i in range(node.out.length):
            link = self.links[node.out.start + i]
            self.onward[link.state] = 0
            self.nodes[link.state].n_into -= 1
            self.enqueue(link.state, 0)
        return 0

    cdef double bypass(self, int32_t source, int32_t state, double pivot) except -1 nogil:
        """Replace the link from source to state by links to the state's successors. Return its weight."""
        cdef Node* node = &self.nodes[source]
        cdef Link* links = self.links + node.out.start
        cdef const double* onward = self.onward
        cdef int32_t i = 0, missing = self.nodes[state].out.length - (onward[source] > 0)
        cdef double weight, share
        while links[i].state != state:
            i += 1
        weight = links[i].weight
        node.out.length -= 1
        links[i] = links[node.out.length]
        share = weight / pivot if pivot > 0 else 0
        if pivot == 0:
            node.leak += weight
        elif self.nodes[state].leak > 0:
            node.leak += larger(share * self.nodes[state].leak, FAINTEST)
        for i in range(node.out.length):
            links[i].weight += share * onward[links[i].state]
            missing -= onward[links[i].state] > 0
        if missing:
            self.fill_in(source, self.nodes[state].out, share)
        self.work += 30 + node.out.length * (3 if missing else 1)
        poll(&self.since_poll, node.out.length)
        return weight

    cdef int fill_in(self, int32_t source, Links onward, double share) except -1 nogil:
        """Give source those of the onward links that it lacks."""
        cdef Links* row = &self.nodes[source].out
        cdef Link link
        cdef int32_t i
        for i in range(row.length):
            self.slot[self.links[row.start + i].state] = i
        for i in range(onward.length):
            link = self.links[onward.start + i]
            if self.slot[link.state] < 0 and link.state != source:
                self.append(row, link.state, larger(share * link.weight, FAINTEST))
                self.append(&self.nodes[link.state].into, source, 0)
                self.nodes[link.state].n_into += 1
        for i in range(row.length):
            self.slot[self.links[row.start + i].state] = -1
        return 0

    cdef void push(self, double* values, double* gross, bint transposed) noexcept nogil:
        """Forward substitution. If the chain might never end, `gross` must hold the rewards' magnitudes."""
        cdef int32_t i, j, state
        cdef Links row
        cdef Link link
        cdef double pivot
        for i in range(self.size):
            state = self.order[i]
            row = self.nodes[state].out if transposed else self.nodes[state].into
            pivot = self.nodes[state].leak
            if pivot > 0 or gross == NULL:
                values[state] /= pivot
            else:
                values[state] = endless_total(values[state], gross[state])
            for j in range(row.length):
                link = self.links[row.start + j]
                values[link.state] += link.weight * values[state]
                if gross != NULL and pivot > 0:
                    gross[link.state] += link.weight / pivot * gross[state]

    cdef void pull(self, double* values, bint transposed) noexcept nogil:
        """Back substitution."""
        cdef int32_t i, j, state
        cdef Links row
        cdef double total
        for i in range(self.size - 1, -1, -1):
            state = self.order[i]
            row, total = self.nodes[state].into if transposed else self.nodes[state].out, 0
            for j in range(row.length):
                total += self.links[row.start + j].weight * values[self.links[row.start + j].state]
            if row.length:
                values[state] += total / self.nodes[state].leak


cpdef double endless_total(double net, double gross) noexcept nogil:
    """The sum of rewards that go on for ever, given their mean and their mean magnitude."""
    if gross == 0:
        return 0
    if fabs(net) <= 1e-10 * gross:
        return NAN
    return INFINITY if net > 0 else -INFINITY
