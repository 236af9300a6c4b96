# Runs of a repeated game side by side, for a number of steps in which no episode ends.
# Actions are often many, so these lanes read greedy summaries and not rows; see values/greedy.pxi.

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t, uint32_t

from agent cimport Agent
from portable cimport lowest_bit, rarely
from runs cimport MAX_LANE_SEATS, GameLanes
from schedule cimport BY_STEP, BY_VISIT
from vector cimport (
    WIDTH, bits_of, each, each_word, exceeds, from_bits, larger, less, load_one, load_two, mask, nudged,
    product, real, same, sign_bits, splat, splat_word, store_one, store_two, td_error, unit, where,
    where_word, whole_part, word,
)


cdef struct SeatLanes:
    Streams acting
    ScheduleStates alpha
    ScheduleStates explore
    word values
    word summaries
    word n_actions
    real gamma
    real episode_return
    real error
    word action  # this step's
    word best  # the greedy action that it was chosen beside
    const Agent* first  # whose schedules are those of all


cdef inline uint32_t lanes_where(mask condition) noexcept nogil:
    return sign_bits(bits_of(where(condition, splat(-1.0), splat(0.0))))


cdef inline void choose_in_seat(SeatLanes* seat, GameLanes* games, int64_t index, word state) noexcept nogil:
    cdef word bits = draw_all(&seat.acting), summary = seat.summaries + (state << 5)
    cdef real parts[2]  # the first two best actions, and how many tie
    cdef int lane
    load_two(parts, &summary, 2)
    if rarely(seat.first.explore_schedule.clock == BY_VISIT):
        load_schedules(&seat.explore, state)
    cdef word action = (bits_of(parts[0]) >> ((bits >> 26) & 32)) & 0xFFFFFFFFULL
    cdef uint32_t tied = lanes_where(exceeds(bits_of(parts[1]), splat_word(2)))
    while rarely(tied):
        lane, tied = lowest_bit(tied), tied & (tied - 1)
        each_word(action)[lane] = games.break_tie(
            games.agents[index][lane], each_word(state)[lane], each_word(bits)[lane]
        )
    seat.best = bits_of(parts[0]) & 0xFFFFFFFFULL
    cdef mask explores = less(unit(bits), seat.explore.value)
    seat.action = where_word(explores, product(bits, seat.n_actions) >> 32, action)


cdef inline uint32_t learn_in_seat(SeatLanes* seat, word state, real reward, word following) noexcept nogil:
    """Returns a bit for each lane whose summary must be worked out again."""
    cdef word pair = product(state, seat.n_actions) + seat.action, summary = seat.summaries + (state << 5)
    cdef word cell = seat.values + (pair << 3)
    cdef real old = load_at(cell)
    cdef real bounds[2]  # top and rival
    if rarely(seat.first.alpha_schedule.clock == BY_VISIT):
        load_schedules(&seat.alpha, pair)
    seat.error = td_error(reward, seat.gamma, load_at(seat.summaries + (following << 5)), old)
    seat.episode_return += reward
    cdef real value = nudged(old, seat.alpha.value, seat.error)
    cdef mask is_changed = less(value, old) | less(old, value)
    value = where(is_changed, value, old)
    store_one(&value, &cell, 0)

    load_two(bounds, &summary, 0)
    cdef mask stays_best = same(seat.action, seat.best) & less(bounds[1], value)
    cdef mask stays_below = less(larger(old, value), bounds[0])
    store_two(
        where(stays_best, value, bounds[0]), where(stays_below, larger(bounds[1], value), bounds[1]), &summary
    )
    if seat.first.alpha_schedule.clock in (BY_STEP, BY_VISIT):
        advance_schedules(&seat.alpha, &seat.first.alpha_schedule)
    if seat.first.explore_schedule.clock in (BY_STEP, BY_VISIT):
        advance_schedules(&seat.explore, &seat.first.explore_schedule)
    return lanes_where(is_changed & ~(stays_best | stays_below))


