"""Which of a table's columns plays which role."""

import itertools
import re
from typing import Any

from pyrltab.io.frames import Source

# Besides the role's own name. All are compared without regard to case, spaces and punctuation.
USUAL_NAMES = {
    "state": "states s obs observation observations from_state current_state",
    "action": "actions a",
    "reward": "rewards r",
    "next_state": "next_states next_obs next_observation next_observations next_s s_next s' s_prime "
    "state_next new_state to_state",
    "terminated": "terminal terminals is_terminal terminations done dones",
    "truncated": "truncations timeout timeouts TimeLimit.truncated",
    "episode": "episode_id trajectory trajectory_id session session_id",
    "time": "t step timestep timestamp date datetime",
    "behavior_probability": "behaviour_probability behavior_prob behaviour_prob action_probability "
    "action_prob propensity propensity_score pscore",
    "probability": "probabilities prob p",
    "weight": "weights count counts row_weight",
}
SEVERAL_COLUMNS = ("state", "next_state", "action", "episode", "by")
TIME_ROLES = ("time", "counter")  # any other column may be a counter, against which the time is checked
NUMERIC_ROLES = ("reward", "probability", "behavior_probability", "weight", *TIME_ROLES)
TITLE_ADVICE = "If there is a title above the header, skip its lines with read_options={'skip_rows': 1}"


def simplified(name: Any) -> str:
    return re.sub(r"[\s_.-]", "", str(name)).casefold()


def find_columns(source: Source, wanted: dict[str, Any], required: dict[str, str]) -> dict[str, list[int]]:
    """The positions of each role's columns. A column that the user named is not offered to other roles.

    `required` maps each role that must be found to any further advice for when it is not.
    """
    places = {}
    for role, given in wanted.items():
        if given is not None and given is not False:
            names = list(given) if isinstance(given, (list, tuple)) and given not in source.names else [given]
            if not names or (len(names) > 1 and role not in SEVERAL_COLUMNS):
                raise ValueError(f"{role}= must name one column, not {given!r}")
            places[role] = [_named(source, role, name) for name in names]
    taken = {at for own in places.values() for at in own}
    free = {at: simplified(name) for at, name in enumerate(source.names) if at not in taken}
    for role, given in wanted.items():
        if given is None and (found := _usual(source, role, free)):
            places[role] = found
        if role in required and role not in places:
            raise _missing(source, f"no {role} column; name it with {role}={required[role]}")
    if "terminated" in places and "truncated" not in places and wanted.get("truncated", False) is None:
        # Beside a column for termination, `done` is what marks the time limits.
        done = [at for at, name in free.items() if name in ("done", "dones") and [at] != places["terminated"]]
        if done:
            places["truncated"] = [_only(source, "truncated", done)]
    return places


def _named(source: Source, role: str, name: Any) -> int:
    found = [at for at, heading in enumerate(source.names) if heading == name]
    found = found or [
        at for at, heading in enumerate(source.names) if simplified(heading) == simplified(name)
    ]
    if not found:
        raise _missing(source, f"no column {name!r}")
    return _only(source, role, found)


def _usual(source: Source, role: str, free: dict[int, str]) -> list[int]:
    own, others = simplified(role), {simplified(name) for name in USUAL_NAMES[role].split()}
    # A column called `weight` is no likelier to count rows than one called `count`.
    found = [at for at, name in free.items() if name == own or (role == "weight" and name in others)]
    if not found and role in SEVERAL_COLUMNS:
        # Tuples are written as state[0], state[1], ...
        by_name = {name: at for at, name in free.items()}
        parts = itertools.takewhile(by_name.__contains__, (f"{own}[{part}]" for part in itertools.count()))
        if places := [by_name[name] for name in parts]:
            return places
    found = found or [at for at, name in free.items() if name in others]
    return [_only(source, role, found)] if found else []


def _only(source: Source, role: str, found: list[int]) -> int:
    if len(found) > 1:
        names = " and ".join(repr(source.names[at]) for at in found)
        raise ValueError(f"{source.title} has columns {names}; say which one is meant with {role}=")
    return found[0]


def _missing(source: Source, problem: str) -> ValueError:
    shown = ", ".join(repr(name)[:80] for name in source.names[:30])
    advice = f". {TITLE_ADVICE}" if source.is_text else ""
    return ValueError(f"{source.title} has {problem}. Its columns are {shown}{advice}")
