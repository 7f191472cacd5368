"""`twgq doctor`: what this machine can run, and how to mend what it cannot."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module

import torch

from twgq_fast.config import Config
from twgq_fast.envs.games import sc2_install
from twgq_fast.envs.games.sc2_install import NotInstalled, package_version
from twgq_fast.errors import UserError, find_name
from twgq_kernels import default_backend, selfcheck
from twgq_kernels.backend import HAS_TRITON
from twgq_kernels.dense import fast_bf16

_GAME = ("SC2PATH", "game build", "protobuf", "pysc2")
# The checks that each environment cannot do without.
_NEEDS = {
    "sim": (),
    "pettingzoo": (),
    "smac": (*_GAME, "smac", "smac maps"),
    "smacv2": (*_GAME, "smacv2", "smacv2 maps"),
}


def report(env: str | None) -> int:
    """Print a line for each check. Returns 1 if something is broken, or absent and needed."""
    needed = _NEEDS["sim" if env is None else find_name("env", env, _NEEDS)]
    checks: dict[str, Callable[[], str]] = {
        "GPU": _gpu,
        "Triton": _triton,
        "kernel check": _kernels,
        "TensorBoard": _tensorboard,
        "SC2PATH": lambda: str(sc2_install.game_folder()),
        "game build": _build,
        "smac maps": partial(_maps, "smac", "3m"),
        "smacv2 maps": partial(_maps, "smacv2", "32x32_flat"),
        "protobuf": partial(_package, "protobuf", sc2_install.require_protobuf),
        "pysc2": partial(_package, "pysc2", sc2_install.require_pysc2),
        "smac": partial(_package, "smac", partial(sc2_install.import_smac, "smac")),
        "smacv2": partial(_package, "smacv2", partial(sc2_install.import_smac, "smacv2")),
    }
    failed = False
    first_with: dict[str, str] = {}
    for name, check in checks.items():
        try:
            status, detail = "ok", check()
        except UserError as error:
            optional = isinstance(error, NotInstalled) and name not in needed
            status = "absent" if optional else "FAILED"
            first = first_with.setdefault(str(error), name)
            detail = str(error) if first == name else f"see {first}"
        failed |= status == "FAILED"
        print(f"{status:<7}{name:<14}{' '.join(detail.splitlines())}", flush=True)
    return int(failed)


def _gpu() -> str:
    if not torch.cuda.is_available():
        cause = (
            "finds no GPU; to use one, check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else "is a CPU build; to use a GPU, install a CUDA build"
        )
        raise NotInstalled(f"training will run on the CPU: torch {torch.__version__} {cause}")
    names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return f"{', '.join(names)} (torch {torch.__version__})"


def _triton() -> str:
    fix = "a CUDA build of torch brings the version that it needs"
    if not HAS_TRITON:
        raise NotInstalled(f"only a GPU uses it; {fix}")
    try:
        return import_module("triton").__version__
    except ImportError as error:
        raise UserError(f"cannot import it ({error}); {fix}") from error


def _kernels() -> str:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    backend, config = default_backend(device), Config(map="3m")
    dtype = torch.bfloat16 if fast_bf16(device) else torch.float32
    route = "the Triton kernels" if backend == "triton" else "the PyTorch routes (not Triton's)"
    checked = f"{route} on {device} in {str(dtype).removeprefix('torch.')}"
    try:
        selfcheck.check_kernels(
            agents=3,
            temporal_width=config.temporal_width,
            dilations=config.dilations,
            graph_width=config.hidden_width,
            graph_layers=config.graph_layers,
            lengths=[20, 60],
            slots=4,
            dtype=dtype,
            step_dtype=torch.float32,
            device=device,
            backend=backend,
        )
        selfcheck.check_value_kernels(
            agents=3,
            gru_inputs=2 * config.hidden_width,
            gru_width=config.hidden_width,
            mixer_width=config.mixer_width,
            actions=9,
            lengths=[20, 60],
            dtype=dtype,
            device=device,
            backend=backend,
        )
    except Exception as error:  # a compiler or a driver may raise anything
        fix = "train with `--set kernels=torch`" if backend == "triton" else "reinstall torch"
        raise UserError(f"{checked} failed ({type(error).__name__}: {error}); {fix}") from error
    return f"{checked} match the float64 reference"


def _tensorboard() -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("tensorboard.main")  # all that its command loads
    except Exception as error:  # protobuf has errors of its own for a version that does not fit
        fix = "pip install --upgrade tensorboard protobuf"
        raise UserError(f"cannot import it ({error}); run `{fix}`") from error
    return package_version("tensorboard")


def _build() -> str:
    build, published = sc2_install.find_build(), sc2_install.PUBLISHED_BUILD
    if build == published:
        return f"{build} (4.10), as in most published results"
    return f"{build}; most published results use {published} (4.10), and may not be comparable"


def _maps(package: str, sample: str) -> str:
    return f"found {sc2_install.find_map_file(package, sample)}"


def _package(name: str, require: Callable[[], object]) -> str:
    require()
    return f"version {package_version(name)}"
