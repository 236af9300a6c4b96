# An agent's state as Python holds it. pyrltab/agents/state.py adds the methods that this class calls.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.number cimport PyNumber_Index
from cpython.pycapsule cimport PyCapsule_New, PyCapsule_SetContext
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t, uintptr_t
from libc.string cimport memcmp, memcpy

from agent cimport (
    NO_FAULT, NO_STATE, OPEN_TABLE, RULE_FAILED, TRUNCATED_AVERAGE, TRUNCATED_LATE, WEIGHTS, Agent, Fault,
    ScheduleState, storage_of, uses_solved, uses_user,
)
from portable cimport claim, rarely, release
from pyrltab.interface cimport PYRLTAB_AGENT_CAPSULE, PYRLTAB_INTERFACE_VERSION, pyrltab_agent
from scalar cimport td_error
from schedule cimport BY_STEP, BY_VISIT


cdef class Core:
    cdef Agent agent
    cdef Regions regions
    cdef pyrltab_agent interface
    cdef unsigned long holder
    cdef object error  # what a user's rule raised, until the driver has stopped
    cdef object view  # what a user's rule is shown of the agent, when it runs in Python
    cdef readonly dict arrays
    cdef public object spec
    cdef public dict index  # in a table that grows, the row of each state; otherwise None
    cdef public bint masks_changed

    def __cinit__(self):
        self.arrays = {}
        self.agent.owner = <void*>self

    def configure(self, spec, uint64_t seed):
        """Become an agent that has seen nothing, and has no table yet."""
        cdef Agent* agent = &self.agent
        self.spec = spec
        agent.rule, agent.explorer = RULE_NUMBERS[spec.rule_name], EXPLORER_NUMBERS[spec.explorer_name]
        agent.storage = storage_of(agent.rule)
        set_params(agent, spec.params)
        agent.alpha_schedule, agent.explore_schedule = read_schedule(spec.alpha), read_schedule(spec.explore)
        restart(agent, seed)

    def install(
        self, dict arrays, int64_t n_states, int64_t capacity, int64_t n_actions, dict counters, dict index
    ):
        """Take on new arrays in one step, and derive whatever follows from them."""
        cdef Agent agent = self.agent
        cdef Regions regions
        cdef int64_t state
        if counters is not None:
            set_counters(&agent, counters)
        agent.n_states = agent.capacity = capacity
        agent.is_continuous = capacity == 0
        agent.n_actions = n_actions
        bind_arrays(&agent, arrays)
        find_regions(arrays, &regions)
        agent.ticks_each_step = (
            agent.explore_schedule.clock in (BY_STEP, BY_VISIT) or counts_choices(agent.explorer)
        )
        self.agent, self.regions, self.arrays, self.view = agent, regions, arrays, None
        if agent.legal != NULL:
            for state in range(agent.capacity):
                list_choices(&self.agent, state)
        rebuild_families(&self.agent)
        rescan_all(&self.agent)
        self.agent.n_states, self.index = n_states, index

    def set_constant(self, bint is_alpha, given):
        """Put a constant in the place of alpha's schedule, or exploration's."""
        cdef ScheduleState state = ScheduleState(0.0, given.start)
        if is_alpha:
            self.agent.alpha_schedule, self.agent.alpha = read_schedule(given), state
        else:
            self.agent.explore_schedule, self.agent.explore = read_schedule(given), state

    def set_function(self, uint64_t address):
        self.agent.user.function = address

    def expect_short_episodes(self, bint value):
        self.agent.expects_short_episodes = value

    @property
    def counters(self):
        return get_counters(&self.agent)

    @property
    def shape(self):
        return self.agent.n_states, self.agent.n_actions

    @property
    def steps(self):
        return self.agent.steps

    @property
    def td_error(self):
        return self.agent.td_error

    @property
    def in_world(self):
        return self.agent.in_world

    @cython.final
    cdef inline bint runs_in_python(self) noexcept nogil:
        return uses_user(self.agent.rule) and self.agent.user.function == 0

    @cython.final
    cdef inline int64_t index_of(self, object value, str kind) except? -1:
        """An integer as it is, and a label by its index."""
        try:
            return <int64_t>(value if type(value) is int else PyNumber_Index(value))
        except (TypeError, OverflowError):
            return self.index_of_label(value, kind)

    @cython.final
    cdef inline int64_t index_of_state(self, object state) except? -1:
        """A table that grows adds the state, if it is new."""
        if rarely(self.agent.is_continuous):
            return self.state_of_point(state, NO_STATE)
        if self.index is None:
            return self.index_of(state, "state")
        cdef int64_t row = find_state(self.index, state)
        return row if row >= 0 else add_state(self, state)

    cdef object point_of(self, object observation):
        """An observation as an array of doubles."""
        cdef int64_t dims = self.agent.linear.map.dims
        try:
            point = np.ascontiguousarray(observation, np.float64)
            if point.size == dims:
                return point
        except (TypeError, ValueError):
            pass
        raise ValueError(f"an observation must hold {dims} number{'s' * (dims > 1)}, not {observation!r}")

    cdef int64_t state_of_point(self, object observation, int64_t earlier) except -1:
        """Of a continuous observation, which follows the state `earlier` unless that is -1."""
        point = self.point_of(observation)
        cdef const double* numbers = <double*>start_of(point)
        cdef Agent* agent = &self.agent
        cdef int64_t state = (
            state_showing(agent, numbers) if earlier == NO_STATE else state_after(agent, earlier, numbers)
        )
        if state == NO_STATE:
            raise ValueError(f"the observation {observation!r} is not finite")
        return state

    def probe(self, observation):
        """A state for reading the values of an observation, clear of those that a step may be using."""
        return self.state_of_point(observation, self.agent.linear.newest + 2)

    @cython.final
    cdef inline bint has_row(self, int64_t state) noexcept:
        return <uint64_t>state < <uint64_t>self.agent.capacity or self.agent.is_continuous

    cpdef int64_t row_of(self, object state) except -1:
        """A state's row in a table that grows. One that it has not met gets the blank row after the last."""
        if self.agent.capacity == 0:
            self.sized()
        cdef int64_t row = find_state(self.index, state)
        if row < 0:
            row = find_state(self.index, as_key(state))
        return row if row >= 0 else self.agent.n_states

    @cython.final
    cdef inline int leave(self, int64_t n_states) except -1:
        """Undo `enter`, and take back the states past that many, which a refused call has added."""
        while rarely(self.agent.n_states > n_states) and self.index is not None:
            self.index.popitem()
            self.agent.n_states -= 1
        release(&self.agent.busy)
        return 0

    @cython.final
    cdef inline int enter(self) except -1:
        if rarely(not claim(&self.agent.busy)):
            raise RuntimeError(
                "this agent is already in use; give each thread its own, and in a callback only read it"
            )
        return 0

    @cython.final
    cdef inline int raise_fault(self) except -1:
        cdef Fault fault = self.agent.fault
        if rarely(fault != NO_FAULT):
            self.agent.fault = NO_FAULT
            if fault == RULE_FAILED:
                error, self.error = self.error, None
                raise error
            self.report(FAULTS[fault], self.agent.fault_detail)
        return 0

    def exclusively(self, function, bint nested=False):
        """Call `function` while no other thread can use the agent. A callback may make `nested` calls."""
        cdef unsigned long thread = PyThread_get_thread_ident()
        if nested and self.holder == thread:
            return function()
        self.enter()
        self.holder = thread
        try:
            return function()
        finally:
            self.holder = 0
            release(&self.agent.busy)

    cdef int set_mask(self, int64_t state, object mask, bint may_be_empty) except -1:
        cdef Py_buffer view
        if not (self.agent.has_declared_legal or self.agent.is_continuous) and type(mask) is ndarray:
            PyObject_GetBuffer(mask, &view, PyBUF_STRIDES)
            try:
                if view.ndim == 1 and view.itemsize == 1 and view.strides[0] == 1:
                    if self.take_mask(state, <uint8_t*>view.buf, view.len):
                        return 0
            finally:
                PyBuffer_Release(&view)
        checked = self.checked_mask(state, mask, may_be_empty)
        if checked is not None:
            self.take_mask(state, <uint8_t*>address_of(checked, len(checked)), len(checked))
        return 0

    cdef bint take_mask(self, int64_t state, const uint8_t* mask, int64_t size) except -1:
        """Make a mask the state's own. Returns false if it needs Python's closer look."""
        cdef Agent* agent = &self.agent
        cdef int64_t action, n_legal = 0, first = pair_of(agent, state, 0)
        if size != agent.n_actions:
            return False
        for action in range(size):
            if mask[action] > 1 or (not mask[action] and is_in_policy(agent, first + action)):
                return False
            n_legal += mask[action]
        if n_legal == 0:
            return False
        if agent.legal == NULL:
            if n_legal == size:
                return True
            self.add_masks()
        if memcmp(agent.legal + first, mask, size) != 0:
            memcpy(agent.legal + first, mask, size)
            list_choices(agent, state)
            self.masks_changed = True
            if agent.greedy != NULL:
                rescan(agent, state)
            tell_families_of_mask(agent, state)
        return True

    def cut_episode(self, bint strictly):
        """Close the open episode as truncated. A rule that cannot take that complains only if `strictly`."""
        cut_open_episode(&self.agent)
        if not strictly and self.agent.fault in (TRUNCATED_AVERAGE, TRUNCATED_LATE):
            self.agent.fault = NO_FAULT
        self.raise_fault()

    @cython.final
    cdef inline int solve(self) except -1:
        solve_model(&self.agent)
        return self.raise_fault() if uses_solved(self.agent.rule) else 0

    def check_table(self):
        if self.agent.storage == OPEN_TABLE:
            check_user_table(&self.agent)
            self.raise_fault()

    def read(self, str what, int64_t first=0, stop=None):
        """A copy of some states' "table", "values" or "policy", or of one state's "probabilities".

        Or, flat and whole, of the "traces", the "weights" or what a sweep keeps as "learned".
        """
        cdef Agent* agent = &self.agent
        cdef int64_t end = agent.n_states if stop is None else stop
        if not (0 <= first <= end <= agent.capacity or agent.is_continuous):
            raise IndexError(f"the table has no rows from {first} to {end}")
        cdef object out, cells = end - first
        if what != "probabilities":
            self.solve()
        if agent.has_action_values:
            cells = (end - first, agent.n_actions)
        if what == "table":
            out = np.empty(cells)
            read_table(agent, first, end, <double*>start_of(out))
        elif what == "values":
            out = np.empty(end - first)
            read_values(agent, first, end, <double*>start_of(out))
        elif what == "policy":
            out = np.empty(end - first, np.int32)
            read_policy(agent, first, end, <int32_t*>start_of(out))
        elif what == "probabilities":
            out = np.zeros(agent.n_actions)
            read_probabilities(agent, first, True, <double*>start_of(out))
        elif what == "weights":
            out = np.empty(count_weights(agent))
            read_weights(agent, <double*>start_of(out))
        elif what == "learned":
            out = np.empty(count_learned(agent))
            read_learned(agent, <double*>start_of(out))
        else:
            out = np.empty(count_weights(agent) if agent.storage == WEIGHTS else count_cells(agent))
            read_traces(agent, <double*>start_of(out))
        return out

    def replay_rows(self, log, int64_t first, int64_t stop):
        cdef LogColumns rows = log_columns(log, len(log.state))
        self.agent.in_world = False
        with nogil:
            replay_rows(&self.agent, rows, first, min(stop, rows.size))
        self.raise_fault()

    def capsule(self, owner):
        """The C interface, in a capsule that keeps `owner` alive, and its address."""
        self.interface = pyrltab_agent(
            PYRLTAB_INTERFACE_VERSION, self.agent.n_states, self.agent.n_actions,
            &self.agent, c_act, c_update, c_end_episode,
            self.agent.linear.map.dims if self.agent.is_continuous else 0, c_box_act, c_box_update,
        )
        kept = owner, self
        capsule = PyCapsule_New(&self.interface, PYRLTAB_AGENT_CAPSULE, release_capsule)
        PyCapsule_SetContext(capsule, <void*>kept)
        Py_INCREF(kept)
        return capsule, <uintptr_t>&self.interface


cdef inline bint is_in_policy(const Agent* agent, int64_t pair) noexcept nogil:
    return (agent.target != NULL and agent.target[pair] > 0.0) or (
        agent.cumulative != NULL and agent.behavior != NULL and agent.behavior[pair] > 0.0
    )
