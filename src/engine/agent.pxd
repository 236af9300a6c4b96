# Everything a kernel knows about an agent. The arrays belong to NumPy; pyrltab/agents/memory.py makes them.

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from dials cimport Dial
from schedule cimport Schedule
from streams cimport Stream


cdef enum Rule:
    Q_LEARNING
    SARSA
    EXPECTED_SARSA
    TD_ZERO
    DOUBLE_Q_LEARNING
    DIFFERENTIAL_Q_LEARNING
    DIFFERENTIAL_SARSA
    # Rules from here on look past one step, and do not run in lanes.
    TD_LAMBDA
    SARSA_LAMBDA
    Q_LAMBDA
    N_STEP_TD
    N_STEP_SARSA
    TREE_BACKUP
    MONTE_CARLO
    OFF_POLICY_CONTROL
    LAMBDA_RETURN
    DYNA_Q
    PRIORITIZED_SWEEPING
    ROLLOUT
    ANY_RULE  # tells a driver to look the rule up at each step

cdef enum Acting:
    EPSILON_GREEDY
    SOFTMAX
    UPPER_BOUND
    FIXED_POLICY

cdef enum TraceKind:
    ACCUMULATING
    REPLACING
    DUTCH

cdef enum ModelKind:
    EVERY_OUTCOME
    RECENT_OUTCOMES
    LAST_OUTCOME

cdef enum Fault:
    NO_FAULT
    DIVERGED
    EPISODE_TOO_LONG
    TRUNCATED_AVERAGE
    OUT_OF_MEMORY
    SIMULATOR_FAILED
    SIMULATOR_STATE
    SIMULATOR_REWARD

cdef enum:
    NO_STATE = -1


cdef struct Step:
    int64_t state
    int64_t action
    double reward
    int64_t next_state
    bint terminated
    double behavior  # the probability with which the action was taken; 0 if nobody said


# A step whose update waits for the next value.
cdef struct Held:
    int64_t state
    int64_t action
    double reward
    double step_size
    int64_t half  # Double Q-learning: which of the two tables learns


# What acting needs to know about a state, so that it seldom reads the whole row.
cdef struct Greedy:
    double top
    double rival  # no other legal action is worth more; infinite where the top is tied
    int32_t action[2]  # the first two actions worth `top`, or the only one twice
    int64_t ties


cdef struct Trace:
    double scaled
    double mark


# One step of the open episode.
cdef struct Entry:
    int32_t state
    int32_t action
    double reward
    double ratio
    double discount


# Monte Carlo's statistics of the returns from one state or pair.
cdef struct Returns:
    double visits
    double weight
    double spread
    int64_t last_episode


# One thing that was seen to follow a pair.
cdef struct Memory:
    int32_t state
    int32_t action
    int32_t next_state
    int32_t terminated
    double count
    double reward
    int32_t same_pair  # these two link the memories into lists, and end at -1
    int32_t same_next_state


cdef struct PairModel:
    double count
    double last_tried
    double priority
    int32_t first
    int32_t heap_index


cdef struct Settings:
    Rule rule
    Acting acting
    TraceKind trace
    ModelKind model
    int64_t n_states
    int64_t n_actions
    int64_t n
    int64_t planning_steps
    double gamma
    double lam
    double beta
    double bonus
    double theta
    bint action_values
    bint first_visit
    bint weighted
    bint exploring_starts
    bint uses_ratios
    bint refuses_truncation


# Every number that changes as an agent learns, apart from its arrays.
cdef struct Progress:
    Stream acting
    Stream world
    Stream planning
    Dial alpha
    Dial explore
    int64_t steps
    int64_t episodes
    int64_t state  # where the open episode stands, or NO_STATE
    bint in_world  # the open episode came from `learn`, which may go on with it
    int64_t episode_steps
    double episode_return
    Held held  # its state is NO_STATE if nothing waits
    double average_reward
    double trace_decay
    double trace_scale
    double trace_total
    double last_value
    int64_t n_traced
    int64_t oldest  # the open episode's entries are episode[oldest:n_entries]
    int64_t n_summed
    int64_t n_entries
    double recent_sum
    double recent_discount
    double recent_ratio
    bint reweighted
    int64_t n_memories
    int64_t n_modelled
    int64_t n_queued
    double model_steps


cdef struct Agent:
    Settings settings
    Progress progress
    Schedule alpha
    Schedule explore
    bint ticks_each_step
    bint has_declared_legal
    Fault fault
    int64_t fault_detail
    int64_t policy_changes
    long busy
    void* owner

    # A "cell" indexes `values`: it is a pair where there are action values, and otherwise a state.
    double* values
    Greedy* greedy  # NULL for fixed policies, and with traces, which move many values each step
    double* weights  # scratch, one to an action

    # These three are NULL until some action is illegal.
    uint8_t* legal
    int32_t* choices  # each state's legal actions, in order
    int32_t* n_legal

    const double* dead_end_values  # of the states with no legal action; NULL: 0
    const double* target  # NULL: uniform over legal actions
    const double* behavior  # NULL: the same as the target
    const double* cumulative  # of the policy that acts; NULL: uniform over legal actions

    Dial* alpha_by_cell
    Dial* explore_by_state
    double* tries
    double* halves
    Trace* traces
    double* trace_rates
    int64_t* traced
    Entry* episode
    int64_t episode_capacity
    bint expects_short_episodes
    Returns* returns
    Memory* memories
    int64_t memory_capacity
    PairModel* model
    uint8_t* surprises
    int32_t* modelled
    int32_t* predecessors
    int64_t* queue
    double* discounted_returns
    uint8_t* truncations
    const int32_t* actions_by_step  # NULL unless a rollout's policy has a row for each step


cdef inline bint is_differential(Rule rule) noexcept nogil:
    return rule == DIFFERENTIAL_Q_LEARNING or rule == DIFFERENTIAL_SARSA


cdef inline bint needs_next_action(Rule rule) noexcept nogil:
    """Among the one-step rules."""
    return rule == SARSA or rule == DIFFERENTIAL_SARSA


cdef inline bint is_sane(double value) noexcept nogil:
    """Far enough from overflow that no sum or product of such values is infinite; false for NaN."""
    return fabs(value) <= 1e150
