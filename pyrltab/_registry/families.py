"""The state that each family of rules or explorers keeps."""

import math

from .common import CELLS, PAIRS, STATES, initial_values
from .schema import Family, Field, action, count, flag, record, state

LAM = Field("lam", low=0, high=1)
BETA = Field("beta", low=0, high=1, above_low=True)
MOST_PLANNING_STEPS = 1_000_000  # a step cannot be interrupted
MOST_USER_TABLES = 16

DOUBLE = Family("double_q", arrays=(Field("halves", default=initial_values, shape=(2, "cells")),))

AVERAGE = Family(
    "average",
    params=(BETA,),
    counters=(Field("average_reward", member="reward"),),
)

TRACES = Family(
    "traces",
    params=(LAM, Field("trace", "i4", choices=("accumulating", "replacing", "dutch"), member="kind")),
    counters=(
        Field("trace_decay", default=1, may_overflow=True, member="decay"),
        Field("trace_scale", default=1, low=0, above_low=True, member="scale"),
        Field("trace_total", member="total"),
        Field("last_value"),
        count("n_listed", role="derived"),
    ),
    arrays=(
        Field(
            "traces",
            record("Trace", Field("scaled", low=0), Field("mark")),
            shape=CELLS,
            when=lambda spec: not spec.is_linear,
            member="cells",
        ),
        Field("weight_traces", shape=CELLS, when=lambda spec: spec.is_linear, member="of_weights"),
        Field(
            "trace_rates",
            default=1,
            shape=CELLS,
            when=lambda spec: spec.alpha.clock == "visit",
            member="rates",
        ),
        Field("traced", "i8", shape=("cells + 1",), role="scratch", member="listed"),
    ),
    rebuild="list_traced",
    episodic=True,
)

EPISODE_STEP = record(
    "EpisodeStep",
    state("state"),
    action("action"),
    Field("reward", may_overflow=True),
    Field("ratio", may_overflow=True),
    Field("discount"),
)
EPISODE = Family(
    "episode",  # its steps are steps[oldest:size]
    counters=(
        count("oldest", high="n_entries"),
        count("n_summed", high="n_entries"),
        count("n_entries", member="size"),
    ),
    arrays=(Field("episode", EPISODE_STEP, length="n_entries", member="steps"),),
    file="episode",
    reserve="make_room",
    episodic=True,
)

WINDOW = Family(
    "window",
    params=(count("n", low=1),),
    counters=(
        Field("recent_sum", may_overflow=True),
        Field("recent_discount", default=1),
        Field("recent_ratio", default=1, may_overflow=True),
    ),
    episodic=True,
)

# An episode's last step can take n * n / 2 operations, and cannot be interrupted.
TREE = Family("tree", params=(count("n", low=1, high=10_000),))

RETURN_STATS = record(
    "ReturnStats",
    Field("visits"),
    Field("weight", default=1, may_overflow=True),
    Field("spread", may_overflow=True),
    Field("last_episode", "i8"),
)
RETURNS = Family(
    "returns",
    params=(flag("first_visit"), flag("weighted"), flag("exploring_starts")),
    counters=(flag("reweighted"),),
    arrays=(Field("returns", RETURN_STATS, shape=("entries",), member="cells"),),
)

LAMBDA_RETURN = Family("lambda_return", params=(LAM,))

OUTCOME = record(
    "Outcome",  # one thing that was seen to follow a pair
    state("state"),
    action("action"),
    state("next_state"),
    Field("terminated", "i4"),
    Field("count", low=0),
    Field("reward", may_overflow=True),
    Field("same_pair", "i4"),  # these two link the outcomes into lists, which end at -1
    Field("same_next_state", "i4"),
)
PAIR_MODEL = record(
    "PairModel",
    Field("count", low=0),
    Field("last_tried"),
    Field("priority", may_overflow=True),
    Field("first", "i4"),
    Field("heap_index", "i4"),
)
MODEL = Family(
    "model",
    params=(Field("model", "i4", choices=("counts", "recent", "last"), member="kind"),),
    counters=(
        count("n_memories", member="n_outcomes"),
        Field("model_steps", member="steps"),
        count("n_modelled", role="derived"),
    ),
    arrays=(
        Field("memories", OUTCOME, length="n_memories", member="outcomes"),
        Field("model", PAIR_MODEL, shape=PAIRS, member="pairs"),
        Field("modelled", "i4", shape=PAIRS, role="scratch"),
        Field("surprises", "u1", shape=PAIRS, when=lambda spec: spec.params.get("model") == "recent"),
    ),
    file="model",
    reserve="make_room_to_remember",
    rebuild="link_model",
)

