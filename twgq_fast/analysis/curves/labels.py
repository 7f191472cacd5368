"""Naming each run's method, so that runs on one map share a name only if they may be pooled."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from twgq_fast.analysis.curves.run import OURS, Run
from twgq_fast.analysis.curves.settings import Pooling, defaults, describe, differing

TITLES = {
    "twgq": "TWG-Q",
    "qmix": "QMIX",
    "vdn": "VDN",
    "iql": "IQL",
    "qplex": "QPLEX",
    "commnet": "CommNet",
    "dgn": "DGN",
    "dicg": "DICG",
    "g2anet": "G2ANet",
}
# These make another method of it, so they are shown even where all runs share them.
_VARIANTS = ("temporal", "dilations", "graph_agents", "symmetric", "communication", "mixer")
# These belong to a map, so they are expected to differ from panel to panel.
_OF_THE_MAP = ("scenario", "episode_limit", "reward_regeneration", "env_args.")
_MOST_SHOWN, _LONGEST_SHOWN = 3, 48

Settings = Mapping[Run, Mapping[str, str]]


def group[Key: Hashable](runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return dict(groups)


def name_methods(runs: Sequence[Run], pooling: Pooling) -> dict[Run, str]:
    """Each run's label, in the order of a legend: our methods first, each before its variants."""
    compared = {run: pooling.compared(run) for run in runs}
    names = {run: TITLES.get(run.label, run.label) for run in runs}
    unlabelled = (run for run in runs if not run.label)
    # PyMARL's methods have few settings in common, so each is compared only with itself.
    for peers in group(unlabelled, lambda run: run.trainer == OURS or run.algo).values():
        names |= _name_by_settings(peers, compared, pooling)
    ours = (run for run in runs if run.trainer == OURS)
    for peers in group(ours, lambda run: (run.map, run.env)).values():
        names |= _add_rules(names, peers, compared)
    for peers in _namesakes(names):
        names |= _tell_apart(names[peers[0]], peers, compared)
    for peers in _namesakes(names):  # what differs was too long to show
        kinds = group(peers, lambda run: _identity(run, compared))
        for number, kind in enumerate(sorted(kinds) if len(kinds) > 1 else (), 1):
            names |= {run: f"{names[run]} #{number}" for run in kinds[kind]}

    def place(run: Run) -> tuple[object, ...]:
        rank = [*TITLES, run.algo].index(run.algo)
        changed = len(_changes(run, compared))
        # Shorter first, which puts receptive_field=8 before receptive_field=32.
        return run.trainer != OURS, rank, changed, len(names[run]), names[run]

    return {run: names[run] for run in sorted(runs, key=place)}


def _namesakes(names: Mapping[Run, str]) -> Iterable[list[Run]]:
    return group(names, lambda run: (run.map, run.env, names[run])).values()


def _identity(run: Run, compared: Settings) -> tuple[tuple[str, str], ...]:
    return (("trainer", run.trainer), ("algo", run.algo), *sorted(compared[run].items()))


def _changes(run: Run, compared: Settings) -> dict[str, str]:
    """Its preset, and the settings that are not the preset's."""
    usual = defaults(run)
    return {
        key: value
        for key, value in compared[run].items()
        if (key == "preset" or value != usual.get(key)) and not key.startswith(_OF_THE_MAP)
    }


def _name_by_settings(runs: list[Run], compared: Settings, pooling: Pooling) -> dict[Run, str]:
    changes = {run: _changes(run, compared) for run in runs}
    shown = {*differing(changes.values()), *(_VARIANTS if runs[0].trainer == OURS else ())}
    names = {}
    for algo, peers in group(runs, lambda run: run.algo).items():
        trainer = peers[0].trainer
        title = TITLES.get(algo, algo) if trainer == OURS else f"{trainer} {algo}"
        # In a study of one setting, its default is worth naming too.
        varied = differing([changes[run] for run in peers])
        studied = {*(varied if len(varied) == 1 else ()), *pooling.split}
        for run in peers:
            keys = shown.intersection(changes[run]) | studied.intersection(compared[run])
            names[run] = _join(title, keys, compared[run])
    return names


def _add_rules(names: Mapping[Run, str], runs: list[Run], compared: Settings) -> dict[Run, str]:
    """Methods in one panel look comparable, so say where they played by different rules."""
    keys = [key for key in differing([compared[r] for r in runs]) if key.startswith(_OF_THE_MAP)]
    unusual = {r: [k for k in keys if compared[r].get(k) != defaults(r).get(k)] for r in runs}
    return {run: _join(names[run], unusual[run], compared[run]) for run in runs}


def _tell_apart(name: str, runs: list[Run], compared: Settings) -> dict[Run, str]:
    """Add what differs between runs that have one name, and one map."""
    identities = {run: dict(_identity(run, compared)) for run in runs}
    keys = differing(identities.values())
    # One of these explains many other differences.
    causes = [key for key in ("trainer", "algo", "preset") if key in keys][:1]
    if not causes:
        return {run: _join(name, keys, identities[run]) for run in runs}
    names: dict[Run, str] = {}
    for named, peers in group(runs, lambda run: _join(name, causes, identities[run])).items():
        names |= _tell_apart(named, peers, compared) if len(peers) < len(runs) else {}
    return dict.fromkeys(runs, name) | names


def _join(name: str, keys: Iterable[str], settings: Mapping[str, str]) -> str:
    ordered = sorted(keys, key=lambda key: (key not in (*_VARIANTS, "preset"), key))
    parts = [describe(key, settings.get(key)) for key in ordered]
    parts = [p if len(p) <= _LONGEST_SHOWN else f"{p[: _LONGEST_SHOWN - 1]}…" for p in parts]
    if len(parts) > _MOST_SHOWN + 1:
        parts[_MOST_SHOWN:] = [f"{len(parts) - _MOST_SHOWN} more"]
    return ", ".join((name, *parts))
