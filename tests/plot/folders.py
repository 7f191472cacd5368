"""Run folders and Sacred folders with curves of a test's choosing."""

import json
from datetime import datetime, timedelta

import yaml

from twgq_fast.config import Config


def write_run(folder, wins, *, steps=None, label=None, status="finished", raw=None, **settings):
    """`raw` goes into config.yaml unchecked. A test comes every 1,000 steps and 10 seconds."""
    (folder / "checkpoints").mkdir(parents=True)
    config = Config(**{"map": "3m"} | settings).model_dump(mode="json") | (raw or {})
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    steps = range(0, 1000 * len(wins), 1000) if steps is None else steps
    rows = [
        {"env_steps": s, "wall_seconds": s / 100, "test_win_rate": w, "test_return": 20 * w - 5}
        for s, w in zip(steps, wins, strict=True)
    ]
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    if status:
        summary = {"status": status, "env_steps": max(steps, default=0)}
        (folder / "summary.json").write_text(json.dumps(summary))
    if label is not None:
        (folder / "label.txt").write_text(f"{label}\n", encoding="utf-8")
    return folder


def write_seeds(root, finals, **settings):
    for seed, final in enumerate(finals):
        write_run(root / str(seed), [0, final / 2, final], seed=seed, **settings)
    return root


def write_sacred(folder, wins, *, timed=False, status="COMPLETED", **settings):
    """As Sacred 0.8 saves what PyMARL logs, or with `timed` what EPyMARL logs."""
    folder.mkdir(parents=True)
    start = datetime(2024, 12, 31, 23, 59, 30)
    steps = [24 + 1000 * index for index in range(len(wins))]
    series = {"test_battle_won_mean": wins, "test_return_mean": [20.0 * win for win in wins]}
    stamps = [(start + timedelta(minutes=index + 1)).isoformat() for index in range(len(wins))]
    scalar = {"dtype": "float64", "py/object": "numpy.float64"}
    config = {"name": "qmix", "env": "sc2", "env_args": {"map_name": "3m", "seed": None}, "seed": 1}
    files = {
        "config.json": config | {"lr": 0.0005, "t_max": 2050000} | settings,
        "run.json": {"status": status, "start_time": start.isoformat()},
        "info.json": {f"{name}_T": steps for name in series}
        | series
        | {"test_return_mean": [scalar | {"value": v} for v in series["test_return_mean"]]},
        "metrics.json": {
            name: {"steps": steps, "timestamps": stamps, "values": values}
            for name, values in series.items()
            if timed
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2, sort_keys=True))
    return folder
