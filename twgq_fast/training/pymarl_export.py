"""Writing a checkpoint as the folder that PyMARL's `checkpoint_path` names."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from torch import Tensor

from twgq_fast.config import Config
from twgq_fast.errors import UserError
from twgq_fast.files import write_through, writing
from twgq_fast.training import checkpoint, pymarl_files
from twgq_fast.training.checkpoint import Checkpoint
from twgq_fast.training.pymarl_agent import OUR_NAMES
from twgq_fast.training.run_folder import find_checkpoint

# PyMARL's layers that read the state, in the order in which our mixer stacks them, and the rest.
_STATE_LAYERS = ("hyper_w_1.0", "hyper_w_final.0", "V.0", "hyper_b_1")
_LATER_LAYERS = {"hyper_w_1.2": "to_w1", "hyper_w_final.2": "to_w2", "V.2": "to_value"}
# Loading replaces an optimiser's settings with these: PyMARL's for RMSprop, and betas for Adam.
_OPTIMIZER = {
    "lr": 5e-4,
    "alpha": 0.99,
    "eps": 1e-5,
    "momentum": 0,
    "centered": False,
    "weight_decay": 0,
    "betas": (0.9, 0.999),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Export:
    """Where the agent was written, and the shell commands that evaluate it."""

    agent: Path
    pymarl_command: str
    epymarl_command: str


def export(path: str | Path, out: str | Path | None = None) -> Export:
    """Write a checkpoint, or the latest one of a run folder, into a new `out`/<env_steps>.

    By default `out` is `pymarl` in the run folder, or `<name>-pymarl` beside the checkpoint.
    """
    path = Path(path)
    if pymarl_files.find_agent(path):
        raise UserError(f"{path} is in PyMARL's format already; export takes a twgq run")
    file = find_checkpoint(path)
    saved = checkpoint.load(file)
    if talking := "twgq" if saved.config.has_graph else saved.config.module("communication"):
        raise UserError(
            f"{path} was trained with {talking}, whose agents communicate. PyMARL's "
            "agent has no such layers and cannot run them; train with --algo qmix to export"
        )
    with checkpoint.reading(file):
        files = _files(saved)
    if out is None:
        out = path / "pymarl" if path.is_dir() else path.with_name(f"{path.stem}-pymarl")
    folder = Path(out) / str(saved.env_steps)
    _write(folder, files)
    width = saved.config.hidden_width
    epymarl = {"hidden_dim": width, "use_rnn": True, "obs_last_action": True}
    # PyMARL would log its first test episode alone, as overdue, and then never the rest.
    pymarl = {"rnn_hidden_dim": width, "runner_log_interval": 10**12}
    return Export(
        agent=folder / pymarl_files.AGENT,
        pymarl_command=_command(saved, folder.parent, pymarl),
        epymarl_command=_command(saved, folder.parent, epymarl),
    )


def _their_algo(config: Config) -> str:
    """A mixer that PyMARL lacks is left out, since only the agents act."""
    mixer = config.module("mixer")
    return mixer if mixer in ("qmix", "vdn") else "iql"


def _files(saved: Checkpoint) -> dict[str, bytes]:
    """All that PyMARL's learner loads, even to evaluate. The optimiser starts afresh."""
    agent = {theirs: saved.weights[f"agent.{ours}"] for theirs, ours in OUR_NAMES.items()}
    mixer = _mixer(saved.weights, saved.config) if _their_algo(saved.config) == "qmix" else {}
    group = _OPTIMIZER | {"params": list(range(len(agent) + len(mixer)))}
    return {
        pymarl_files.AGENT: pymarl_files.encode(agent),
        "mixer.th": pymarl_files.encode(mixer),
        "opt.th": pymarl_files.encode({"state": {}, "param_groups": [group]}),
    }


def _mixer(weights: Mapping[str, Tensor], config: Config) -> dict[str, Tensor]:
    sizes = [config.hypernet_width] * 2 + [config.mixer_width] * 2
    mixer = {}
    for kind in ("weight", "bias"):
        parts = weights[f"mixer.from_state.{kind}"].split(sizes)
        for theirs, part in zip(_STATE_LAYERS, parts, strict=True):
            mixer[f"{theirs}.{kind}"] = part
        for theirs, ours in _LATER_LAYERS.items():
            mixer[f"{theirs}.{kind}"] = weights[f"mixer.{ours}.{kind}"]
    return mixer


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make `folder` appear whole or not at all, since PyMARL takes the newest that it finds."""
    out = folder.parent
    if out.suffix.lower() in pymarl_files.SUFFIXES:
        raise UserError(f"--out names a folder, not {out}; the agent is written inside it")
    if folder.exists():
        raise UserError(f"{folder} already exists and is never overwritten; choose another --out")
    try:
        out.mkdir(parents=True, exist_ok=True)
        staging = TemporaryDirectory(prefix=".partial-", dir=out)
    except OSError as error:
        raise UserError(f"cannot create {folder}: {error.strerror}; choose another --out") from None
    with writing(folder), staging:
        partial = Path(staging.name, folder.name)
        partial.mkdir()
        for name, data in files.items():
            write_through(partial / name, data)
        partial.rename(folder)


def _command(saved: Checkpoint, out: Path, own: Mapping[str, object]) -> str:
    """The command of PyMARL, or of a fork with its `own` settings."""
    config = saved.config
    is_smac = config.env in ("sim", "smac")
    # EPyMARL turns state_last_action off, and the mixer would then not load.
    defaults = {"map_name": Path(config.map).stem, "state_last_action": True}
    options = defaults | config.env_args if is_smac else {}
    if "difficulty" in options:
        options["difficulty"] = repr(str(options["difficulty"]).upper())  # SMAC takes only text
    sizes = {"mixing_embed_dim": config.mixer_width, "hypernet_embed": config.hypernet_width}
    settings = {
        **{f"env_args.{key}": value for key, value in options.items()},
        "checkpoint_path": out.resolve(),
        "load_step": max(saved.env_steps, 1),  # the nearest is loaded, but 0 means the newest
        "evaluate": True,
        **(sizes if _their_algo(config) == "qmix" else {}),
        **own,
    }
    algo, env = _their_algo(config), "sc2" if is_smac else "YOUR_ENV"
    start = f"python src/main.py --config={algo} --env-config={env} with"
    return f"{start} {shlex.join(f'{key}={value}' for key, value in settings.items())}"