cdef inline word state_after_round(const GameLanes* games, word state, word joint) noexcept nogil:
    """The oldest joint action is forgotten."""
    if games.n_states == games.n_joint:
        return joint
    cdef int64_t kept = games.n_states // games.n_joint
    cdef real number = from_bits(state | bits_of(splat(4503599627370496.0))) - 4503599627370496.0
    state -= product(whole_part(number / splat(kept)), splat_word(kept))
    return product(state, splat_word(games.n_joint)) + joint


cdef inline void play_rounds(
    GameLanes* games, SeatLanes* seats, int64_t n_seats, int64_t steps
) noexcept nogil:
    cdef word state = splat_word(0), joint, following, payoffs
    cdef real reward
    cdef uint32_t stale, place, in_use = 0
    cdef int64_t step, index, changes
    cdef Agent* agent
    cdef int lane
    for lane in range(WIDTH):
        each_word(state)[lane] = games.states[lane]
    for index in range(n_seats):
        in_use |= ((1U << games.n_runs) - 1) << index * WIDTH
    for step in range(1, steps + 1):
        joint = splat_word(0)
        for index in range(n_seats):
            choose_in_seat(seats + index, games, index, state)
            joint = product(joint, seats[index].n_actions) + seats[index].action
        following = state_after_round(games, state, joint)
        payoffs = product(joint, splat_word(8 * n_seats)) + address(games.payoffs)
        stale = 0
        for index in range(n_seats):
            reward = load_one(&payoffs, index)
            stale |= learn_in_seat(seats + index, state, reward, following) << index * WIDTH
        stale &= in_use
        while stale:  # one loop for all the seats, since its end is hard to predict
            place, stale = lowest_bit(stale), stale & (stale - 1)
            agent, lane = games.agents[place // WIDTH][place % WIDTH], place % WIDTH
            changes = agent.policy_changes
            games.rescan(agent, each_word(state)[lane])
            games.changed_at[lane] = games.changed_at[lane] if agent.policy_changes == changes else step
        state = following
    for lane in range(WIDTH):
        games.states[lane] = each_word(state)[lane]


cdef void run_game_lanes(GameLanes* games, int64_t steps) noexcept nogil:
    """A lane with no run repeats the first, and so writes nothing new."""
    cdef SeatLanes seats[MAX_LANE_SEATS]
    cdef SeatLanes* seat
    cdef Agent* agent
    cdef int64_t index
    cdef int lane
    for index in range(games.n_seats):
        seat = seats + index
        seat.first = games.agents[index][0]
        seat.n_actions, seat.gamma = splat_word(seat.first.n_actions), splat(seat.first.gamma)
        for lane in range(WIDTH):
            if lane >= games.n_runs:
                games.agents[index][lane], games.states[lane] = games.agents[index][0], games.states[0]
            agent = games.agents[index][lane]
            set_stream(&seat.acting, lane, agent.acting)
            set_schedule(&seat.alpha, lane, agent.alpha, agent.alpha_by_cell)
            set_schedule(&seat.explore, lane, agent.explore, agent.explore_by_state)
            each_word(seat.values)[lane] = address(agent.values)
            each_word(seat.summaries)[lane] = address(agent.greedy)
            each(seat.episode_return)[lane] = games.returns[index][lane if lane < games.n_runs else 0]
    if games.n_seats == 2:
        play_rounds(games, seats, 2, steps)
    else:
        play_rounds(games, seats, games.n_seats, steps)
    for index in range(games.n_seats):
        seat = seats + index
        for lane in range(games.n_runs):
            agent = games.agents[index][lane]
            agent.acting, agent.td_error = stream_in(&seat.acting, lane), each(seat.error)[lane]
            agent.steps, agent.state = agent.steps + steps, games.states[lane]
            if agent.alpha_schedule.clock == BY_STEP:
                agent.alpha = schedule_in(&seat.alpha, lane)
            if agent.explore_schedule.clock == BY_STEP:
                agent.explore = schedule_in(&seat.explore, lane)
            games.returns[index][lane] = each(seat.episode_return)[lane]


GAME_LANES = PyCapsule_New(<void*>run_game_lanes, b"pyrltab.game_lanes", NULL)
