# The three kinds of environment as a driver sees them.

from cpython.number cimport PyIndex_Check, PyNumber_Index
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t, uintptr_t
from libc.string cimport memcpy

from agent cimport NO_FAULT
from pyrltab.interface cimport PYRLTAB_CONTINUE, PYRLTAB_TERMINATED, PYRLTAB_TRUNCATED
from sampling cimport Sampler


cdef class World:
    cdef const Sampler* sampler
    cdef Simulator* simulator
    cdef int64_t time_limit
    cdef bint needs_gil

    cdef void prepare(self) noexcept nogil:
        """Get ready for a new run."""

    cdef int raise_error(self) except -1:
        return 0

    cdef void perform(self, Task* task, bint needs_gil) noexcept:
        task.simulator = self.simulator
        if needs_gil or self.needs_gil:
            perform(task)
        else:
            with nogil:
                perform(task)


cdef class TableWorld(World):
    cdef object table

    def __cinit__(self, table, int64_t time_limit):
        self.table, self.sampler, self.time_limit = table, <Sampler*><uintptr_t>table.address, time_limit


cdef class CompiledWorld(World):
    """C functions, which the caller keeps alive, and one run's copy of their memory."""

    cdef Simulator functions
    cdef const uint8_t[::1] initial
    cdef double[::1] scratch
    cdef readonly object memory  # as doubles

    def __cinit__(
        self, uintptr_t reset, uintptr_t step, memory, int64_t n_random, int64_t n_step_random, int64_t dims,
        int64_t time_limit,
    ):
        self.initial, self.time_limit = memory, time_limit
        # Every step writes here, so margins keep other threads' data off these cache lines.
        cdef int64_t margin = 16
        self.scratch = np.zeros(n_random + dims + len(memory) // 8 + 1 + 2 * margin)
        cdef double* random = &self.scratch[margin]
        self.functions = Simulator(
            <void*>reset, <void*>step, random + n_random + dims, random, n_random, n_step_random,
            random + n_random,
        )
        self.simulator, self.memory = &self.functions, self.scratch.base[margin + n_random + dims :]

    cdef void prepare(self) noexcept nogil:
        if self.initial.shape[0] > 0:
            memcpy(self.functions.memory, &self.initial[0], self.initial.shape[0])


cdef class PythonWorld(World):
    """Presents a Python environment as a simulator, keeping its exceptions until the driver has stopped."""

    cdef Simulator functions
    cdef double seed_source
    cdef double[::1] observation
    cdef bint seeded
    cdef Core core
    cdef object reset, step, encode, decode, read_mask, error

    def __cinit__(self, stepped, Core core not None, int64_t time_limit):
        self.reset, self.step = stepped.env.reset, stepped.env.step
        self.encode, self.decode, self.read_mask = stepped.encode, stepped.decode, stepped.read_mask
        self.core, self.time_limit, self.needs_gil = core, time_limit, True
        self.functions = Simulator(
            <void*>reset_python, <void*>step_python, <double*><void*>self, &self.seed_source, 1, 1, NULL
        )
        if core.agent.is_continuous:
            self.observation = np.zeros(core.agent.linear.map.dims)
            self.functions.reset, self.functions.step = <void*>reset_python_box, <void*>step_python_box
            self.functions.observation = &self.observation[0]
        self.simulator = &self.functions

    cdef int raise_error(self) except -1:
        if self.error is not None:
            error, self.error = self.error, None
            self.core.agent.fault = NO_FAULT
            raise error
        return 0

    cdef int64_t arrive(self, object observation, object info, bint terminated, bint truncated) except? -1:
        cdef int64_t state
        if self.encode is not None:
            observation = self.encode(observation)
        if self.core.agent.is_continuous:
            state, point = 0, self.core.point_of(observation)
            memcpy(self.functions.observation, start_of(point), 8 * self.observation.shape[0])
        elif self.core.index is not None:
            state = self.core.index_of_state(observation)
        elif PyIndex_Check(observation):
            try:
                state = observation if type(observation) is int else PyNumber_Index(observation)
            except OverflowError:
                raise ValueError(f"the environment returned {observation}, which is out of range") from None
        else:
            raise TypeError(
                f"the environment returned {observation!r}, which is not an integer state; an agent with "
                'states="any" takes any state'
            )
        if info and not terminated and is_state(&self.core.agent, state):
            mask = info.get("action_mask")
            if mask is not None:
                self.core.set_mask(state, mask if self.read_mask is None else self.read_mask(mask), truncated)
        return state

    cdef int32_t call_reset(self, int64_t* state) except -1:
        if self.seeded:
            observation, info = self.reset()
        else:
            observation, info = self.reset(seed=<uint64_t>(self.seed_source * 4294967296.0))
            if self.core.agent.legal != NULL and not (info and info.get("action_mask") is not None):
                self.core.forget_masks()
        self.seeded = True
        state[0] = self.arrive(observation, info, False, False)
        return PYRLTAB_CONTINUE

    cdef int32_t call_step(self, int64_t action, int64_t* state, double* reward) except -1:
        cdef bint terminated, truncated
        observation, paid, terminated, truncated, info = self.step(
            action if self.decode is None else self.decode(action)
        )
        try:
            reward[0] = paid
        except TypeError:
            raise bad_reward(paid) from None
        state[0] = self.arrive(observation, info, terminated, truncated)
        return PYRLTAB_TERMINATED if terminated else PYRLTAB_TRUNCATED if truncated else PYRLTAB_CONTINUE


cdef extern from *:
    # Drivers are written for no GIL, but a PythonWorld runs them with it held.
    """
    #define RL_HOLDING_GIL(function, ...) function(__VA_ARGS__)
    """
    int32_t holding_gil "RL_HOLDING_GIL" (...) noexcept nogil


cdef int32_t try_reset(void* world, int64_t* state) noexcept:
    try:
        return (<PythonWorld>world).call_reset(state)
    except BaseException as error:
        (<PythonWorld>world).error = error
        return -1


cdef int32_t try_step(void* world, int64_t action, int64_t* state, double* reward) noexcept:
    try:
        return (<PythonWorld>world).call_step(action, state, reward)
    except BaseException as error:
        (<PythonWorld>world).error = error
        return -1


cdef int32_t reset_python(double* world, const double* _random, int64_t* state) noexcept nogil:
    return holding_gil(try_reset, world, state)


cdef int32_t step_python(
    double* world, const double* _random, int64_t action, int64_t* state, double* reward
) noexcept nogil:
    return holding_gil(try_step, world, action, state, reward)


cdef int32_t reset_python_box(double* world, const double* random, double* _observation) noexcept nogil:
    cdef int64_t unused
    return reset_python(world, random, &unused)


cdef int32_t step_python_box(
    double* world, const double* random, int64_t action, double* _observation, double* reward
) noexcept nogil:
    cdef int64_t unused
    return step_python(world, random, action, &unused, reward)
