"""Prints the tables of docs/fidelity.md."""

import argparse
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from bench.fidelity import real_game
from bench.fidelity.encodings import encoding_errors, smac_maps
from bench.fidelity.replay import replay_3m
from bench.fidelity.scores import at_random, qmix_curves, score_real_policy, score_script
from bench.fidelity.scripts import attack_the_nearest, hit_and_run
from twgq_fast.envs.scenario import map_names

MISS = " ✗"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for cells in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)


def beside(ours: float, real: float | None, digits: int) -> str:
    return f"{ours:.{digits}f} / " + ("unknown" if real is None else f"{real:.{digits}f}")


def encodings() -> None:
    errors = [error for name in smac_maps() for error in encoding_errors(name)]
    largest = f"{max(errors):.0e}" + MISS * (max(errors) > 1e-5)
    table(["Maps", "Positions", "Largest difference"], [(len(smac_maps()), len(errors), largest)])


def recorded_steps() -> None:
    replay = replay_3m(1000)
    rows = []
    for name, errors in replay.position_errors().items():
        median, high = np.quantile(errors, [0.5, 0.9])
        rows.append(
            [name, f"{len(errors):,}", f"{median:.3f}", f"{high:.3f}" + MISS * bool(high >= 0.25)]
        )
    table(["Position error in cells", "Cases", "Median", "90th percentile"], rows)

    shares = [0.05, 0.25, 0.5, 0.75, 0.95]
    rows = []
    for name, measure in (
        ("Loops between shots", replay.shot_intervals),
        ("Distance at the first hit", replay.first_hit_distances),
    ):
        ours, real = (np.quantile(measure(end), shares) for end in (replay.simulated, replay.real))
        rows.append([name, *(beside(*pair, 2) for pair in zip(ours, real, strict=True))])
    table(["Percentile", *(f"{100 * share:.0f}th" for share in shares)], rows)


def real_policies(battles: int, seed: int) -> None:
    rows, gaps = [], []
    for name, real in real_game.POLICIES.items():
        ours = score_real_policy(name, battles, seed)
        gaps.append(100 * abs(ours.win_rate - real.win_rate))
        wins = beside(100 * ours.win_rate, 100 * real.win_rate, 0) + MISS * (gaps[-1] > 20)
        length = beside(ours.length, real.length, 1)
        length += MISS * bool(real.length and abs(ours.length / real.length - 1) > 0.1)
        rows.append([name, wins, beside(ours.episode_return, real.episode_return, 2), length])
    rows.append(["Mean difference", f"{fmean(gaps):.1f}" + MISS * (fmean(gaps) > 10), "", ""])
    table(["Policy", "Win %", "Return", "Length"], rows)


def random_play(battles: int) -> None:
    def cell(ours: float, real: real_game.Mean, digits: int) -> str:
        mark = MISS * (not real.admits(ours))
        return f"{beside(ours, real.value, digits)} ± {real.error:.{digits}f}{mark}"

    rows = []
    for name, real in real_game.RANDOM_PLAY.items():
        # Returns under random play vary so much that the better-known maps need more battles.
        ours = score_script(name, at_random, battles * (4 if real.episodes >= 10 else 1))
        returns = cell(ours.episode_return, real.episode_return, 2)
        rows.append([name, real.episodes, returns, cell(ours.length, real.length, 1)])
    table(["Random actions", "Real episodes", "Return", "Length"], rows)


def reconstructions(battles: int) -> None:
    scripts = at_random, attack_the_nearest, hit_and_run
    rows = [
        [name, *(f"{100 * score_script(name, s, battles).win_rate:.0f}" for s in scripts)]
        for name in sorted(set(map_names()) - set(smac_maps()))
    ]
    table(["Win %", "Random actions", "Attack the nearest", "Hit and run"], rows)


def learning(seeds: int, jobs: int) -> None:
    def cell(wins: np.ndarray, low: int, high: int) -> str:
        median = np.median(wins)
        mark = MISS * (not low - 15 <= median <= high + 15)
        return f"{median:.0f} ({wins.min():.0f}–{wins.max():.0f}) / {low}–{high}{mark}"

    real = real_game.QMIX_CURVES
    rows = [
        [name, *(cell(wins, *bounds) for wins, bounds in zip(curves.T, real[name], strict=True))]
        for name, curves in zip(real, qmix_curves(list(real), seeds, jobs), strict=True)
    ]
    table(["QMIX's win %", *(f"{steps / 1e6:g}M steps" for steps in real_game.CURVE_STEPS)], rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.fidelity", description=__doc__)
    parser.add_argument("--battles", type=int, default=1000, help="for each policy")
    parser.add_argument("--seed", type=int, default=0, help="of the real policies' battles")
    parser.add_argument("--learning", action="store_true", help="train QMIX instead, which is slow")
    parser.add_argument("--seeds", type=int, default=3, help="training runs on each map")
    parser.add_argument("--jobs", type=int, default=2, help="training runs at once")
    arguments = parser.parse_args()
    if not (arguments.learning or real_game.RECORDINGS.is_dir()):
        parser.error(f"the real game's recordings are not at {real_game.RECORDINGS}")
    print(f"Simulator / real game.{MISS} marks a figure outside its tolerance.\n")
    if arguments.learning:
        return learning(arguments.seeds, arguments.jobs)
    encodings()
    recorded_steps()
    real_policies(arguments.battles, arguments.seed)
    random_play(arguments.battles)
    reconstructions(arguments.battles)


if __name__ == "__main__":
    main()
