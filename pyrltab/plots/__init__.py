"""Pictures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from pyrltab.plots.advice import improvement
from pyrltab.plots.curves import learning_curve, parameter_study
from pyrltab.plots.graphs import mdp_graph
from pyrltab.plots.iterates import convergence
from pyrltab.plots.maps import blackjack_policy, blackjack_surface, value_map
from pyrltab.plots.style import COLORS

__all__ = [
    "COLORS",
    "blackjack_policy",
    "blackjack_surface",
    "convergence",
    "improvement",
    "learning_curve",
    "mdp_graph",
    "parameter_study",
    "value_map",
]
