"""The files beside its folder that a run needs on another machine."""

import sys
from dataclasses import replace
from pathlib import Path

from twgq_fast.sweeps.job import Job
from twgq_fast.training.run_folder import find_checkpoint

_INSTALLED = ("twgq_fast", "twgq_kernels")  # which lie beside a plugin in a checkout


def _relative(path: Path) -> Path:
    return path.relative_to(path.anchor)


class Luggage:
    """Plugins that have been loaded, and the modules beside them that they imported."""

    def __init__(self, plugins: tuple[Path, ...]) -> None:
        files = [file.resolve() for file in plugins]
        self._plugins = tuple(map(_relative, files))
        for folder in {file.parent for file in files}:
            for name, module in list(sys.modules.items()):
                source = vars(module).get("__file__") if hasattr(module, "__dict__") else None
                top = name.partition(".")[0]
                if isinstance(source, str) and top not in _INSTALLED:
                    path = Path(source)
                    if path == folder / f"{top}.py" or path.is_relative_to(folder / top):
                        files.append(path)
        self._files = {str(_relative(file)): file.read_bytes() for file in files}

    def pack(self, job: Job, init_from: str | None) -> tuple[Job, dict[str, bytes]]:
        """`job` with relative paths, and the files at those paths."""
        job, files = replace(job, plugins=self._plugins), dict(self._files)
        if init_from is not None:
            job = replace(job, weights=Path("init_from.safetensors"))
            files[str(job.weights)] = find_checkpoint(Path(init_from)).read_bytes()
        return job, files
