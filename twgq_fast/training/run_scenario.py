"""A run's scenario. A user's file is read once, and its content then travels in the Config."""

from pathlib import Path

from twgq_fast.config import Config, StoredScenario
from twgq_fast.envs.data_file import naming, read_fields
from twgq_fast.envs.scenario import (
    SUFFIXES,
    Scenario,
    find_map,
    is_scenario_file,
    load_scenario,
    map_file,
    playable_scenario,
)
from twgq_fast.errors import UserError


def settle_map(config: Config) -> Config:
    """`config` with its map's full name and, if that is a scenario file, the file's content."""
    stored = _stored(config)
    if config.env != "sim":
        if config.env != "factory" and (stored or _holds_scenario(config.map)):
            raise UserError(
                f"{config.map} is a scenario for the simulator, which {config.env} cannot play; "
                "use --env sim, or choose another --map"
            )
        return config.model_copy(update={"stored_scenario": None})
    if stored:
        name, scenario = config.map, playable_scenario(stored.content, _source(stored))
    else:
        name, scenario = find_map(config.map), load_scenario(config.map)
        if is_scenario_file(name):
            stored = StoredScenario(file=name, content=scenario.fields())
    chooser = config if "reward_regeneration" in config.model_fields_set else scenario
    reward = {"reward_regeneration": chooser.reward_regeneration}
    return config.model_copy(update={"map": name, "stored_scenario": stored} | reward)


def scenario_of(config: Config) -> Scenario:
    """What a run on the simulator plays."""
    if stored := _stored(config):
        with naming(_source(stored)):
            scenario = Scenario.model_validate(stored.content)
    else:
        scenario = load_scenario(config.map)
    return scenario.model_copy(update={"reward_regeneration": config.reward_regeneration})


def _stored(config: Config) -> StoredScenario | None:
    """The content of `config.map`. That of another file is left over from an edited config."""
    stored = config.stored_scenario
    return stored if stored and stored.file == config.map else None


def _source(stored: StoredScenario) -> str:
    return f"the stored_scenario of {Path(stored.file).name}"


def _holds_scenario(name: str) -> bool:
    """Whether it is a scenario file, rather than a YAML file that describes a game's map."""
    return name.lower().endswith(SUFFIXES) and "allies" in read_fields(map_file(name))
