"""A run's settings: their names, limits and presets. docs/configuration.md explains each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from twgq_fast import plugins
from twgq_fast.errors import UserError, unknown_name
from twgq_fast.yaml_file import read_yaml

Preset = Literal["fast", "paper", "pymarl2"]
Algo = Literal["twgq", "qmix", "vdn", "iql", "qplex", "commnet", "dgn", "dicg", "g2anet"]
PRESETS = Path(__file__).parent / "presets"
# The settings that shape the networks, and those of the environments that any weights can play in.
ARCHITECTURE = (
    "algo",
    "temporal",
    "graph_agents",
    "symmetric",
    "communication",
    "mixer",
    "hidden_width",
    "temporal_width",
    "dilations",
    "graph_layers",
    "mixer_width",
    "hypernet_width",
    "qplex_layers",
)
# The paper's receptive fields, as the dilations that come nearest.
RECEPTIVE_FIELDS = {4: (1,), 8: (1, 2), 16: (1, 2, 4), 32: (1, 2, 4, 8)}
_GRAPH_SETTINGS = ("temporal", "receptive_field", "graph_agents", "symmetric")
FAULT_SETTINGS = ("launch_timeout", "reset_timeout", "step_timeout", "launch_attempts")
ENV_SETTINGS = ("env_args", "episode_limit", "reward_regeneration", "num_envs", *FAULT_SETTINGS)


def _number(value: Any) -> Any:
    """Read a number typed as an option, and refuse `yes`, which YAML makes a boolean."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    if isinstance(value, str):
        try:
            return int(value) if value.isdecimal() else float(value)
        except ValueError:
            raise ValueError("expected a number, written like 50000, 0.5 or 2e6") from None
    return value


