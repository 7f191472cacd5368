"""The units that a scenario defines: new ones, or others with some figures changed."""

from typing import Any

from twgq_fast.envs.data_file import changed, fault, field
from twgq_fast.envs.units import Unit, stock_units
from twgq_fast.errors import find_name

MAX_TYPES = 32
MAX_NAME = 40
MAX_COOLDOWN = 1000  # as the state shows it. Replay's float16 would overflow not far above
_LOOPS_PER_SECOND = 16
_REQUIRED = [name for name, entry in Unit.model_fields.items() if entry.is_required()]


def with_stock(own: dict[str, Unit]) -> dict[str, Unit]:
    """All the units that a scenario can name. Its own hide the stock ones of the same names."""
    hidden = {name.lower() for name in own}
    return own | {name: unit for name, unit in stock_units().items() if name not in hidden}


def define_units(given: dict[Any, Any]) -> dict[str, Unit]:
    """The units of a scenario's `units` field. `like` names a stock unit or an earlier one."""
    if len(given) > MAX_TYPES:
        raise fault(f"a scenario defines at most {MAX_TYPES} units, not {len(given):,}")
    units: dict[str, Unit] = {}
    for name, figures in given.items():
        with field(str(name)):
            if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= MAX_NAME):
                raise fault(f"a unit's name is text of 1 to {MAX_NAME} characters")
            if name.lower() in map(str.lower, units):
                raise fault("is defined twice, since names may be in any letter case")
            units[name] = _define(name, figures, with_stock(units))
    return units


def _define(name: str, figures: Any, known: dict[str, Unit]) -> Unit:
    if isinstance(figures, dict):
        if "like" in figures:
            figures = dict(figures)
            with field("like"):
                model = known[find_name("unit", str(figures.pop("like")), known)]
            figures = changed(model.model_dump(exclude_unset=True), figures)
        elif missing := [key for key in _REQUIRED if key not in figures]:
            example = name.lower() if name.lower() in known else "marine"
            raise fault(f"lacks {', '.join(missing)}; or add `like: {example}` to take that unit's")
    unit = Unit.model_validate(figures)
    loops = unit.weapon.period * _LOOPS_PER_SECOND if unit.weapon else 0
    if unit.weapon and loops > MAX_COOLDOWN * unit.weapon.cooldown_scale:
        reason = f"is too small for the period; {loops:g} keeps the state's cooldown near 1"
        raise fault(reason, "weapon", "cooldown_scale")
    return unit