DYNA = Family("dyna", params=(count("planning_steps", high=MOST_PLANNING_STEPS), Field("bonus", low=0)))

QUEUE = Family(
    "queue",
    params=(count("planning_steps", low=1, high=MOST_PLANNING_STEPS), Field("theta", low=0)),
    counters=(count("n_queued", role="derived", member="size"),),
    arrays=(
        Field("predecessors", "i4", shape=STATES, role="derived"),
        Field("queue", "i8", shape=PAIRS, role="scratch", member="heap"),
    ),
    rebuild="fill_queue",
)

SOLVED = Family(
    "solved",  # its table is the solution of its model, which is found when somebody reads it
    counters=(flag("is_solved", role="derived", member="is_current"),),
    file="solved",
    rebuild="forget_solution",
    on_mask="forget_solution_at",
)

REWARD_RANGE = Family(
    "rewards",
    params=(
        Field("least_reward", default=-1e150, member="least"),
        Field("most_reward", default=1e150, member="most"),
    ),
    file="reward_range",
)

OPTIMISM = Family(
    "optimism",
    counters=(
        Field("lowest_reward", default=1e150, member="lowest"),
        Field("highest_reward", default=-1e150, member="highest"),
        flag("has_ended"),
        count("next_backup", high="n_memories", member="cursor"),
        count("work_left", low=-(2**40), high=2**20, member="credit"),
    ),
    arrays=(
        Field("upper_bounds", shape=PAIRS, member="bounds"),
        Field("reward_squares", low=0, may_overflow=True, shape=PAIRS, member="noise"),
        Field("stranded", low=-1, shape=STATES),  # episodes cut in a state; -1 once it has been left
        Field("state_bounds", shape=STATES, role="derived", member="tops"),
    ),
    rebuild="find_all_tops",
    on_mask="find_top",
)

HORIZON = Family(
    "horizon",
    params=(count("horizon", low=1, high=1_000_000, member="length"),),
    counters=(count("stage", high=1_000_000), flag("is_planned")),
    arrays=(
        Field("plan", shape=("horizon", "states", "actions"), may_overflow=True),
        Field("later_values", shape=STATES, role="scratch", member="later"),
    ),
    file="horizon",
    episodic=("stage",),
)
POSTERIOR = Family(
    "posterior",
    params=(
        Field("prior_count", low=0, high=1e12),  # 0 stands for 1 / states
        Field("reward_std", low=0, high=1e100, above_low=True),
    ),
    counters=(flag("can_end"),),
    arrays=(
        Field("drawn_chances", shape=("states", "states", "actions"), role="scratch", member="chances"),
        Field("drawn_rewards", shape=PAIRS, role="scratch", member="rewards"),
    ),
)
UCBVI = Family(
    "ucbvi",
    params=(
        Field("bound", "i4", choices=("simple", "hoeffding")),
        Field("bonus_scale", low=0, high=1e100, member="scale"),
        Field("delta", low=0, high=1, above_low=True),
    ),
    arrays=(Field("bonuses", shape=(2, "states", "actions"), role="scratch"),),
)

ARM = record("Arm", Field("pulls", low=0), Field("mean"), Field("squares", low=0, may_overflow=True))
THOMPSON = Family(
    "thompson",
    params=(
        flag("is_bernoulli"),
        Field("prior_mean"),
        Field("prior_pulls", low=0),
        Field("noise", low=0),  # the standard deviation of a reward, or 0 if it is to be estimated
    ),
    arrays=(Field("arms", ARM, shape=PAIRS),),
)

PREFERENCES = Family(
    "preferences",
    params=(flag("baseline"),),
    arrays=(
        Field("pulls", low=0, shape=STATES),
        Field("mean_rewards", shape=STATES, member="means"),
        Field("chances", shape=PAIRS, role="derived"),  # in the order of the legal actions
    ),
    rebuild="find_all_chances",
    on_mask="find_chances",
)

ROLLOUT = Family(
    "rollout",
    counters=(Field("total", may_overflow=True), Field("discount", default=1), count("step")),
    arrays=(
        Field("discounted_returns", role="constant", member="returns"),
        Field("truncations", "?", role="constant"),
        Field("actions_by_step", "i4", role="constant"),  # absent unless the policy has a row for each step
    ),
)

