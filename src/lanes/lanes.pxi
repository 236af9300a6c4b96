# Runs of a one-step rule side by side. A single run waits on the chain state -> action -> outcome -> state;
# here every block chooses its actions before any block reads its outcomes, so the chains overlap.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memset

cimport scalar
from agent cimport *
from dials cimport Dial, tick
from policies cimport fixed_policy_action
from portable cimport lowest_bit
from runs cimport *
from sampling cimport Sampler, Slot, is_second, sample_start
from schedule cimport *
from streams cimport Stream, standard_normal
from vector cimport *

include "block.pxi"
include "choosing.pxi"
include "learning.pxi"
include "stepping.pxi"
include "handover.pxi"


cdef enum:
    MAX_BLOCKS = MAX_LANES / WIDTH


cdef inline void step_blocks(
    Rule rule, Block* blocks, int n_blocks, Plan* plan, const Crew* crew, int64_t width
) noexcept nogil:
    cdef Block* block
    cdef uint32_t lanes = 0
    cdef int index, lane
    plan.clock += 1
    for block in blocks[:n_blocks]:
        load_rows(block.rows, &block.row, width)
        if plan.explore.clock == BY_VISIT:
            load_dials(&block.explore, states_of(block))
        if not needs_next_action(rule):
            learn_from_row(rule, block, plan, width)
        act(rule, block, plan, width)
        find_slots(block, plan, pairs_of(rule, block))
    if plan.alpha.clock == BY_VISIT:
        for block in blocks[:n_blocks]:
            load_dials(&block.alpha, (block.held - block.values + block.half) >> 3)
    for index in range(n_blocks):
        # Nothing reads the tables before the next step, and storing this late measured a tenth faster.
        store_one(&blocks[index].updated, &blocks[index].written, 0)
        lanes |= take_outcomes(blocks + index, plan, width) << (index * WIDTH)
    if plan.counts_visits:
        for block in blocks[:n_blocks]:
            count_visits(rule, block, plan)
    while lanes:
        block, lane = blocks + lowest_bit(lanes) // WIDTH, lowest_bit(lanes) % WIDTH
        lanes &= lanes - 1
        if not (end_in_place(rule, block, plan, crew, lane) or close_in_place(block, plan, crew, lane)):
            settle(block, plan, crew, lane)


cdef void stop_after_next_step(Block* blocks, int n_blocks, Plan* plan) noexcept nogil:
    cdef Block* block
    cdef int lane
    plan.end = plan.clock + 1
    for block in blocks[:n_blocks]:
        for lane in range(WIDTH):
            if block.runs[lane] != NULL:
                each_word(block.due)[lane] = each_word(block.deadline)[lane] = plan.end


cdef inline void run_rule(
    Rule rule, Block* blocks, int n_blocks, Plan* plan, const Crew* crew, int64_t width
) noexcept nogil:
    # With fewer runs than this left, the caller does better to pack them again.
    cdef int64_t fewest = (n_blocks - 1) * WIDTH + 1
    while plan.n_active > 0:
        if plan.n_active < max(fewest, crew.fewest):
            stop_after_next_step(blocks, n_blocks, plan)
        step_blocks(rule, blocks, n_blocks, plan, crew, width)


cdef inline void run_by_width(
    Rule rule, Block* blocks, int n_blocks, Plan* plan, const Crew* crew
) noexcept nogil:
    """A constant width unrolls the loops over actions."""
    if plan.n_actions == 2:
        run_rule(rule, blocks, n_blocks, plan, crew, 2)
    elif plan.n_actions == 3:
        run_rule(rule, blocks, n_blocks, plan, crew, 3)
    elif plan.n_actions == 4:
        run_rule(rule, blocks, n_blocks, plan, crew, 4)
    elif plan.n_actions == 5:
        run_rule(rule, blocks, n_blocks, plan, crew, 5)
    elif plan.n_actions == 6:
        run_rule(rule, blocks, n_blocks, plan, crew, 6)
    elif plan.n_actions == 8:
        run_rule(rule, blocks, n_blocks, plan, crew, 8)
    else:
        run_rule(rule, blocks, n_blocks, plan, crew, plan.n_actions)


cdef void make_plan(Plan* plan, const Run* run) noexcept nogil:
    cdef const Agent* agent = run.agent
    memset(plan, 0, sizeof(Plan))
    plan.rule, plan.acting = agent.settings.rule, agent.settings.acting
    plan.n_actions = agent.settings.n_actions
    plan.columns = plan.n_actions if agent.settings.action_values else 1
    plan.alpha, plan.explore = agent.alpha, agent.explore
    plan.plain_policy = agent.cumulative == NULL and agent.choices == NULL
    plan.stochastic, plan.marked = run.sampler.stochastic, run.marks != NULL
    plan.ragged, plan.noisy = run.sampler.spans != NULL, run.sampler.noise != NULL
    plan.counts_visits = agent.ticks_each_step or plan.marked or agent.alpha.clock in (BY_STEP, BY_VISIT)


cdef void run_lanes(const Crew* crew, int64_t steps) noexcept nogil:
    """Advance each run by up to that many steps, and leave all of them back in their agents."""
    cdef Block blocks[MAX_BLOCKS]
    cdef int index, n_blocks = <int>((crew.n_runs + WIDTH - 1) // WIDTH)
    cdef Plan plan
    make_plan(&plan, crew.runs)
    plan.end, plan.n_active = steps, crew.n_runs
    memset(blocks, 0, n_blocks * sizeof(Block))
    for index in range(n_blocks * WIDTH):
        if index < crew.n_runs:
            take_run(&blocks[index // WIDTH], &plan, index % WIDTH, crew.runs + index)
        else:
            blocks[index // WIDTH].agents[index % WIDTH] = crew.runs.agent
            park(&blocks[index // WIDTH], &plan, index % WIDTH)

    if plan.rule == TD_ZERO:
        run_rule(TD_ZERO, blocks, n_blocks, &plan, crew, 1)
    elif plan.rule == Q_LEARNING:
        run_by_width(Q_LEARNING, blocks, n_blocks, &plan, crew)
    elif plan.rule == SARSA:
        run_by_width(SARSA, blocks, n_blocks, &plan, crew)
    else:
        run_by_width(plan.rule, blocks, n_blocks, &plan, crew)


LANES = PyCapsule_New(<void*>run_lanes, b"pyrltab.lanes", NULL)
VECTOR_WIDTH = WIDTH
