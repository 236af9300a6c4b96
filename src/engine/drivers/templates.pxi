# What a sweep's runs start from, and how an agent is reset to it.

from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.string cimport memcpy

from agent cimport WEIGHTS, Agent
from sampling cimport Sampler


cdef struct Setup:
    const Agent* template
    const Regions* regions
    const Sampler* sampler
    const double* marks
    const double* gaps
    int64_t gap_rows
    const double* exact  # these four are for the scored states
    const double* start
    const double* shares  # of the steps; may be NULL
    const int32_t* scored
    int64_t n_scored
    int64_t time_limit


cdef class RunTemplate:
    """A new agent in a world, with what its runs are scored against."""

    cdef Setup setup
    cdef Core core
    cdef World world
    cdef tuple arrays
    cdef object measure

    def __cinit__(
        self, Core core not None, World world not None, marks, gaps, scored, exact, start, shares, measure
    ):
        """`measure(core)` gives the user's own metrics of a run, if there are any."""
        cdef int64_t n_scored = 0 if scored is None else len(scored)
        cdef int64_t gap_rows = 0 if gaps is None else len(gaps)
        cdef int64_t n_pairs = pair_of(&core.agent, core.agent.n_states, 0)
        self.core, self.world, self.measure = core, world, measure
        self.arrays = marks, gaps, scored, exact, start, shares
        self.setup = Setup(
            &core.agent, &core.regions, world.sampler,
            <double*>address_of(marks, 8 * n_pairs), <double*>address_of(gaps, 8 * gap_rows * n_pairs),
            gap_rows, <double*>address_of(exact, 8 * n_scored), <double*>address_of(start, 8 * n_scored),
            <double*>address_of(shares, 8 * n_scored), <int32_t*>address_of(scored, 4 * n_scored), n_scored,
            world.time_limit,
        )


cpdef object zeros_on_line(object array):
    """An array like this one with cache lines of its own, so that short rows do not straddle two."""
    space = np.zeros(array.nbytes + 128, np.uint8)
    return ndarray(array.shape, array.dtype, space, -<uintptr_t>start_of(space) % 64)


cdef Core blank_copy(Core template):
    """An agent with room for a template's arrays. What no run writes to is shared."""
    cdef Core worker = Core.__new__(Core)
    worker.spec, worker.agent = template.spec, template.agent
    worker.agent.owner = <void*>worker
    worker.arrays = {
        key: array if key in SHARED_ARRAYS else zeros_on_line(array) for key, array in template.arrays.items()
    }
    bind_arrays(&worker.agent, worker.arrays)
    find_regions(worker.arrays, &worker.regions)
    return worker


cdef inline void copy_template(Agent* agent, const Setup* setup, bint with_summaries) noexcept nogil:
    cdef const Agent* template = setup.template
    cdef const Regions* regions = &(<Core>agent.owner).regions
    cdef int index
    for index in range(regions.count):
        if with_summaries or regions.items[index].start != agent.greedy:
            memcpy(regions.items[index].start, setup.regions.items[index].start, regions.items[index].size)
    agent.explorer, agent.ticks_each_step = template.explorer, template.ticks_each_step
    agent.alpha_schedule, agent.explore_schedule = template.alpha_schedule, template.explore_schedule
    agent.expects_short_episodes = template.expects_short_episodes
    share_settings(agent, template)
    if agent.storage == WEIGHTS:
        forget_features(agent)
