# The driver that lets several agents act in one game.

from libc.stdint cimport int32_t, int64_t, uint64_t

from agent cimport (
    ANY_RULE, NO_FAULT, NO_STATE, Q_LEARNING_RULE, Agent, Rule, Step, Stream, uses_episode, uses_traces,
)
from portable cimport rarely, usually
from runs cimport Tally, count_episode
from sampling cimport Sampler, sample_start
from scalar cimport unit
from streams cimport draw


cdef struct GameTable:
    const Sampler* sampler  # over joint actions, with a row of payoffs as the reward; NULL in a repeated game
    const double* payoffs  # a column for each player. In a repeated game, a row for each joint action
    const int32_t* turn  # NULL if all move at once
    int64_t n_states
    int64_t n_joint
    int64_t time_limit


cdef struct Seat:
    Agent* agent
    Agent* parked  # if the agent has an earlier seat too: where this one's open episode waits
    bint learns
    bint is_watched  # for `stop_when_stable`
    Step step  # its latest move; the state is NO_STATE once that has been learned from
    double episode_return
    Tally tally
    Curve curve
    LogColumns recording  # its columns are NULL if nobody asked


cdef struct Play:
    GameTable game
    Seat* seats
    Seat* active  # the seat whose episode its agent holds
    int64_t n_seats
    Stream world
    int64_t state  # NO_STATE between episodes
    int64_t last_state
    int64_t steps
    int64_t episodes
    int64_t episode_steps
    Stability stability
    bint is_stable
    bint has_failed


cdef inline void swap_episodes(Rule rule, Agent* agent, Agent* parked) noexcept nogil:
    if uses_traces(rule):
        fold_traces(agent)  # or the other seat would not see what these traces owe
    swap_episodic(rule, agent, parked)
    if uses_episode(rule):  # which grows in its owner's arrays
        agent.owner, parked.owner = parked.owner, agent.owner


cdef void swap_any_episodes(Seat* seat) noexcept nogil:
    swap_episodes(seat.agent.rule, seat.agent, seat.parked)


cdef inline void swap_if_shared(Rule rule, Seat* seat) noexcept nogil:
    if seat.parked != NULL and rule == ANY_RULE:
        swap_any_episodes(seat)
    elif seat.parked != NULL:
        swap_episodes(rule, seat.agent, seat.parked)


cdef inline void activate(Rule rule, Play* play, Seat* seat) noexcept nogil:
    """An agent holds the episode of its first seat, unless another of its seats is active."""
    if seat != play.active:
        swap_if_shared(rule, play.active)
        swap_if_shared(rule, seat)
        play.active = seat


cdef inline void begin_move(Rule rule, Seat* seat, Step* step, int64_t state) noexcept nogil:
    cdef Agent* agent = seat.agent
    step.state, step.reward, step.behavior = state, 0.0, 0.0
    step.action = choose(rule, agent, state, draw(&agent.acting))
    if rule == ANY_RULE and rarely(agent.needs_probability or seat.recording.state != NULL):
        step.behavior = acting_probability(agent.rule, agent, state, step.action)


cdef inline void end_move(
    Rule rule, Play* play, Seat* seat, int64_t state, bint terminated, bint truncated
) noexcept nogil:
    cdef Step step = seat.step
    step.next_state, step.terminated, step.truncated = state, terminated, truncated
    if rule != ANY_RULE:
        learn_row(rule, seat.agent, &step)
    else:
        if rarely(seat.recording.state != NULL):
            record_step(&seat.recording, seat.agent, &step)
        if seat.learns:
            learn_given_row(seat.agent, &step)
    if rarely(seat.agent.fault != NO_FAULT):
        play.has_failed = True


cdef inline const double* draw_payoffs(
    Play* play, int64_t n_seats, int64_t joint, Step* outcome
) noexcept nogil:
    cdef const GameTable* game = &play.game
    if game.sampler != NULL:
        step_table(game.sampler, outcome.state * game.n_joint + joint, &play.world, outcome)
        return game.payoffs + <int64_t>outcome.reward * n_seats
    outcome.next_state, outcome.terminated = joint, False
    if game.n_states != game.n_joint:  # the oldest joint action is forgotten
        outcome.next_state = (<uint64_t>outcome.state * game.n_joint + joint) % <uint64_t>game.n_states
    return game.payoffs + joint * n_seats


cdef int64_t first_state(Play* play) noexcept nogil:
    if play.game.sampler == NULL:
        return <int64_t>(unit(draw(&play.world)) * play.game.n_states)
    return sample_start(play.game.sampler, &play.world.low, &play.world.high)


cdef inline int64_t join_move(Rule rule, Play* play, Seat* seat, int64_t state, int64_t joint) noexcept nogil:
    if rule == ANY_RULE:
        activate(rule, play, seat)
    begin_move(rule, seat, &seat.step, state)
    return joint * seat.agent.n_actions + seat.step.action


cdef inline void pay_move(
    Rule rule, Play* play, Seat* seat, double reward, const Step* outcome
) noexcept nogil:
    if rule == ANY_RULE:
        activate(rule, play, seat)
    seat.step.reward = reward
    seat.episode_return += reward
    end_move(rule, play, seat, outcome.next_state, outcome.terminated, outcome.truncated)