USER = Family(
    "user",
    params=(
        count("function", "u8"),  # its address, or 0 if it runs in Python
        count("n_random"),
        flag("next_action"),
        flag("must_see_truncation"),
    ),
    counters=(
        flag("in_episode"),  # the rule has seen a step of this episode, and not its end
        Field("held_probability", may_overflow=True, member="pending_probability"),
        Field("held_ratio", may_overflow=True, member="pending_ratio"),
    ),
    arrays=(
        Field(
            "params",
            default=lambda spec, shape: list(spec.user_params.values()),
            shape=lambda spec: (len(spec.user_params),),
            role="derived",
        ),
        Field("random", shape=("n_random",), role="scratch"),
        Field(
            "next_probabilities",
            shape=("actions",),
            role="scratch",
            when=lambda spec: spec.user_rule.reads("next_probabilities"),
        ),
        # The values of illegal pairs, while the table shows -inf in their place; NaN for a legal pair.
        Field(
            "hidden",
            default=math.nan,
            may_overflow=True,
            shape=PAIRS,
            when=lambda spec: spec.has_action_values,
        ),
    ),
    reserve="has_no_fault",
    rebuild="prepare_user_rule",
    bind="bind_user_tables",
    on_mask="hide_illegal",
    episodic=("in_episode", "pending_probability", "pending_ratio"),
    members=(
        "pyrltab_learner learner",
        "pyrltab_transition step",
        f"double* tables[{MOST_USER_TABLES}]",
        f"int64_t table_sizes[{MOST_USER_TABLES}]",
    ),
)

UCB = Family("ucb", arrays=(Field("tries", low=0, shape=PAIRS),))

FEATURE_MAP = record(
    "FeatureMap",
    *(count(key) for key in ("kind", "size", "count", "dims", "side", "buckets", "columns", "is_dense")),
    *(count(key, "u8") for key in ("dot", "add_scaled")),  # the addresses of src/lanes/dense.pxi
    count("is_usual"),  # tiles, in the usual number of tilings
    *(Field(key) for key in ("sharpness", "step_share", "least_trace", "least_scale", "first_value")),
)
LINEAR = Family(
    "linear",
    counters=(
        Field("total_reward_size", low=0, may_overflow=True, member="rewards"),
        count("newest_observation", high=2**31, member="newest"),
        count("observation_slots", low=64, high=2**30, default=64, member="slots"),
        count("valued", default=-1, role="derived"),  # the state whose values are in `row`
        count("last_best", "i4", role="derived"),  # only ever a guess
    ),
    arrays=(
        Field("observations", shape=("dims",), length="observation_slots"),
        Field("row", shape=("columns",), role="scratch"),
        Field("cached", "i8", -1, shape=(8,), role="scratch"),  # the states whose features are at hand
        Field("feature_tiles", "i4", shape=(8, "tilings"), role="scratch", member="tiles"),
        Field("feature_rows", shape=(9, "basis"), role="scratch", member="rows"),
        Field("feature_map", FEATURE_MAP, role="constant", member="map"),
        Field("bounds", role="constant"),
        Field("tile_offsets", "i4", role="constant"),
        Field("tile_strides", "i4", role="constant"),
        Field("coordinates", role="constant"),  # of each state, unless they are continuous
        Field("first_entry", "i8", role="constant"),  # these three hold a matrix of features
        Field("places", "i4", role="constant"),
        Field("entries", role="constant"),
    ),
    reserve="make_room_to_observe",
    rebuild="forget_features",
)

CORRECTION = Family("correction", params=(BETA,))
EMPHASIS = Family("emphasis", counters=(Field("followon", low=0, may_overflow=True),), episodic=True)
ACTOR = Family(
    "actor",
    params=(BETA, flag("baseline"), flag("from_start"), flag("scales_steps")),
    counters=(
        Field("step_discount", default=1, low=0, high=1, member="discount"),
        Field("recent_errors", low=0, high=1, member="errors"),  # the weight that `squares` has had so far
        Field("recent_squares", low=0, may_overflow=True, member="squares"),
        Field("trace_reach", default=1, low=0, member="reach"),  # how many steps an error is spread over
    ),
    episodic=("discount", "reach"),
)
