"""Exact answers for a known model: optimal values and policies, and the value of any policy."""

from pyrltab.solvers.average import solve_average as solve_average
from pyrltab.solvers.average import stationary as stationary
from pyrltab.solvers.evaluation import evaluate as evaluate
from pyrltab.solvers.results import AverageSolution as AverageSolution
from pyrltab.solvers.results import Evaluation as Evaluation
from pyrltab.solvers.results import Solution as Solution
from pyrltab.solvers.scoring import start_values as start_values
from pyrltab.solvers.solving import METHODS as METHODS
from pyrltab.solvers.solving import solve as solve
from pyrltab.solvers.textbook import Trace as Trace
