"""rl.solve at gamma 1 beside the model checker Storm, on the PRISM models that come with stormpy.

Each has its default error: a relative 1e-6 for Storm. Only solving is timed, on one thread. Storm finds no
policy unless asked, so reading ours is timed apart. stormpy is under the GPL, and is only a peer here.
"""

import math
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import geometric_mean, print_table, race

import pyrltab as rl

CAP = 10  # on each ratio in the mean, so that one great win cannot carry it
THIRD_AND_FOURTH = """
module process3 = process1[pc1=pc3,coin1=coin3] endmodule
module process4 = process1[pc1=pc4,coin1=coin4] endmodule
label "all" = pc1=3 & pc2=3 & pc3=3 & pc4=3;
label "heads" = pc1=3 & pc2=3 & pc3=3 & pc4=3 & coin1+coin2+coin3+coin4=4;
"""


class Question(NamedTuple):
    file: str
    constants: dict[str, Any]
    query: str
    goal: str
    extra: str = ""

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.constants.items())
        return f"{Path(self.file).stem} ({settings}): {self.query}".replace(" ()", "").replace('"', "")


QUESTIONS = [
    Question("mdp/firewire.nm", {"delay": 36, "fast": 0.5}, 'R{"time"}max', "elected"),
    Question("mdp/firewire.nm", {"delay": 36, "fast": 0.5}, 'R{"time"}min', "elected"),
    Question("mdp/firewire.nm", {"delay": 20, "fast": 0.5}, "Pmin", "elected"),
    Question("mdp/wlan0_collide.nm", {"COL": 6, "TRANS_TIME_MAX": 315}, "Pmax", "sixCollisions"),
    Question("mdp/csma2_2.nm", {"lambda": 808, "sigma": 13}, 'R{"time"}max', "all_delivered"),
    Question("mdp/csma2_2.nm", {"lambda": 808, "sigma": 13}, "Pmin", "collision_max_backoff"),
    Question("mdp/leader4.nm", {}, 'R{"rounds"}min', "elected"),
    Question("mdp/coin2.nm", {"K": 32}, 'R{"steps"}max', "finished"),
    Question("mdp/coin2.nm", {"N": 4, "K": 2}, 'R{"steps"}min', "all", THIRD_AND_FOURTH),
    Question("mdp/coin2.nm", {"N": 4, "K": 2}, "Pmin", "heads", THIRD_AND_FOURTH),
    Question("mdp/slipgrid.nm", {"N": 200, "M": 200}, "Rmin", "goal"),
    Question("mdp/slipgrid.nm", {"N": 200, "M": 200}, "Pmax", "goal"),
    Question("dtmc/brp.pm", {"N": 1024, "MAX": 8}, "Pmax", "target"),
    Question("dtmc/crowds5_5.pm", {"TotalRuns": 10}, "Pmax", "observe0Greater1"),
    Question("dtmc/nand-5-2.pm", {"N": 20, "K": 2}, "Pmax", "target"),
]


def storm_model(question: Question) -> tuple[Any, Any]:
    import stormpy

    text = (Path(stormpy.__file__).parent / "examples/files" / question.file).read_text() + question.extra
    for name, value in question.constants.items():
        text = re.sub(rf"(const \w+ +{name})\b[^;]*;", rf"\1 = {value};", text)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.prism")).write_text(text)
        program = stormpy.parse_prism_program(str(path))
    formulas = stormpy.parse_properties(f'{question.query}=? [F "{question.goal}"]', program)
    return stormpy.build_model(program, formulas), formulas[0]


def our_model(model: Any, question: Question) -> rl.MDP:
    """A probability is the expected sum of a reward of 1 for reaching the goal."""
    import scipy.sparse

    matrix, n_states = model.transition_matrix, model.nr_states
    entries = [
        (row, each.column, each.value) for row in range(matrix.nr_rows) for each in matrix.get_row(row)
    ]
    rows, columns, weights = zip(*entries, strict=True)
    P = scipy.sparse.csr_array((weights, (rows, columns)), (matrix.nr_rows, n_states))
    first = np.array([matrix.get_row_group_start(state) for state in range(n_states)])
    state = np.searchsorted(first, np.arange(matrix.nr_rows), "right") - 1
    is_goal = np.isin(np.arange(n_states), list(model.labeling.get_states(question.goal)))
    R = P @ is_goal
    if question.query.startswith("R"):
        [paid] = model.reward_models.values()
        R = np.array(paid.state_rewards)[state] if paid.has_state_rewards else 0 * R
        R += np.array(paid.state_action_rewards) if paid.has_state_action_rewards else 0
    action = np.arange(matrix.nr_rows) - first[state]
    return rl.MDP.from_pairs(state, action, P, R, start=model.initial_states[0], terminal=is_goal)


def compare(question: Question, ratios: list[tuple[float, float]], rounds: int) -> list[str]:
    import stormpy

    model, formula = storm_model(question)
    mdp = our_model(model, question)
    solve = partial(rl.solve, mdp, 1, minimize=question.query.endswith("min"), threads=1)
    theirs, ours, with_policy = race(
        partial(stormpy.model_checking, model, formula), solve, lambda: solve().policy, rounds=rounds
    )
    value = float(theirs.result[model.initial_states[0]].value)
    if not (math.isclose(ours.result.start_value, value, rel_tol=1e-4) and ours.result.certified):
        raise AssertionError(f"{question}: Storm has {value}, and we have {ours.result}")
    ratios.append((theirs.seconds / ours.seconds, theirs.seconds / with_policy.seconds))
    times = (f"{1e3 * each.seconds:,.1f}" for each in (theirs, ours))
    return [str(question), f"{mdp.n_states:,}", *times, *(f"{ratio:.1f}x" for ratio in ratios[-1])]


def main(quick: bool = False) -> None:
    ratios: list[tuple[float, float]] = []
    header = ["Question", "States", "Storm, ms", "Ours, ms", "Storm / ours", "With the policy"]
    questions = QUESTIONS[6:7] if quick else QUESTIONS
    print_table("Gamma 1", header, (compare(each, ratios, 1 if quick else 3) for each in questions))
    means = (geometric_mean(min(ratio, CAP) for ratio in column) for column in zip(*ratios, strict=True))
    print("| Geometric mean, each capped at {} | | | | {:.1f}x | {:.1f}x |".format(CAP, *means))


if __name__ == "__main__":
    main()
