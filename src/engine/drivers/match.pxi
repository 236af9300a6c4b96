# A run of a game as Python holds it, for `play` and for sweeps.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t

from agent cimport ANY_RULE, NO_FAULT, NO_STATE
from runs cimport Tally
from sampling cimport Sampler
from streams cimport draw, seed_stream, split_mix


cpdef uint64_t seat_seed(uint64_t seed, int64_t seat) noexcept:
    """The seed of a player that has none, from that of the run."""
    cdef uint64_t counter = split_mix(&seed) ^ (0xD1B54A32D192ED03ULL * <uint64_t>(seat + 1))
    return split_mix(&counter) >> 1


def reseed(Core core not None, uint64_t seed):
    seed_streams(&core.agent, seed)


def draw_seed(Core core not None):
    return draw(&core.agent.world) >> 1


def second_seat(Core core not None):
    """Room for another open episode of an agent that has none open."""
    cdef Core parked = Core.__new__(Core)
    parked.spec, parked.agent = core.spec, core.agent
    parked.agent.owner = <void*>parked
    parked.arrays = core.arrays | {
        key: core.arrays[key].copy() for key in core.arrays.keys() & EPISODIC_ARRAYS
    }
    bind_arrays(&parked.agent, parked.arrays)
    return parked


def swap_seats(Core core not None, Core parked not None):
    """For a game that Python steps. The arrays change hands too, so that the table may grow meanwhile."""
    swap_episodes(core.agent.rule, &core.agent, &parked.agent)
    core.agent.owner, parked.agent.owner = <void*>core, <void*>parked
    for key in EPISODIC_ARRAYS.intersection(core.arrays):
        core.arrays[key], parked.arrays[key] = parked.arrays[key], core.arrays[key]
    bind_arrays(&core.agent, core.arrays)
    find_regions(core.arrays, &core.regions)


