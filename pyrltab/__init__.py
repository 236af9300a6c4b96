"""Tabular reinforcement learning: learners, exact solvers and tools for logged data."""

from pyrltab import envs as envs
from pyrltab._version import __version__ as __version__
from pyrltab.envs.discretize import Discretize as Discretize
from pyrltab.errors import ConvergenceError as ConvergenceError
from pyrltab.errors import DivergenceError as DivergenceError
from pyrltab.errors import SupportWarning as SupportWarning
from pyrltab.logs.batch import batch_mc as batch_mc
from pyrltab.logs.batch import batch_td as batch_td
from pyrltab.logs.estimate import Estimate as Estimate
from pyrltab.logs.estimate import estimate as estimate
from pyrltab.logs.experience import Experience as Experience
from pyrltab.models.checker import check_env as check_env
from pyrltab.models.env import Env as Env
from pyrltab.models.labels import Labels as Labels
from pyrltab.models.mdp import MDP as MDP
from pyrltab.solvers import AverageSolution as AverageSolution
from pyrltab.solvers import Evaluation as Evaluation
from pyrltab.solvers import Solution as Solution
from pyrltab.solvers import evaluate as evaluate
from pyrltab.solvers import solve as solve
from pyrltab.solvers import solve_average as solve_average
