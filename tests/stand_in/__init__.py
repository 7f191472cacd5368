"""A stand-in for StarCraft II: an executable that speaks its protocol and plays simulated battles.

    sc2path = install(folder, step_seconds=0.02, faults=[Fault("crash", "step", at=5)])

With the seed given to create_game, its battles are those of `make_env(map, 1, seed)`. Like the
game, it outlives its client unless it is told to quit.
"""

from tests.stand_in.faults import EXIT_CODE, Fault, injected, launches
from tests.stand_in.installation import install, running, smac_maps, write_map
from twgq_fast.envs.games import sc2_protocol

sc2_protocol.allow_imports()  # for the modules here, and for tests that import smac themselves

__all__ = [
    "EXIT_CODE",
    "Fault",
    "injected",
    "install",
    "launches",
    "running",
    "smac_maps",
    "write_map",
]