@cython.final
cdef class Match:
    """Agents in their seats, and how far their game has got. Python advances it in slices."""

    cdef Play play
    cdef list parked, templates, kept
    cdef object move
    cdef bint needs_gil
    cdef double* carried  # what each seat's open episode had earned at the last point
    cdef int64_t steps_at_point
    cdef const int64_t[::1] edges
    cdef bint by_episodes
    cdef double[:, ::1] rows
    cdef readonly list cores
    cdef readonly int64_t points  # those of a sweep that are done

    def __cinit__(self, list cores not None, learns, int64_t stable_steps, bint copies):
        """With `copies`, the agents are templates for each run that `restart` begins."""
        cdef Core core
        cdef Seat* seat
        if copies:
            self.templates, workers = cores, {core: blank_copy(core) for core in cores}
            cores = [workers[core] for core in cores]
        self.cores, self.parked = cores, [None] * len(cores)
        self.kept = [zeros_on_line(np.zeros(len(cores) * size, np.uint8)) for size in (sizeof(Seat), 8)]
        self.play.seats = self.play.active = <Seat*>start_of(self.kept[0])
        self.play.n_seats, self.play.stability.span = len(cores), stable_steps
        self.carried = <double*>start_of(self.kept[1])
        for index, core in enumerate(cores):
            seat = self.play.seats + <int64_t>index
            seat.agent, seat.learns, seat.is_watched = &core.agent, learns[index], core.spec.is_control
            self.needs_gil |= core.runs_in_python()

    def use_table(self, table, payoffs, turn, int64_t n_states, int64_t n_joint, int64_t time_limit):
        self.kept += [table, payoffs, turn]
        self.play.game = GameTable(
            <Sampler*><uintptr_t>(0 if table is None else table.address), <double*>start_of(payoffs),
            <int32_t*>address_of(turn, 4 * n_states), n_states, n_joint, time_limit,
        )

    def use_function(self, move):
        """`move()` takes a step, and returns each player's reward and whether the episode is over."""
        self.move = move

    def keep_curves(self, returns, lengths):
        """`returns` has a row for each seat."""
        cdef int64_t index, capacity = len(lengths[0])
        self.kept += [returns, lengths]
        for index in range(self.play.n_seats):
            self.play.seats[index].curve = Curve(
                <double*>address_of(returns[index], 8 * capacity),
                <double*>address_of(lengths[index], 8 * capacity), 0, capacity, 1, 1.0,
            )

    def record_into(self, int64_t index, columns):
        """The caller keeps the columns alive. They begin with the rows recorded so far."""
        cdef LogColumns* rows = &self.play.seats[index].recording
        cdef int64_t size = rows.size
        rows[0] = log_columns(columns, len(columns.state))
        rows.size = size

    def recorded(self, int64_t index):
        return self.play.seats[index].recording.size

    def restart(self, uint64_t seed):
        cdef Play* play = &self.play
        cdef Core core, parked, template
        cdef Setup setup
        cdef Seat* seat
        cdef int64_t index
        for index, core in enumerate(self.cores):
            seat, is_first = play.seats + index, self.cores.index(core) == index
            if self.templates is not None and is_first:
                template = self.templates[index]
                setup.template, setup.regions = &template.agent, &template.regions
                copy_template(seat.agent, &setup, True)
                restart(seat.agent, seat_seed(seed, index))
            if not is_first and self.move is None:
                parked = self.parked[index] = second_seat(core)
                seat.parked = &parked.agent
            seat.agent.in_world, seat.step.state, seat.episode_return = False, NO_STATE, 0.0
            seat.tally, self.carried[index] = Tally(0, 0, 0.0, 0.0), 0.0
        seed_stream(&play.world, &seed)
        play.state = play.last_state = NO_STATE
        play.steps = play.episodes = play.episode_steps = self.points = self.steps_at_point = 0
        play.stability.seen, play.stability.changed_at = stamp_of_seats(ANY_RULE, play, play.n_seats), 0
        play.is_stable = play.has_failed = False

    cpdef advance(self, int64_t steps, int64_t episodes):
        """Go on until the run has taken that many in all, or is stable, or an agent has a fault."""
        cdef int64_t index
        if self.move is not None:
            while may_go_on(&self.play, steps, episodes):
                rewards, is_over = self.move()
                for index in range(self.play.n_seats):
                    self.play.seats[index].episode_return += rewards[index]
                count_move(ANY_RULE, &self.play, self.play.n_seats, is_over)
        elif self.needs_gil:
            play_until(&self.play, steps, episodes)
        else:
            with nogil:
                play_until(&self.play, steps, episodes)

    def aim_at(self, const int64_t[::1] edges, bint by_episodes, double[:, ::1] rows):
        """Make `advance_all` stop at the last of `edges`. Each point that is passed gets a row.

        It holds the steps, the episodes and their lengths; then for each seat its returns and its rewards.
        """
        self.edges, self.by_episodes, self.rows = edges, by_episodes, rows

    cdef inline bint has_arrived(self) noexcept nogil:
        return self.points + 1 == self.edges.shape[0] or self.play.has_failed

    cdef inline int64_t steps_at_next_point(self) noexcept nogil:
        return ENDLESS if self.by_episodes else self.edges[self.points + 1]

    cdef inline int64_t episodes_at_next_point(self) noexcept nogil:
        return self.edges[self.points + 1] if self.by_episodes else ENDLESS

    cdef int advance_points(self, int64_t steps) except -1 nogil:
        """By up to that many steps."""
        cdef int64_t most = self.play.steps + steps
        while not self.has_arrived():
            if self.move is None:
                play_until(&self.play, min(most, self.steps_at_next_point()), self.episodes_at_next_point())
            else:
                with gil:
                    self.advance(min(most, self.steps_at_next_point()), self.episodes_at_next_point())
            if self.play.has_failed or may_go_on(
                &self.play, self.steps_at_next_point(), self.episodes_at_next_point()
            ):
                break
            self.write_point(&self.rows[self.points, 0])
            self.points += 1
        return 0

    cdef void write_point(self, double* row) noexcept nogil:
        cdef int64_t index
        cdef Seat* seat = self.play.seats
        row[0], self.steps_at_point = self.play.steps - self.steps_at_point, self.play.steps
        row[1], row[2] = seat.tally.episodes, seat.tally.lengths
        for index in range(self.play.n_seats):
            seat = self.play.seats + index
            row[3 + 2 * index] = seat.tally.returns
            row[4 + 2 * index] = seat.tally.returns + seat.episode_return - self.carried[index]
            seat.tally, self.carried[index] = Tally(0, 0, 0.0, 0.0), seat.episode_return

    def finish(self):
        """An agent keeps the open episode of its first seat. Those of its other seats are cut short."""
        cdef Seat* seat
        cdef Core core
        cdef int64_t index
        try:
            for index, core in enumerate(self.cores):
                seat = self.play.seats + index
                if seat.parked != NULL and seat.agent.fault == NO_FAULT:
                    activate(ANY_RULE, &self.play, seat)
                    core.cut_episode(False)
        finally:
            activate(ANY_RULE, &self.play, self.play.seats)

    def take_fault(self):
        """Clear every fault. Returns the seat, name and detail of the first, or raises a rule's own error."""
        cdef Core core
        found, error = None, None
        for index, core in reversed(list(enumerate(self.cores))):
            if core.agent.fault != NO_FAULT:
                found, error = (index, FAULTS.get(core.agent.fault), core.agent.fault_detail), core.error
                core.agent.fault, core.error = NO_FAULT, None
        if error is not None:
            raise error
        return found

    def summary(self, int64_t index):
        """As `LearnCall.summary`, for one seat."""
        cdef Seat* seat = self.play.seats + index
        return seat.curve.size, seat.curve.block, seat.tally, seat.tally.returns + seat.episode_return

    @property
    def steps(self):
        return self.play.steps

    @property
    def episodes(self):
        return self.play.episodes

    @property
    def state(self):
        return self.play.last_state

    @property
    def is_stable(self):
        return self.play.is_stable

    @property
    def has_failed(self):
        return self.play.has_failed
