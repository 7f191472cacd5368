from collections.abc import Sequence

WIDTH_MULTIPLE: int

def instruction_sets() -> list[str]: ...
def scan(
    instruction_set: str,
    backward: bool,
    lengths: Sequence[int],
    agents: int,
    width: int,
    bf16: bool,
    threads: int,
    /,
    *addresses: int,
) -> None: ...
