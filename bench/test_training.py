"""Training end to end, in replayed steps per second of training time."""

import pytest

from twgq_fast import Config, train

STEPS = {"3m": 15_000, "MMM2": 15_000, "27m_vs_30m": 6_000}
CONTENDERS = {"--sync --num-envs 1": {"sync": True, "num_envs": 1}, "ours": {}}


def race_run(race, case, contender, config, folder):
    return race(
        f"{case} {config.map} {config.device}",
        contender,
        lambda: train(config, folder),
        unit="replayed steps",
        rounds=1,
        rate=lambda summary: summary["replayed_steps"] / summary["train_seconds"],
    )


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("map_name", STEPS)
def test_training(race, device, tmp_path, map_name, contender):
    """The paper's ratios: one update of 32 episodes per episode played."""
    # A GPU needs a longer run to outweigh its first updates, which capture graphs.
    steps = STEPS[map_name] * (10 if device.type == "cuda" and contender == "ours" else 1)
    config = Config(
        map=map_name, preset="paper", steps=steps, device=device.type, **CONTENDERS[contender]
    )
    summary = race_run(race, "training", contender, config, tmp_path)
    assert summary["updates"] == summary["episodes"] - 31


@pytest.mark.parametrize("precision", ["auto", "fp32"])
@pytest.mark.parametrize("map_name", ["2s3z", "3s5z_vs_3s6z"])
def test_qmix(race, device, tmp_path, map_name, precision):
    """JaxMARL's ratio: each step is replayed 16 times."""
    settings = {"algo": "qmix", "preset": "paper", "updates_per_episode": 0.5, "num_envs": 64}
    config = Config(map=map_name, steps=80_000, device=device.type, precision=precision, **settings)
    summary = race_run(race, "QMIX", f"ours, precision {precision}", config, tmp_path)
    assert summary["updates"] == (summary["episodes"] - 31) // 2
