# A run of a sweep, as the engine and the vector lanes both see it.

from libc.stdint cimport int64_t, uint64_t

from agent cimport Agent
from sampling cimport Sampler


cdef enum:
    MAX_LANES = 32
    MAX_LANE_ACTIONS = 32
    MAX_GAME_LANES = 8
    MAX_LANE_SEATS = 4  # a bit for each seat of each lane must fit in 32


# Sums over the episodes that have ended since the tally was last cleared.
cdef struct Tally:
    int64_t episodes
    int64_t lengths
    double returns
    double marks  # counted at every step


cdef struct Run:
    Agent* agent
    const Sampler* sampler
    const double* marks  # a number for each pair, added to the tally when it is taken; may be NULL
    const double* gaps  # the regret of each pair, in a row for each number of steps left; may be NULL
    int64_t gap_rows  # the last row stands for any more steps
    double regret
    int64_t time_limit
    int64_t steps_left  # these two count down to the next point of the curve
    int64_t episodes_left
    Tally tally
    int64_t job
    int64_t points_left
    double carried_return  # what the open episode had earned at the last point
    bint summaries_stale  # lanes do not keep greedy summaries


# Finishes the run's pending update. Returns whether its place is still taken, by the same job or the next.
ctypedef bint (*SettleStep)(void* batch, Run* run, bint terminated) noexcept nogil
ctypedef void (*ClosePoint)(void* batch, Run* run) noexcept nogil


cdef struct LaneBatch:
    Run* runs
    int64_t n_runs
    int64_t fewest  # lanes stop early when fewer runs than this are left; it may rise while they run
    void* owner
    SettleStep settle_step
    ClosePoint close_point
    bint points_read_tables  # so a pending update must be finished first


ctypedef void (*RunLanes)(const LaneBatch* lane_batch, int64_t steps) noexcept nogil


# Runs of one repeated game, in which every player is an epsilon-greedy Q-learner with a seat to itself.
cdef struct GameLanes:
    int64_t n_runs
    int64_t n_seats
    int64_t n_states
    int64_t n_joint
    const double* payoffs
    Agent* agents[MAX_LANE_SEATS][MAX_GAME_LANES]
    double returns[MAX_LANE_SEATS][MAX_GAME_LANES]  # of the open episode
    int64_t states[MAX_GAME_LANES]
    int64_t changed_at[MAX_GAME_LANES]  # the last step of this call to change a greedy policy, or 0
    void (*rescan)(Agent* agent, int64_t state) noexcept nogil
    int64_t (*break_tie)(Agent* agent, int64_t state, uint64_t bits) noexcept nogil


ctypedef void (*RunGameLanes)(GameLanes* games, int64_t steps) noexcept nogil


cdef inline void count_episode(Tally* tally, double episode_return, int64_t length) noexcept nogil:
    tally.episodes += 1
    tally.lengths += length
    tally.returns += episode_return
