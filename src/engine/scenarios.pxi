# What a sweep's runs start from, and how an agent is reset to it.

cdef struct Setup:
    const Agent* template
    const Regions* regions
    const Sampler* sampler
    const double* marks
    const double* exact  # these three are for the scored states
    const double* start
    const int32_t* scored
    int64_t n_scored
    int64_t time_limit


cdef class Scenario:
    """A template agent in a world, with what its runs are scored against."""

    cdef Setup setup
    cdef Core template
    cdef World world
    cdef tuple arrays

    def __cinit__(self, Core template not None, World world not None, marks, scored, exact, start):
        cdef int64_t n_scored = 0 if scored is None else len(scored)
        self.template, self.world, self.arrays = template, world, (marks, scored, exact, start)
        self.setup = Setup(
            &template.agent, &template.regions, world.sampler,
            <double*>address_of(marks, 8 * pair_of(&template.agent, template.agent.settings.n_states, 0)),
            <double*>address_of(exact, 8 * n_scored), <double*>address_of(start, 8 * n_scored),
            <int32_t*>address_of(scored, 4 * n_scored), n_scored, world.time_limit,
        )


cdef object zeros_on_line(object array):
    """An array like this one that starts on a cache line, so that short rows do not straddle two."""
    space = np.zeros(array.nbytes + 64, np.uint8)
    return ndarray(array.shape, array.dtype, space, -<uintptr_t>address_of(space, len(space)) % 64)


cdef Core blank_copy(Core template):
    """An agent with room for a template's arrays. What no run writes to is shared."""
    cdef Core worker = Core.__new__(Core)
    worker._arrays = {
        name: array if name in SHARED_ARRAYS else zeros_on_line(array)
        for name, array in template._arrays.items()
    }
    worker.agent.settings = template.agent.settings
    bind_arrays(&worker.agent, worker._arrays, &worker.regions)
    return worker


cdef inline void copy_template(Agent* agent, const Setup* setup, bint with_summaries) noexcept nogil:
    cdef const Agent* template = setup.template
    cdef const Regions* regions = &(<Core>agent.owner).regions
    cdef int index
    for index in range(regions.count):
        if with_summaries or regions.items[index].start != agent.greedy:
            memcpy(regions.items[index].start, setup.regions.items[index].start, regions.items[index].size)
    agent.settings, agent.alpha, agent.explore = template.settings, template.alpha, template.explore
    agent.ticks_each_step = template.ticks_each_step
    agent.expects_short_episodes = template.expects_short_episodes
    agent.legal, agent.choices, agent.n_legal = template.legal, template.choices, template.n_legal
    agent.target, agent.behavior, agent.cumulative = template.target, template.behavior, template.cumulative
