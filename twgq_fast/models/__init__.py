"""The networks, and what a module of your own is made from."""

from twgq_fast.models.layers import Dense
from twgq_fast.models.memory import State
from twgq_fast.models.parts import Choice, Communication, Mixer, Temporal
from twgq_fast.models.team import Team
from twgq_fast.plugins import register
from twgq_kernels import Packing

__all__ = [
    "Choice",
    "Communication",
    "Dense",
    "Mixer",
    "Packing",
    "State",
    "Team",
    "Temporal",
    "register",
]