cdef inline bint move_at_once(Rule rule, Play* play, int64_t n_seats, Step* outcome) noexcept nogil:
    """Returns whether the episode is over. With the first seat apart, two seats need no loop."""
    cdef int64_t index, joint = join_move(rule, play, play.seats, outcome.state, 0)
    for index in range(1, n_seats):
        joint = join_move(rule, play, play.seats + index, outcome.state, joint)
    cdef const double* payoffs = draw_payoffs(play, n_seats, joint, outcome)
    outcome.truncated = play.episode_steps + 1 >= play.game.time_limit
    if rule != ANY_RULE and usually(not (outcome.terminated | outcome.truncated)):
        outcome.terminated = outcome.truncated = False  # which the compiler can then count on
        pay_move(rule, play, play.seats, payoffs[0], outcome)
        for index in range(1, n_seats):
            pay_move(rule, play, play.seats + index, payoffs[index], outcome)
        return False
    for index in range(n_seats):
        pay_move(ANY_RULE, play, play.seats + index, payoffs[index], outcome)
    return outcome.terminated | outcome.truncated


cdef inline bint move_in_turn(Rule rule, Play* play, int64_t n_seats, Step* outcome) noexcept nogil:
    """A player's step collects its rewards until its next turn, or the end."""
    cdef int64_t index
    cdef Seat* seat = play.seats + play.game.turn[outcome.state]
    activate(rule, play, seat)
    begin_move(rule, seat, &seat.step, outcome.state)
    cdef const double* payoffs = draw_payoffs(play, n_seats, seat.step.action, outcome)
    for index in range(n_seats):
        play.seats[index].step.reward += payoffs[index]
        play.seats[index].episode_return += payoffs[index]
    if outcome.terminated or rarely(play.episode_steps + 1 >= play.game.time_limit):
        end_turns(rule, play, n_seats, outcome)
        return True
    seat = play.seats + play.game.turn[outcome.next_state]
    if seat.step.state != NO_STATE:
        activate(rule, play, seat)
        end_move(rule, play, seat, outcome.next_state, False, False)
    return False


cdef inline void end_turns(Rule rule, Play* play, int64_t n_seats, const Step* outcome) noexcept nogil:
    cdef Seat* seat
    for seat in play.seats[:n_seats]:
        if seat.step.state != NO_STATE:
            activate(rule, play, seat)
            if usually(outcome.terminated or seat == play.seats + play.game.turn[outcome.next_state]):
                end_move(rule, play, seat, outcome.next_state, outcome.terminated, not outcome.terminated)
            else:
                drop_move(play, seat)
            seat.step.state = NO_STATE


cdef void drop_move(Play* play, Seat* seat) noexcept nogil:
    """The time ran out before this seat's next turn, so its episode stops where it last moved."""
    if seat.recording.size > 0 and not seat.recording.terminated[seat.recording.size - 1]:
        seat.recording.truncated[seat.recording.size - 1] = True
    cut_open_episode(seat.agent)
    play.has_failed |= seat.agent.fault != NO_FAULT


cdef inline uint64_t stamp_of_seats(Rule rule, const Play* play, int64_t n_seats) noexcept nogil:
    cdef uint64_t stamp = 0
    cdef Seat* seat
    for seat in play.seats[:n_seats]:
        if rule != ANY_RULE:
            stamp += seat.agent.policy_changes
        elif seat.is_watched:
            stamp += policy_stamp(seat.agent) - seat.agent.n_states * (seat.agent.greedy != NULL)
    return stamp


cdef inline void count_move(Rule rule, Play* play, int64_t n_seats, bint is_over) noexcept nogil:
    cdef Seat* seat
    cdef uint64_t stamp
    play.steps += 1
    play.episode_steps += 1
    if is_over:
        for seat in play.seats[:n_seats]:
            count_episode(&seat.tally, seat.episode_return, play.episode_steps)
            seat.episode_return = 0.0
            if seat.curve.capacity > 0:
                extend_curve(&seat.curve, &seat.tally)
        play.episodes, play.episode_steps = play.episodes + 1, 0
    if play.stability.span > 0:
        stamp = stamp_of_seats(rule, play, n_seats)
        if rarely(stamp != play.stability.seen):
            play.stability.seen, play.stability.changed_at = stamp, play.steps
        elif rarely(play.steps - play.stability.changed_at >= play.stability.span):
            play.is_stable = True


cdef inline bint may_go_on(const Play* play, int64_t steps, int64_t episodes) noexcept nogil:
    return usually(play.steps < steps and play.episodes < episodes and not (play.is_stable | play.has_failed))


cdef inline void play_by(
    Rule rule, Play* play, int64_t n_seats, bint in_turns, int64_t steps, int64_t episodes
) noexcept nogil:
    """Until the run has taken that many steps or episodes in all."""
    cdef Step outcome
    cdef bint is_over
    outcome.state, outcome.next_state = play.state, play.last_state
    while may_go_on(play, steps, episodes):
        if rarely(outcome.state == NO_STATE):
            outcome.state = first_state(play)
        if in_turns:
            is_over = move_in_turn(rule, play, n_seats, &outcome)
        else:
            is_over = move_at_once(rule, play, n_seats, &outcome)
        count_move(rule, play, n_seats, is_over)
        outcome.state = NO_STATE if rarely(is_over) else outcome.next_state
    play.state, play.last_state = outcome.state, outcome.next_state


cdef void play_until(Play* play, int64_t steps, int64_t episodes) noexcept nogil:
    """Q-learners, the usual players, have loops of their own."""
    cdef bint in_turns = play.game.turn != NULL, is_usual = True
    cdef Seat* seat
    for seat in play.seats[:play.n_seats]:
        is_usual &= seat.agent.rule == Q_LEARNING_RULE and seat.recording.state == NULL
        is_usual &= in_turns or seat.parked == NULL
    if not is_usual:
        play_by(ANY_RULE, play, play.n_seats, in_turns, steps, episodes)
    elif in_turns:
        play_by(Q_LEARNING_RULE, play, play.n_seats, True, steps, episodes)
    elif play.n_seats == 2:
        play_by(Q_LEARNING_RULE, play, 2, False, steps, episodes)
    else:
        play_by(Q_LEARNING_RULE, play, play.n_seats, False, steps, episodes)
