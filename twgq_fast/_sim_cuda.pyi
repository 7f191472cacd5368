def prepare(device: int, /) -> None:
    """Load the kernel on `device`, or raise a RuntimeError that says why it cannot run there."""

def advance(launch: list[int], count: int, size: int, device: int, stream: int, /) -> None:
    """Enqueue `_sim.advance` for battles of `size` bytes. This makes `device` the current one."""
