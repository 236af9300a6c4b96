"""A table from a function that lists outcomes, by a search from the start."""

from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from pyrltab._checks import whole
from pyrltab._progress import Progress
from pyrltab._typing import Ints
from pyrltab.models.labels import MAX_LABELS, Labels, as_labels
from pyrltab.models.outcomes import Checked, model_from_rows

MAX_STATES = 1_000_000
# Stops a generator that never ends, such as an uncut Poisson tail.
MAX_OUTCOMES_OF_A_PAIR = 2_000_000


def model_from_function(
    outcomes: Callable[[Any, Any], Iterable[Any]],
    start: Any,
    actions: Any,
    max_states: int = MAX_STATES,
    progress: bool | None = False,
    *,
    sort_actions: bool = True,
) -> Checked:
    if not callable(outcomes):
        raise TypeError(f"outcomes must be a function of the state and action, not {outcomes!r}")
    if not callable(actions) and (isinstance(actions, str) or not isinstance(actions, Iterable)):
        raise TypeError(f"actions must be a list or a function of the state, not {actions!r}")
    actions = actions if callable(actions) else as_labels("actions", actions)
    weights = start.items() if isinstance(start, Mapping) else [(start, 1)]
    search = _Search(outcomes, actions, whole("max_states", max_states, 1, MAX_LABELS))
    try:
        start = {label: weight for label, weight in weights if weight != 0}
    except TypeError:
        raise TypeError(f"start must be a hashable label or {{label: probability}}, not {start!r}") from None
    if not start:
        raise ValueError("start gives no state any probability")
    for label in start:
        search.enqueue(search.states.setdefault(label, len(search.states)), label)
    with Progress(progress, None, "states") as bar:
        for state, label in search.queue:  # grows as it is read
            search.expand(state, label)
            bar.advance(1)

    states, state_rank = ordered(search.states, sort=True)
    action_labels, action_rank = ordered(search.actions, sort=sort_actions and callable(actions))
    if not callable(actions):
        action_labels = Labels(action_labels, origin=actions.origin)
    return model_from_rows(
        np.repeat(state_rank[np.asarray(search.state)], search.size),
        np.repeat(action_rank[np.asarray(search.action)], search.size),
        search.probability,
        state_rank[np.asarray(search.next_state)],
        search.reward,
        search.terminated,
        states=states,
        actions=action_labels,
        start=start,
    )


def ordered(found: dict[Any, int], sort: bool) -> tuple[Labels, Ints]:
    """The labels, sorted if asked and able, and the new position of each in the order found."""
    try:
        labels = sorted(found) if sort else list(found)
    except TypeError:
        labels = list(found)
    rank = np.argsort([found[label] for label in labels]).astype(np.int32)
    return Labels(labels, origin="rules" if sort else "given"), rank


class _Search:
    """Collects rows in compact arrays, numbering labels in the order found."""

    def __init__(self, outcomes: Callable[[Any, Any], Iterable[Any]], actions: Any, max_states: int) -> None:
        self.outcomes, self.max_states = outcomes, max_states
        self.actions_of = actions if callable(actions) else None
        self.actions: dict[Any, int] = {} if callable(actions) else {a: i for i, a in enumerate(actions)}
        self.states: dict[Any, int] = {}
        self.queue: list[tuple[int, Any]] = []
        self.queued: set[int] = set()
        self.state, self.action, self.size = array("i"), array("i"), array("i")  # one entry for each pair
        self.probability, self.reward = array("d"), array("d")
        self.next_state, self.terminated = array("i"), array("b")

    def enqueue(self, state: int, label: Any) -> None:
        self.queued.add(state)
        self.queue.append((state, label))

    def expand(self, state: int, label: Any) -> None:
        try:
            # A repeat in the list is the same action.
            actions = self.actions if self.actions_of is None else dict.fromkeys(self.actions_of(label))
        except Exception as error:
            raise ValueError(f"state {label!r}: actions(state) failed with {error!r}") from error
        if not actions:
            raise ValueError(
                f"state {label!r} has no legal action; give it one, or enter it with terminated=True"
            )
        for action in actions:
            before = len(self.probability)
            try:
                problem = self.add_outcomes(self.outcomes(label, action))
            except Exception as error:
                raise ValueError(
                    f"state {label!r}, action {action!r}: reading "
                    f"(probability, next_state, reward, terminated) from the function failed with {error!r}"
                ) from error
            size = len(self.probability) - before
            if problem or not size:
                problem = (
                    problem or "the function gave no outcome; leave illegal actions out of actions(state)"
                )
                raise ValueError(f"state {label!r}, action {action!r}: {problem}")
            self.state.append(state)
            self.action.append(self.actions.setdefault(action, len(self.actions)))
            self.size.append(size)

    def add_outcomes(self, outcomes: Iterable[Any]) -> str | None:
        """Record one pair's outcomes, or say which limit they pass."""
        states = self.states
        for count, (probability, label, reward, terminated) in enumerate(outcomes):
            if count == MAX_OUTCOMES_OF_A_PAIR:
                return f"the function gave more than {count:,} outcomes"
            if probability == 0:
                continue
            next_state = states.setdefault(label, len(states))
            if next_state >= self.max_states:
                return (
                    f"found more than max_states={self.max_states:,} states, the last {label!r}; "
                    "bound the model if it is infinite, or raise max_states"
                )
            if terminated not in (False, True):
                return f"terminated must be True or False, not {terminated!r}"
            if not terminated and next_state not in self.queued:
                self.enqueue(next_state, label)
            self.probability.append(probability)
            self.next_state.append(next_state)
            self.reward.append(reward)
            self.terminated.append(bool(terminated))
        return None
