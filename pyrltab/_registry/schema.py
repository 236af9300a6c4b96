"""The words in which rules and explorers are declared."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

# What becomes of a field:    saved   copied for each run of a sweep
#   learned                   yes     yes
#   derived                   no      yes; the engine works it out from the others
#   scratch                   no      no; each run has its own, and writes before it reads
#   given                     yes     no; runs share it, and it may be absent
#   constant                  no      no; runs share it, and it may be absent
Role = Literal["learned", "derived", "scratch", "given", "constant"]
Shape = tuple[int | str, ...]


class Field(NamedTuple):
    """A parameter, a counter, an array, or a column of a record.

    Attributes:
        key: its name in Python and in saved files. Changing one needs a new format version.
        type: a NumPy type code, or a record.
        default: its first value, and the one it takes if a file lacks it. For an array, this may be a
            function of the agent's spec and the array's shape.
        low, high: its range. `high` may be "last_state", "last_action" or the key of a counter.
        may_overflow: a sound agent may hold infinity or NaN here.
        choices: the names that a parameter takes. The engine has them as constants, such as TRACE_DUTCH.
        member: its name in the engine, if that is not `key`.
        shape: of an array: numbers, "states", "actions", keys of parameters, "cells" for the shape of the
            agent's table or weights, "cells + 1" for its size and one more, "entries" for the table's shape
            even where there are weights, or "columns" and "dims". It may be a function of the spec.
        when: says from the spec whether an agent has this array.
        length: for an array that grows with experience, the key of the counter of its rows in use.
    """

    key: str
    type: "str | Record" = "f8"
    default: Any = 0
    low: float = -math.inf
    high: float | str = math.inf
    above_low: bool = False
    may_overflow: bool = False
    choices: tuple[str, ...] = ()
    member: str = ""
    shape: Shape | Callable[[Any], Shape] = ()
    role: Role = "learned"
    when: Callable[[Any], bool] | None = None
    length: str = ""

    def leaves(self) -> Iterator["Field"]:
        """A counter as plain numbers. Those of a record have keys and members such as "held.state"."""
        member = self.member or self.key
        if isinstance(self.type, str):
            yield self._replace(member=member)
            return
        for part in self.type.fields:
            yield part._replace(key=f"{self.key}.{part.key}", member=f"{member}.{part.member or part.key}")


class Record(NamedTuple):
    """A struct in the engine, and a structured type in NumPy."""

    name: str
    fields: tuple[Field, ...]


class Family(NamedTuple):
    """The state that some rules or explorers keep. The engine has it as `agent.<name>`.

    Attributes:
        file: its name in src/engine/rules, if several rules share its functions.
        reserve: `bint (Agent*)`, called before each step. False refuses the step.
        rebuild: `void (Agent*)`, works out the derived arrays.
        bind: `int (Agent*, dict arrays)`, finds any arrays that are not declared here.
        on_mask: `void (Agent*, state)`, called when a state's legal actions have changed.
        members: further members of its struct, in Cython.
        episodic: the members that belong to the open episode, or True for all. An agent that has several
            seats in a game keeps these for each.
    """

    name: str
    params: tuple[Field, ...] = ()
    counters: tuple[Field, ...] = ()
    arrays: tuple[Field, ...] = ()
    file: str = ""
    reserve: str = ""
    rebuild: str = ""
    bind: str = ""
    on_mask: str = ""
    members: tuple[str, ...] = ()
    episodic: tuple[str, ...] | bool = ()


class Rule(NamedTuple):
    """A way to learn. Its functions are in `file`, a name in src/engine/rules.

    Attributes:
        observe: `void (Rule, Agent*, const Step*)`, learns from a step.
        truncate: `void (Rule, Agent*, state)`, finishes an episode that was cut short; None if no update
            is ever left waiting.
        admits: `bint (Agent*, const Step*)`, called before each step. False refuses the step, with a fault.
        storage: how it keeps its values; see src/engine/values/table.pxi.
        next_value: for the rules of one_step.pxi, `double (Rule, Agent*, const PendingUpdate*, state)`.
        forced_action, forced_probability: `(Agent*, state, bits)` and `(Agent*, state, action)`. They take
            the explorer's place unless they return a negative number.
        lanes: its update in src/lanes, if it has one there.
        waits: a one-step rule that needs the next action.
        state_values: it only ever estimates the state values of a fixed policy.
        stochastic: what it learns is a policy's probabilities.
        whole_episodes: it learns nothing until an episode ends.
        greedy_endings: it learns only from the greedy end of an episode.
        discounted: false if it maximises the average reward.
        for_bandits: only the next reward counts, so its gamma is 0.
        reads_probability: it may need the probability with which each action was taken.
        reads_one_value: under epsilon-greedy, a step reads one value of the next state, and not its row.
        cuts_traces: an action that is not greedy clears its traces.
        takes_features: it has a twin, named "linear-...", that keeps weights in place of a table.
        own_columns: of weights, besides those of its values.
        most_alpha: the largest step size that makes sense.
        quick: a step is so brief that every driver is worth compiling for this rule alone.
        step_cost: from the agent's state, about how many updates one step may make.
    """

    name: str
    file: str
    observe: str
    truncate: str | None
    families: tuple[Family, ...] = ()
    storage: Literal["TABLE", "TRACED_TABLE", "OPEN_TABLE", "WEIGHTS"] = "TABLE"
    admits: str = ""
    next_value: str = ""
    forced_action: str = ""
    forced_probability: str = ""
    lanes: str = ""
    waits: bool = False
    state_values: bool = False
    stochastic: bool = False
    whole_episodes: bool = False
    greedy_endings: bool = False
    discounted: bool = True
    for_bandits: bool = False
    reads_probability: bool = False
    reads_one_value: bool = False
    cuts_traces: bool = False
    takes_features: bool = True
    own_columns: int = 0
    most_alpha: float = 1
    quick: bool = False
    step_cost: Callable[[Any], float] | None = None


class Explorer(NamedTuple):
    """A way to choose actions. Its functions are in `file`, a name in src/engine/explore.

    Each of the first four begins with the arguments `(Storage, Agent*, state)`.

    Attributes:
        choose: takes 64 random bits, and returns an action.
        weigh: writes a weight for each legal action, in proportion to its probability.
        probability: of an action. The default works it out from the weights.
        expectation: of the state's action values. The default works it out from the weights.
        on_step: `void (Agent*, state, action)`, called at each step.
        lanes, lanes_weigh: `choose` and `weigh` in src/lanes, if it has them there.
        has_probabilities: false if they have no closed form.
    """

    name: str
    file: str
    choose: str
    weigh: str
    probability: str = "probability_by_weight"
    expectation: str = "expectation_by_weight"
    on_step: str = ""
    families: tuple[Family, ...] = ()
    lanes: str = ""
    lanes_weigh: str = ""
    has_probabilities: bool = True


def count(key: str, type: str = "i8", **more: Any) -> Field:
    return Field(key, type, low=0, high=2**62)._replace(**more)


def flag(key: str, **more: Any) -> Field:
    return Field(key, "?", False, **more)


def state(key: str, type: str = "i4", **more: Any) -> Field:
    return count(key, type, high="last_state", **more)


def action(key: str, type: str = "i4") -> Field:
    return count(key, type, high="last_action")


def record(name: str, *fields: Field) -> Record:
    return Record(name, fields)
