"""A mark for tests that read what was recorded in StarCraft II."""

import pytest

from bench.fidelity.real_game import RECORDINGS

needs_recordings = pytest.mark.skipif(
    not RECORDINGS.is_dir(), reason=f"the real game's recordings are not at {RECORDINGS}"
)
