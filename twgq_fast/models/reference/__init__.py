"""Every method in plain PyTorch, on padded batches, to be read beside its equations.

It shares no code with the fast path, which is tested against it. Shapes: B episodes, T steps,
N agents.
"""

from twgq_fast.models.reference.agent import ReferenceAgent
from twgq_fast.models.reference.graph import ReferenceGraph
from twgq_fast.models.reference.mixers import ReferenceMixer, ReferenceQplex
from twgq_fast.models.reference.temporal import TemporalLayer

__all__ = ["ReferenceAgent", "ReferenceGraph", "ReferenceMixer", "ReferenceQplex", "TemporalLayer"]