def _path(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


Integer = Annotated[int, BeforeValidator(_number)]
Real = Annotated[float, BeforeValidator(_number)]
Count = Annotated[Integer, Field(ge=1)]
Share = Annotated[Real, Field(ge=0, le=1)]
Seconds = Annotated[Real, Field(gt=0)]
Width = Annotated[Integer, Field(ge=16, le=256)]


class StoredScenario(BaseModel):
    """What a scenario file held when a run read it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str
    content: dict[str, JsonValue]


class Config(BaseModel):
    """The settings of a run. Those not given come from the preset, then from the defaults here."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    map: Annotated[str, BeforeValidator(_path)]
    algo: Algo = "twgq"
    env: Literal["sim", "smac", "smacv2", "pettingzoo", "factory"] = "sim"
    preset: Preset = "fast"
    steps: Count = 2_050_000
    seed: Annotated[Integer, Field(ge=0, le=2**63 - 1)] = 0
    stop_at_win_rate: Share | None = None
    init_from: Annotated[str, BeforeValidator(_path)] | None = None
    checkpoint_seconds: Seconds = 300.0
    checkpoint_replay: bool = True

    env_args: dict[str, JsonValue] = {}
    episode_limit: Annotated[Count, Field(le=1_000_000)] | None = None
    reward_regeneration: bool = True
    launch_timeout: Seconds = 300.0
    reset_timeout: Seconds = 120.0
    step_timeout: Seconds = 60.0
    launch_attempts: Count = 5

    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    kernels: Literal["auto", "torch", "triton"] = "auto"
    cuda_graphs: bool = True
    cuda_simulator: bool = True
    threads: Annotated[Count, Field(le=256)] | None = None
    num_envs: Annotated[Count, Field(le=4096)] | None = None
    sync: bool = False
    max_policy_lag: Annotated[Integer, Field(ge=0)] = 16

    temporal: str = "tcn"
    receptive_field: Integer | None = None
    graph_agents: Literal["all", "living", "visible"] = "all"
    symmetric: bool = False
    communication: str | None = None
    mixer: str | None = None

    hidden_width: Width = 64
    temporal_width: Width = 64
    dilations: Annotated[
        tuple[Annotated[Count, Field(le=64)], ...], Field(min_length=1, max_length=4)
    ] = (1, 2, 4)
    graph_layers: Annotated[Count, Field(le=4)] = 2
    mixer_width: Width = 32
    hypernet_width: Width = 64
    qplex_layers: Annotated[Count, Field(le=3)] = 1

    optimizer: Literal["rmsprop", "adam"] = "rmsprop"
    learning_rate: Annotated[Real, Field(gt=0, le=1)] = 5e-4
    grad_clip: Annotated[Real, Field(gt=0)] = 10.0
    loss_scale: Annotated[Real, Field(gt=0)] = 1.0
    gamma: Share = 0.99
    td_lambda: Share = 0.0
    double_q: bool = True
    bootstrap_timeouts: bool = False
    normalize_rewards: bool = False
    batch_size: Annotated[Count, Field(le=4096)] = 32
    replay_episodes: Count = 5000
    updates_per_episode: Annotated[Real, Field(gt=0, le=64)] = 1.0
    target_update_episodes: Count = 200

    epsilon_start: Share = 1.0
    epsilon_end: Share = 0.05
    epsilon_steps: Count = 50_000
    test_interval: Count = 10_000
    test_episodes: Count = 32

    wandb_project: str | None = None

    stored_scenario: StoredScenario | None = None

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise UserError("\n".join(map(_describe, error.errors()))) from None

    @property
    def backend(self) -> Literal["torch", "triton"] | None:
        """`kernels` as the ops take it."""
        return None if self.kernels == "auto" else self.kernels

    @property
    def has_graph(self) -> bool:
        return self.algo == "twgq"

    def module(self, kind: str) -> str | None:
        """The name of the run's "temporal", "communication" or "mixer" module, if it has one."""
        if kind == "temporal":
            return self.temporal if self.has_graph else None
        if self.algo in plugins.BUILT_IN[kind] and self.algo != "qmix":
            return self.algo
        return self.communication if kind == "communication" else self.mixer or "qmix"

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        preset = str(given.get("preset", cls.model_fields["preset"].default)).lower()
        if preset not in get_args(Preset):
            raise ValueError(unknown_name("preset", preset, get_args(Preset)))
        defaults = read_yaml(PRESETS / f"{preset}.yaml")
        env = str(given.get("env", "sim")).lower()
        if env != "sim":
            defaults.pop("num_envs", None)  # processes follow the machine
        if env == "pettingzoo":
            defaults["normalize_rewards"] = True  # the presets suit rewards of SMAC's size
        if given.get("init_from") is not None:
            # Replay should start with the policy's own play, not random play.
            end = cls.model_fields["epsilon_end"].default
            defaults["epsilon_start"] = (defaults | given).get("epsilon_end", end)
        for field, dilations in RECEPTIVE_FIELDS.items():
            if given.get("receptive_field") in (field, str(field)):
                defaults["dilations"] = dilations
        return defaults | given

    @field_validator(
        *("algo", "env", "preset", "precision", "kernels", "optimizer", "graph_agents"),
        *plugins.BUILT_IN,
        mode="before",
    )
    @classmethod
    def _any_letter_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _batch_fits_replay(self) -> Self:
        if self.replay_episodes < self.batch_size:
            raise ValueError(
                f"replay_episodes is {self.replay_episodes}, too few to fill a batch; "
                f"the nearest valid value is batch_size, {self.batch_size}"
            )
        return self

    @model_validator(mode="after")
    def _suits_algo(self) -> Self:
        for kind in plugins.BUILT_IN:
            if (name := getattr(self, kind)) is not None:
                plugins.check_name(kind, name)
        for key in () if self.has_graph else _GRAPH_SETTINGS:
            if getattr(self, key) != Config.model_fields[key].default:
                raise ValueError(f"{key} is for twgq's graph, which {self.algo} does not have")
        if self.communication is not None and self.algo not in plugins.BUILT_IN["mixer"]:
            raise ValueError(f"{self.algo} has its own communication; set algo to qmix")
        if self.mixer not in (None, self.module("mixer")):
            raise ValueError(f"{self.algo} has its own mixer; set algo to qmix")
        if self.qplex_layers != 1 and self.module("mixer") != "qplex":
            raise ValueError("qplex_layers is for qplex's mixer, which this run does not have")
        if (field := self.receptive_field) is not None:
            if field not in RECEPTIVE_FIELDS:
                raise ValueError(f"receptive_field is {field}; choose 4, 8, 16 or 32, or dilations")
            if self.temporal != "tcn":
                raise ValueError(f"receptive_field is for tcn, but temporal is {self.temporal}")
            if self.dilations != RECEPTIVE_FIELDS[field]:
                raise ValueError("receptive_field and dilations say different things; drop one")
        return self

    @model_validator(mode="after")
    def _suits_env(self) -> Self:
        if self.env == "sim" and self.env_args:
            raise ValueError("env_args is given, but the simulator takes none; choose another env")
        if "seed" in self.env_args:
            raise ValueError("env_args has a seed, which all workers would share; use seed itself")
        if self.episode_limit is not None and self.env != "pettingzoo":
            raise ValueError(f"episode_limit is for pettingzoo; in {self.env} the map sets it")
        if not self.reward_regeneration and self.env != "sim":
            raise ValueError(
                f"reward_regeneration is for the simulator; {self.env} has a reward of its own"
            )
        if self.stop_at_win_rate is not None and self.env == "pettingzoo":
            raise ValueError("stop_at_win_rate is given, but pettingzoo reports no wins")
        return self


def _describe(mistake: Mapping[str, Any]) -> str:
    kind, value, limits = mistake["type"], mistake["input"], mistake.get("ctx", {})
    cause = mistake["msg"].removeprefix("Value error, ")
    if not mistake["loc"]:
        return cause
    key = mistake["loc"][0]
    if key == "stored_scenario":
        return f"{key} is not as a run wrote it; give a scenario as a file, in map"
    if kind == "missing":
        return f"no {key} was given"
    if kind == "extra_forbidden":
        return unknown_name("config key", key, Config.model_fields)
    if value is None:
        return f"{key} has no value"
    if kind == "literal_error":
        return unknown_name(key, str(value), get_args(Config.model_fields[key].annotation))
    if kind in ("greater_than_equal", "less_than_equal"):
        [nearest] = limits.values()
        return f"{key} is {value}, which is out of range; the nearest valid value is {nearest}"
    if kind == "dict_type":
        cause = f"expected options, written like {key}.step_mul=4 or {{step_mul: 4}}"
    if kind == "tuple_type":
        cause = "expected a list, written like [1, 2, 4]"
    return f"{key} is {value!r}: {cause[0].lower()}{cause[1:]}"
