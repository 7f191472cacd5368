"""The software and hardware that a result came from."""

import platform
from importlib import metadata

import psutil
import torch


def versions() -> dict[str, str | None]:
    """Python's version and each package's, or None where it is not installed."""
    found: dict[str, str | None] = {"python": platform.python_version(), "torch": torch.__version__}
    for package in ("twgq-fast", "triton", "numpy", "pettingzoo"):
        found[package] = next((d.version for d in metadata.distributions(name=package)), None)
    return found


def describe_hardware(device: torch.device) -> dict[str, object]:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": torch.cpu.get_capabilities().get("cpu_name"),
        "cpu_count": psutil.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
    }
