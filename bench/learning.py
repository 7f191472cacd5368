"""How fast and how well runs learn, over several seeds: `python bench/learning.py --help`."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from math import inf
from multiprocessing import get_context
from statistics import fmean, median, stdev
from typing import Any

from twgq_fast import Config, evaluate, train
from twgq_fast.training.observer import Observer

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "sync": {"sync": True, "num_envs": 1},
    "fp32": {"precision": "fp32"},
}
FRESH_EPISODES = 1000
TIME_ROW = "{} | {:.0f} | {:.0f} | {:,.0f} | {:.0%}"


class Curve(Observer):
    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def tested(self, row: dict[str, float]) -> None:
        self.rows.append(row)


def run(config: Config) -> tuple[list[dict[str, float]], float, float]:
    """A run's metrics, its seconds, and its final weights' win rate over fresh episodes."""
    curve = Curve()
    with tempfile.TemporaryDirectory() as folder:
        seconds = train(config, folder, observer=curve)["wall_seconds"]
        return curve.rows, seconds, evaluate(folder, episodes=FRESH_EPISODES)["test_win_rate"]


def time_to_win(settings: dict[str, Any], seeds: int) -> None:
    """Run each seed alone until a test wins 90% of its episodes, and on until that is confirmed."""
    print("seed | first test at 90%, s | confirmed, s | steps by then | win rate of those weights")
    table = []
    for seed in range(seeds):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
            config = Config(**settings, seed=seed, stop_at_win_rate=0.9)
            rows, seconds, final = fresh_process.submit(run, config).result()
        first = next((row["wall_seconds"] for row in rows if row["test_win_rate"] >= 0.9), inf)
        steps = rows[-1]["env_steps"]
        confirmed = seconds if steps < config.steps else inf
        table.append((first, confirmed, steps, final))
        print(TIME_ROW.format(seed, *table[-1]), flush=True)
    print(TIME_ROW.format("median", *map(median, zip(*table, strict=True))))


def compare(settings: dict[str, Any], seeds: int, variants: list[str], jobs: int) -> None:
    """Print each variant's win rate in each quarter of the run, over all of it, and at its end."""
    print("variant", "quarter 1", "2", "3", "4", "whole run", "final weights", sep=" | ")
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        configs = {
            name: [Config(**settings, **VARIANTS[name], seed=s, threads=1) for s in range(seeds)]
            for name in variants
        }
        for name, results in {name: pool.map(run, c) for name, c in configs.items()}.items():
            per_seed = []
            for rows, _, final in results:
                wins = [row["test_win_rate"] for row in rows[1:]]
                quarters = [wins[len(wins) * i // 4 : len(wins) * (i + 1) // 4] for i in range(4)]
                per_seed.append([*map(fmean, quarters), fmean(wins), final])
            cells = [
                f"{100 * fmean(column):.0f} ± {100 * stdev(column) / seeds**0.5:.0f}"
                for column in zip(*per_seed, strict=True)
            ]
            print(name, *cells, sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time to a 90% win rate, or learning per step.")
    parser.add_argument("map")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--compare", nargs="+", choices=VARIANTS, help="learning per step")
    parser.add_argument("--jobs", type=int, default=2, help="runs at once, with --compare")
    arguments = parser.parse_args()
    settings = {"map": arguments.map, "preset": arguments.preset, "steps": arguments.steps}
    if not arguments.compare:
        time_to_win(settings, arguments.seeds)
    elif arguments.seeds < 2 or arguments.steps < 40_000:
        parser.error("--compare needs at least 2 seeds and 40000 steps")
    else:
        compare(settings, arguments.seeds, arguments.compare, arguments.jobs)


if __name__ == "__main__":
    main()
