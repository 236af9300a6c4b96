"""Save agents, models, logs and results in one versioned format that holds no code."""

from pyrltab.saving.objects import load as load
from pyrltab.saving.objects import save as save
