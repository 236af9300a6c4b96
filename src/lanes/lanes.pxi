# Runs of a one-step rule side by side. A single run waits on the chain state -> action -> outcome -> state;
# here every block chooses its actions before any block reads its outcomes, so the chains overlap.

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memset

from agent cimport Q_LEARNING_RULE, SARSA_RULE, TD_RULE, Agent, Rule
from portable cimport lowest_bit
from runs cimport MAX_LANES, LaneBatch, Run
from schedule cimport BY_STEP, BY_VISIT
from vector cimport WIDTH, each_word, load_rows, store_one

include "block.pxi"
include "choosing.pxi"
include "learning.pxi"
include "dispatch.pxi"
include "stepping.pxi"
include "handover.pxi"
include "games.pxi"
include "dense.pxi"


cdef enum:
    MAX_BLOCKS = MAX_LANES / WIDTH


cdef inline void step_blocks(
    Rule rule, Block* blocks, int n_blocks, LaneSpec* spec, const LaneBatch* batch, int64_t width
) noexcept nogil:
    cdef Block* block
    cdef uint32_t lanes = 0
    cdef int index, lane
    spec.clock += 1
    for block in blocks[:n_blocks]:
        load_rows(block.rows, &block.row, width)
        if spec.explore.clock == BY_VISIT:
            load_schedules(&block.explore, states_of(block))
        learn_from_row(rule, block, spec, width)
        act(rule, block, spec, width)
        find_slots(block, spec, pairs_of(rule, block))
    if spec.alpha.clock == BY_VISIT:
        for block in blocks[:n_blocks]:
            load_schedules(&block.alpha, (block.held - block.values + block.half) >> 3)
    for index in range(n_blocks):
        # Nothing reads the tables before the next step, and storing this late measured a tenth faster.
        store_one(&blocks[index].updated, &blocks[index].written, 0)
        lanes |= take_outcomes(blocks + index, spec, width) << (index * WIDTH)
    if spec.counts_visits:
        for block in blocks[:n_blocks]:
            count_visits(rule, block, spec)
    while lanes:
        block, lane = blocks + lowest_bit(lanes) // WIDTH, lowest_bit(lanes) % WIDTH
        lanes &= lanes - 1
        if not (end_in_place(rule, block, spec, batch, lane) or close_in_place(block, spec, batch, lane)):
            settle(block, spec, batch, lane)


cdef void stop_after_next_step(Block* blocks, int n_blocks, LaneSpec* spec) noexcept nogil:
    cdef Block* block
    cdef int lane
    spec.end = spec.clock + 1
    for block in blocks[:n_blocks]:
        for lane in range(WIDTH):
            if block.runs[lane] != NULL:
                each_word(block.due)[lane] = each_word(block.deadline)[lane] = spec.end


cdef inline void run_rule(
    Rule rule, Block* blocks, int n_blocks, LaneSpec* spec, const LaneBatch* batch, int64_t width
) noexcept nogil:
    # With fewer runs than this left, the caller does better to pack them again.
    cdef int64_t fewest = (n_blocks - 1) * WIDTH + 1
    while spec.n_active > 0:
        if spec.n_active < max(fewest, batch.fewest):
            stop_after_next_step(blocks, n_blocks, spec)
        step_blocks(rule, blocks, n_blocks, spec, batch, width)


cdef inline void run_by_width(
    Rule rule, Block* blocks, int n_blocks, LaneSpec* spec, const LaneBatch* batch
) noexcept nogil:
    """A constant width unrolls the loops over actions."""
    if spec.n_actions == 2:
        run_rule(rule, blocks, n_blocks, spec, batch, 2)
    elif spec.n_actions == 3:
        run_rule(rule, blocks, n_blocks, spec, batch, 3)
    elif spec.n_actions == 4:
        run_rule(rule, blocks, n_blocks, spec, batch, 4)
    elif spec.n_actions == 5:
        run_rule(rule, blocks, n_blocks, spec, batch, 5)
    elif spec.n_actions == 6:
        run_rule(rule, blocks, n_blocks, spec, batch, 6)
    elif spec.n_actions == 8:
        run_rule(rule, blocks, n_blocks, spec, batch, 8)
    else:
        run_rule(rule, blocks, n_blocks, spec, batch, spec.n_actions)


cdef void make_spec(LaneSpec* spec, const Run* run) noexcept nogil:
    cdef const Agent* agent = run.agent
    memset(spec, 0, sizeof(LaneSpec))
    spec.rule, spec.explorer = agent.rule, agent.explorer
    spec.n_actions = agent.n_actions
    spec.columns = spec.n_actions if agent.has_action_values else 1
    spec.alpha, spec.explore = agent.alpha_schedule, agent.explore_schedule
    spec.plain_policy = agent.cumulative == NULL and agent.choices == NULL
    spec.stochastic, spec.marked = run.sampler.stochastic, run.marks != NULL
    spec.has_gaps = run.gaps != NULL
    spec.ragged, spec.noisy = run.sampler.spans != NULL, run.sampler.noise != NULL
    spec.counts_visits = agent.ticks_each_step or spec.alpha.clock in (BY_STEP, BY_VISIT)
    spec.counts_visits |= spec.marked or spec.has_gaps


cdef void run_lanes(const LaneBatch* batch, int64_t steps) noexcept nogil:
    """Advance each run by up to that many steps, and leave all of them back in their agents."""
    cdef Block blocks[MAX_BLOCKS]
    cdef int index, n_blocks = <int>((batch.n_runs + WIDTH - 1) // WIDTH)
    cdef LaneSpec spec
    make_spec(&spec, batch.runs)
    spec.end, spec.n_active = steps, batch.n_runs
    memset(blocks, 0, n_blocks * sizeof(Block))
    for index in range(n_blocks * WIDTH):
        if index < batch.n_runs:
            take_run(&blocks[index // WIDTH], &spec, index % WIDTH, batch.runs + index)
        else:
            blocks[index // WIDTH].agents[index % WIDTH] = batch.runs.agent
            park(&blocks[index // WIDTH], &spec, index % WIDTH)

    if spec.rule == TD_RULE:
        run_rule(TD_RULE, blocks, n_blocks, &spec, batch, 1)
    elif spec.rule == Q_LEARNING_RULE:
        run_by_width(Q_LEARNING_RULE, blocks, n_blocks, &spec, batch)
    elif spec.rule == SARSA_RULE:
        run_by_width(SARSA_RULE, blocks, n_blocks, &spec, batch)
    else:
        run_by_width(spec.rule, blocks, n_blocks, &spec, batch)


LANES = PyCapsule_New(<void*>run_lanes, b"pyrltab.lanes", NULL)
VECTOR_WIDTH = WIDTH
