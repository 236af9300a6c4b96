"""What `fit` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrltab._typing import Array, Bools, Floats, Ints
from pyrltab.agents.base import Agent
from pyrltab.choices.likelihood import trial_columns
from pyrltab.io.coded import Coded
from pyrltab.logs.experience import Experience
from pyrltab.models.labels import Labels


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The result of `rl.fit`. With `by=`, each number is an array with an entry for each subject.

    Attributes:
        subjects: their labels, or None without `by=`.
        params: `{name: estimate}`.
        standard_errors: `{name: error}`, from the likelihood's curvature. It is NaN on a bound, where the
            choices do not determine the parameters, and where the likelihood is not smooth.
        on_bound: `{name: whether the estimate ended on one of its bounds}`.
        converged: whether the optimiser met its tolerance.
        log_likelihood: at the estimates.
        n_trials: the rows that were fitted.
    """

    subjects: Labels | None
    params: dict[str, Floats]
    standard_errors: dict[str, Floats]
    on_bound: dict[str, Bools]
    converged: Bools
    log_likelihood: Floats
    n_trials: Ints
    _agents: list[Agent]
    _logs: list[Experience]
    _heading: str

    @property
    def aic(self) -> Floats:
        """Akaike's criterion. Of two models of the same choices, the one with the lower is better."""
        return 2 * len(self.params) - 2 * self.log_likelihood

    @property
    def bic(self) -> Floats:
        """The Bayesian information criterion, which charges more than `aic` for each parameter."""
        penalty: Floats = len(self.params) * np.log(self.n_trials)
        return penalty - 2 * self.log_likelihood

    def agent(self, subject: Any = None) -> Agent:
        """A fresh agent with one subject's estimates."""
        return self._agents[0 if self.subjects is None else self.subjects.index(subject)].fresh()

    def to_columns(self) -> dict[str, Array]:
        """A row for each subject, for `pandas.DataFrame` or `polars.DataFrame`."""
        columns: dict[str, Any] = {}
        for name, estimate in self.params.items():
            columns |= {name: estimate, f"{name}_se": self.standard_errors[name]}
        for name in "log_likelihood", "aic", "bic", "n_trials", "converged":
            columns[name] = getattr(self, name)
        columns["on_bound"] = np.any(list(self.on_bound.values()), axis=0)
        return self._by_subject({name: np.atleast_1d(column) for name, column in columns.items()}, 1)

    def trials(self) -> dict[str, Array]:
        """A row for each trial, with what the fitted agent made of it.

        `value[a]` is the value of action `a` just before the choice, and `value` that of the chosen one.
        `prediction_error` is the reward, plus gamma times the next value, less `value`.
        """
        parts = [
            {"trial": np.arange(len(log))}
            | {
                name: column
                for name, column in log.to_columns().items()
                if name.startswith(("state", "action", "reward"))
            }
            | trial_columns(agent, log)
            for agent, log in zip(self._agents, self._logs, strict=True)
        ]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return self._by_subject(columns, self.n_trials)

    def _by_subject(self, columns: dict[str, Array], repeats: Any) -> dict[str, Array]:
        from pyrltab.io.writing import plain_columns

        if self.subjects is None:
            return columns
        heading = "subject" if self._heading in columns else self._heading
        return (
            plain_columns({heading: Coded(np.arange(len(self.subjects)).repeat(repeats), self.subjects)})
            | columns
        )

    def __repr__(self) -> str:
        def shown(name: str) -> str:
            if self.subjects is not None:
                return f"median {name} {np.median(self.params[name]):.4g}"
            error = "on its bound" if self.on_bound[name] else f"+/- {self.standard_errors[name]:.2g}"
            return f"{name} {self.params[name]:.4g} {error}"

        size = (
            f"{len(self._logs):,} subjects, " * (self.subjects is not None)
            + f"{np.sum(self.n_trials):,} trials"
        )
        totals = f"log-likelihood {np.sum(self.log_likelihood):.6g}, BIC {np.sum(self.bic):.6g}"
        return f"Fit({size}, {', '.join(map(shown, self.params))}, {totals})"
