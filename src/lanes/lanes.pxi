# Runs of a one-step rule side by side. A single run waits on the chain state -> action -> outcome -> state;
# here each stage is done for every lane before the next begins, so nothing waits.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memset

from agent cimport *
from dials cimport *
from elementary cimport *
from equations cimport *
from portable cimport *
from runs cimport *
from sampling cimport *
from streams cimport *

include "block.pxi"
include "choosing.pxi"
include "learning.pxi"
include "stepping.pxi"
include "handover.pxi"


cdef inline void step_blocks(
    Rule rule, Block* blocks, int n_blocks, Plan* plan, const Crew* crew, int64_t width
) noexcept nogil:
    cdef Block* block
    cdef uint32_t lanes = 0
    cdef int index, lane
    plan.clock += 1
    for index in range(n_blocks):
        block = blocks + index
        load_rows(block.rows[0], block.row, width)
        if plan.explore.clock == BY_VISIT:
            load_dials(&block.explore, block.state)
    for index in range(n_blocks):
        block = blocks + index
        find_top(block.top, block.rows[0], width)
        if not needs_next_action(rule):
            learn_from_row(rule, block, plan, width)
    for index in range(n_blocks):
        block = blocks + index
        choose(rule, block, plan, width)
        if needs_next_action(rule):
            learn_from_action(rule, block, plan)
        hold(rule, block, plan)
        find_slots(block, plan)
    for index in range(n_blocks):
        take_outcomes(blocks + index, plan)
        lanes |= sign_bits(blocks[index].attention) << (index * LANE_BLOCK)
    while lanes:
        block = blocks + lowest_bit(lanes) // LANE_BLOCK
        lane = lowest_bit(lanes) % LANE_BLOCK
        lanes &= lanes - 1
        if not end_in_place(rule, block, plan, crew, lane):
            settle(block, plan, crew, lane)


cdef void stop_after_next_step(Block* blocks, int n_blocks, Plan* plan) noexcept nogil:
    cdef int index, lane
    plan.end = plan.clock + 1
    for index in range(n_blocks):
        for lane in range(LANE_BLOCK):
            if blocks[index].runs[lane] != NULL:
                blocks[index].due[lane] = blocks[index].deadline[lane] = plan.end


cdef inline void run_rule(
    Rule rule, Block* blocks, int n_blocks, Plan* plan, const Crew* crew, int64_t width
) noexcept nogil:
    # With fewer runs than this left, the caller does better to pack them again.
    cdef int64_t fewest = max(crew.fewest, (n_blocks - 1) * LANE_BLOCK + 1)
    while plan.n_active > 0:
        if plan.n_active < fewest:
            stop_after_next_step(blocks, n_blocks, plan)
        step_blocks(rule, blocks, n_blocks, plan, crew, width)


cdef void make_plan(Plan* plan, const Run* run) noexcept nogil:
    cdef const Agent* agent = run.agent
    memset(plan, 0, sizeof(Plan))
    plan.rule, plan.acting = agent.settings.rule, agent.settings.acting
    plan.n_actions = agent.settings.n_actions
    plan.columns = plan.n_actions if agent.settings.action_values else 1
    plan.alpha, plan.explore = agent.alpha, agent.explore
    plan.plain_policy = agent.cumulative == NULL and agent.choices == NULL
    plan.stochastic = run.sampler.stochastic
    plan.ragged, plan.noisy, plan.marked = run.sampler.spans != NULL, run.sampler.noise != NULL, run.marks != NULL
    plan.counts_visits = agent.ticks_each_step or plan.marked or agent.alpha.clock in (BY_STEP, BY_VISIT)


cdef void run_lanes(const Crew* crew, int64_t steps) noexcept nogil:
    """Advance each run by up to that many steps, and leave all of them back in their agents."""
    cdef Block space[3]  # MAX_LANES lanes, and a block of slack for alignment
    cdef Block* blocks = <Block*>((<uintptr_t>space + 63) & ~<uintptr_t>63)
    cdef int index, n_blocks = <int>((crew.n_runs + LANE_BLOCK - 1) // LANE_BLOCK)
    cdef Plan plan
    make_plan(&plan, crew.runs)
    plan.end, plan.n_active = steps, crew.n_runs
    memset(blocks, 0, n_blocks * sizeof(Block))
    for index in range(n_blocks * LANE_BLOCK):
        if index < crew.n_runs:
            take_run(blocks + index // LANE_BLOCK, &plan, index % LANE_BLOCK, crew.runs + index)
        else:
            blocks[index // LANE_BLOCK].agents[index % LANE_BLOCK] = crew.runs.agent
            park(blocks + index // LANE_BLOCK, &plan, index % LANE_BLOCK)

    if plan.rule == TD_ZERO:
        run_rule(TD_ZERO, blocks, n_blocks, &plan, crew, 1)
    elif plan.rule == Q_LEARNING:
        run_rule(Q_LEARNING, blocks, n_blocks, &plan, crew, plan.n_actions)
    elif plan.rule == SARSA:
        run_rule(SARSA, blocks, n_blocks, &plan, crew, plan.n_actions)
    elif plan.rule == EXPECTED_SARSA:
        run_rule(EXPECTED_SARSA, blocks, n_blocks, &plan, crew, plan.n_actions)
    elif plan.rule == DOUBLE_Q_LEARNING:
        run_rule(DOUBLE_Q_LEARNING, blocks, n_blocks, &plan, crew, plan.n_actions)
    elif plan.rule == DIFFERENTIAL_Q_LEARNING:
        run_rule(DIFFERENTIAL_Q_LEARNING, blocks, n_blocks, &plan, crew, plan.n_actions)
    else:
        run_rule(DIFFERENTIAL_SARSA, blocks, n_blocks, &plan, crew, plan.n_actions)


LANES = PyCapsule_New(<void*>run_lanes, b"pyrltab.lanes", NULL)
