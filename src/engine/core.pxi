# The compiled base of every agent. `act` and `update` live here so that a call costs no Python frame.

cdef int64_t index_of(Core core, object value, str kind) except? -1:
    """An integer as it is, and a label by its index."""
    try:
        return <int64_t>(value if type(value) is int else PyNumber_Index(value))
    except (TypeError, OverflowError):
        return core._index_of_label(value, kind)


cdef class Core:
    cdef Agent agent
    cdef Regions regions
    cdef pyrltab_agent interface
    cdef unsigned long holder
    cdef readonly dict _arrays
    cdef public bint _masks_changed

    def __cinit__(self):
        self._arrays = {}
        self.agent.owner = <void*>self
        restart(&self.agent, 0)

    @property
    def _has_declared_legal(self):
        return self.agent.has_declared_legal

    @_has_declared_legal.setter
    def _has_declared_legal(self, bint value):
        self.agent.has_declared_legal = value

    def _expect_short_episodes(self, bint value):
        self.agent.expects_short_episodes = value

    def act(self, state, legal=None):
        """Choose an action in `state`.

        `legal` is a mask over the actions. The agent remembers it for that state.
        """
        cdef int64_t action, index = index_of(self, state, "state")
        self.enter()
        try:
            if legal is not None and is_state(&self.agent, index):
                self.set_mask(index, legal, False)
            action = checked_action(&self.agent, index)
        finally:
            release(&self.agent.busy)
        if action < 0:
            self._refuse(REFUSALS[action], index, 0, 0.0, 0)
        return action

    def update(
        self, state, action, double reward, next_state, bint terminated, bint truncated=False, *,
        next_legal=None, behavior_probability=None,
    ):
        """Learn from one step.

        `action` is the one learned from, whatever `act` returned. A rule that needs the next action finishes
        this update when that action arrives or the episode ends. `next_legal` is a mask over the actions in
        `next_state`, and `behavior_probability` the chance with which `action` was taken.
        """
        cdef Step step = Step(
            index_of(self, state, "state"), index_of(self, action, "action"), reward,
            index_of(self, next_state, "state"), terminated, 0.0,
        )
        cdef int32_t code
        if behavior_probability is not None:
            step.behavior = behavior_probability
            if not 0.0 < step.behavior <= 1.0:
                raise ValueError(f"behavior_probability must be in (0, 1], not {behavior_probability!r}")
        self.enter()
        try:
            code = objection(&self.agent, &step, truncated)
            if code != 0:
                place = step.next_state if code == PYRLTAB_NO_LEGAL_ACTION else step.state
                self._refuse(REFUSALS[code], place, step.action, reward, step.next_state)
            if next_legal is not None and not terminated:
                self.set_mask(step.next_state, next_legal, truncated)
            learn_given_row(&self.agent, &step, truncated)
            self.raise_fault()
        finally:
            release(&self.agent.busy)

    cdef inline int enter(self) except -1:
        if rarely(not claim(&self.agent.busy)):
            raise RuntimeError(
                "this agent is already in use; give each thread its own, and in a callback only read it"
            )
        return 0

    cdef inline int raise_fault(self) except -1:
        cdef Fault fault = self.agent.fault
        if rarely(fault != NO_FAULT):
            self.agent.fault = NO_FAULT
            self._report(FAULTS[fault], self.agent.fault_detail)
        return 0

    def _exclusively(self, function, bint nested=False):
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
        if not self.agent.has_declared_legal and type(mask) is ndarray:
            PyObject_GetBuffer(mask, &view, PyBUF_STRIDES)
            try:
                if view.ndim == 1 and view.itemsize == 1 and view.strides[0] == 1:
                    if self.take_mask(state, <uint8_t*>view.buf, view.len):
                        return 0
            finally:
                PyBuffer_Release(&view)
        checked = self._checked_mask(state, mask, may_be_empty)
        if checked is not None:
            self.take_mask(state, <uint8_t*>address_of(checked, len(checked)), len(checked))
        return 0

    cdef bint take_mask(self, int64_t state, const uint8_t* mask, int64_t size) except -1:
        """Make a mask the state's own. Returns false if it needs Python's closer look."""
        cdef Agent* agent = &self.agent
        cdef int64_t action, n_legal = 0, first = pair_of(agent, state, 0)
        if size != agent.settings.n_actions:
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
            self._add_masks()
        if memcmp(agent.legal + first, mask, size) != 0:
            memcpy(agent.legal + first, mask, size)
            list_choices(agent, state)
            self._masks_changed = True
            if agent.greedy != NULL:
                rescan(agent, state)
        return True

    def _install(self, dict settings, alpha, explore, dict arrays, progress=None):
        """Take on new settings and arrays in one step, and derive whatever follows from them."""
        cdef Agent agent = self.agent
        cdef Regions regions
        cdef int64_t state
        agent.settings = settings
        agent.alpha, agent.explore = read_schedule(alpha), read_schedule(explore)
        if progress is not None:
            agent.progress = progress
        bind_arrays(&agent, arrays, &regions)
        agent.ticks_each_step = agent.explore.clock in (BY_STEP, BY_VISIT) or agent.tries != NULL
        self.agent, self.regions, self._arrays = agent, regions, arrays
        if agent.legal != NULL:
            for state in range(agent.settings.n_states):
                list_choices(&self.agent, state)
        rescan_all(&self.agent)
        if agent.traces != NULL:
            list_traced(&self.agent)
        if agent.model != NULL:
            link_model(&self.agent)

    def _set_dial(self, bint is_alpha, plan):
        """Swap one constant for another, which changes no array."""
        if is_alpha:
            self.agent.alpha = read_schedule(plan)
            self.agent.progress.alpha = Dial(0.0, plan.start)
        else:
            self.agent.explore = read_schedule(plan)
            self.agent.progress.explore = Dial(0.0, plan.start)

    def _restart(self, uint64_t seed, alpha, explore):
        self.agent.alpha, self.agent.explore = read_schedule(alpha), read_schedule(explore)
        restart(&self.agent, seed)

    @property
    def _progress(self):
        return self.agent.progress

    @property
    def _in_world(self):
        return self.agent.progress.in_world

    @property
    def _policy_changes(self):
        return self.agent.policy_changes

    def _cut_episode(self, bint keep):
        """Close the open episode as truncated or, for a rule that cannot, forget it unless told to `keep`."""
        cut_open_episode(&self.agent)
        if not keep and self.agent.fault == TRUNCATED_AVERAGE:
            self.agent.fault = NO_FAULT
        self.raise_fault()

    def _read(self, str what, out):
        """Fill an array with the agent's "table", "values", "policy" or "traces"."""
        cdef Agent* agent = &self.agent
        if what == "table":
            read_table(agent, <double*>address_of(out, 8 * count_cells(agent)))
        elif what == "values":
            read_values(agent, <double*>address_of(out, 8 * agent.settings.n_states))
        elif what == "policy":
            read_policy(agent, <int32_t*>address_of(out, 4 * agent.settings.n_states))
        else:
            read_traces(agent, <double*>address_of(out, 8 * count_cells(agent)))
        return out

    def _replay(self, log, int64_t first, int64_t stop):
        cdef Rows rows = rows_of(log, len(log.state))
        self.agent.progress.in_world = False
        with nogil:
            replay_rows(&self.agent, rows, first, min(stop, rows.size))
        self.raise_fault()

    def _capsule(self):
        self.interface = pyrltab_agent(
            PYRLTAB_INTERFACE_VERSION, self.agent.settings.n_states, self.agent.settings.n_actions,
            &self.agent, c_act, c_update, c_end_episode,
        )
        capsule = PyCapsule_New(&self.interface, PYRLTAB_AGENT_CAPSULE, release_capsule)
        PyCapsule_SetContext(capsule, <void*>self)
        Py_INCREF(self)
        return capsule, <uintptr_t>&self.interface


cdef inline bint is_in_policy(const Agent* agent, int64_t pair) noexcept nogil:
    return (agent.target != NULL and agent.target[pair] > 0.0) or (
        agent.cumulative != NULL and agent.behavior != NULL and agent.behavior[pair] > 0.0
    )
