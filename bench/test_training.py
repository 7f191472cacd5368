"""Training end to end under the paper's ratios: one update of 32 episodes per episode played."""

import pytest

from twgq_fast import Config, train

STEPS = {"3m": 10_000, "MMM2": 6_000, "27m_vs_30m": 4_000}
CONTENDERS = {"--sync --num-envs 1": {"sync": True, "num_envs": 1}, "ours": {}}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("map_name", STEPS)
def test_training(race, device, tmp_path, map_name, contender):
    # A GPU needs a longer run to outweigh its first updates, which compile kernels.
    steps = STEPS[map_name] * (2 if device.type == "cuda" else 1)
    config = Config(
        map=map_name, preset="paper", steps=steps, device=device.type, **CONTENDERS[contender]
    )
    summary = race(
        f"training {map_name} {device.type}",
        contender,
        lambda: train(config, tmp_path),
        unit="replayed steps",
        rounds=1,
        rate=lambda summary: summary["replayed_steps"] / summary["train_seconds"],
    )
    assert summary["updates"] == summary["episodes"] - 31
