# Several runs of a game on one thread. Lanes take their plain steps, and each run its own rare ones.

from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from agent cimport ANY_RULE, NO_STATE, Agent
from runs cimport MAX_GAME_LANES, GameLanes, RunGameLanes
from streams cimport below


cdef enum:
    FEWEST_LANE_STEPS = 16  # fewer do not repay the loading of the lanes


cdef int64_t break_tie(Agent* agent, int64_t state, uint64_t bits) noexcept nogil:
    return nth_tied_action(agent, state, agent.greedy[state].top, below(bits, agent.greedy[state].ties))


cdef inline int64_t plain_steps(Match match) noexcept nogil:
    """How many will surely pass before its point, its episode or its run could end."""
    cdef const Play* play = &match.play
    cdef int64_t last = play.steps - play.episode_steps + play.game.time_limit
    last = min(last, match.steps_at_next_point())
    if play.stability.span > 0:
        last = min(last, play.stability.changed_at + play.stability.span)
    return 0 if play.state == NO_STATE or play.is_stable else last - play.steps - 1


cdef void step_in_lanes(RunGameLanes run, PyObject** matches, int64_t n_runs, int64_t steps) noexcept nogil:
    cdef Play* play = &(<Match>matches[0]).play
    cdef GameLanes games
    cdef int64_t lane, index
    games.n_runs, games.n_seats, games.payoffs = n_runs, play.n_seats, play.game.payoffs
    games.n_states, games.n_joint = play.game.n_states, play.game.n_joint
    games.rescan, games.break_tie = rescan, break_tie
    for lane in range(n_runs):
        play = &(<Match>matches[lane]).play
        games.states[lane], games.changed_at[lane] = play.state, 0
        for index in range(play.n_seats):
            games.agents[index][lane] = play.seats[index].agent
            games.returns[index][lane] = play.seats[index].episode_return
    run(&games, steps)
    for lane in range(n_runs):
        play = &(<Match>matches[lane]).play
        for index in range(play.n_seats):
            play.seats[index].episode_return = games.returns[index][lane]
        if games.changed_at[lane] > 0:
            play.stability.changed_at = play.steps + games.changed_at[lane]
            play.stability.seen = stamp_of_seats(ANY_RULE, play, play.n_seats)
        play.state = play.last_state = games.states[lane]
        play.steps, play.episode_steps = play.steps + steps, play.episode_steps + steps


cdef int advance_side_by_side(
    RunGameLanes run, PyObject** matches, int64_t n_runs, int64_t steps
) except -1 nogil:
    cdef int64_t lane, plain
    while steps > 0:
        plain = steps
        for lane in range(n_runs):
            if plain_steps(<Match>matches[lane]) < FEWEST_LANE_STEPS:
                (<Match>matches[lane]).advance_points(FEWEST_LANE_STEPS + 1)
                if (<Match>matches[lane]).has_arrived():
                    return 0
            plain = min(plain, plain_steps(<Match>matches[lane]))
        if plain > 0:
            step_in_lanes(run, matches, n_runs, plain)
        steps -= max(plain, FEWEST_LANE_STEPS)
    return 0


def advance_all(list matches not None, int64_t steps, lanes=None):
    """Take about that many steps in each, or until one has arrived. Without `lanes`, only in the first."""
    cdef Match first = matches[0]
    cdef PyObject* pointers[MAX_GAME_LANES]
    cdef RunGameLanes run
    cdef int64_t lane, n_runs = min(len(matches), MAX_GAME_LANES)
    if first.needs_gil or first.move is not None:
        first.advance_points(steps)
    elif lanes is None:
        with nogil:
            first.advance_points(steps)
    else:
        run = <RunGameLanes>PyCapsule_GetPointer(lanes, b"pyrltab.game_lanes")
        for lane in range(n_runs):
            pointers[lane] = <PyObject*>matches[lane]
        with nogil:
            advance_side_by_side(run, pointers, n_runs, steps)
