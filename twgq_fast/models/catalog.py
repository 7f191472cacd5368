"""The module that a run's settings name, ours or a user's."""

from twgq_fast.config import Config
from twgq_fast.envs.base import EnvSpec
from twgq_fast.models.communication.commnet import CommNet
from twgq_fast.models.communication.dgn import Dgn
from twgq_fast.models.communication.dicg import Dicg
from twgq_fast.models.communication.g2anet import G2ANet
from twgq_fast.models.mixer import NoMixer, QMixer, SumMixer
from twgq_fast.models.parts import Part
from twgq_fast.models.qplex import QPlex
from twgq_fast.models.temporal import CurrentStep, TemporalAttention, TemporalConv, TemporalGru
from twgq_fast.plugins import REGISTERED, blamed

_BUILT_IN: dict[str | None, type[Part] | None] = {
    "tcn": TemporalConv,
    "gru": TemporalGru,
    "attention": TemporalAttention,
    "current": CurrentStep,
    "uniform": None,
    "commnet": CommNet,
    "dgn": Dgn,
    "dicg": Dicg,
    "g2anet": G2ANet,
    "qmix": QMixer,
    "vdn": SumMixer,
    "iql": NoMixer,
    "qplex": QPlex,
    None: None,
}


def build[Kind: Part](kind: type[Kind], spec: EnvSpec, config: Config) -> Kind | None:
    """The run's module of this `kind`, if it has one."""
    name = config.module(kind.setting)
    if name is not None and (own := REGISTERED.get((kind.setting, name))):
        with blamed(f"the {kind.setting} module {name!r}"):
            return own(spec, config)
    if (chosen := _BUILT_IN[name]) is None:
        return None
    assert issubclass(chosen, kind)
    return chosen(spec, config)
