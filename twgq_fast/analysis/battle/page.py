"""The page: page.html with its style, its script and the battle inlined."""

import base64
import hashlib
import html
import json
import zlib
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from numpy.typing import NDArray

from twgq_fast.analysis.battle.looks import (
    COLOURS,
    DARK,
    EDGE_BEND,
    EDGE_INSET,
    HEAT,
    ORDER_SHIFT,
    ORDERS,
    PRECISION,
    Looks,
)

_ASSETS = files(__package__) / "assets"
_SCRIPTS = ("data.js", "canvas.js", "field.js", "heat.js", "health.js", "controls.js")


def render(looks: Looks) -> str:
    script = "\n".join(map(_asset, _SCRIPTS))
    colours = " ".join(f"--{name}: {colour};" for name, colour in COLOURS.items())
    words = {"title": looks.title, "result": looks.result, "source": looks.source}
    words |= {"outcome": looks.recording.about.outcome, "notes": " ".join(looks.notes())}
    return Template(_asset("page.html")).substitute(
        {name: html.escape(text) for name, text in words.items()},
        style=f":root {{ {colours} }}\n{_asset('page.css')}",
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # Without a "<", no name can end the script element that holds it.
        data=json.dumps(_data(looks), separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _data(looks: Looks) -> dict[str, Any]:
    recording = looks.recording
    data: dict[str, Any] = {
        "steps": recording.steps,
        "agents": recording.agents,
        "outcome": recording.about.outcome,
        "colours": COLOURS,
        "threshold": looks.threshold,
        "precision": PRECISION,
    }
    if looks.weights is not None:
        data["graph"] = {
            "top": looks.top,
            "plainDiagonal": looks.plain_diagonal,
            "heat": HEAT,
            "dark": DARK,
            "bend": EDGE_BEND,
            "inset": EDGE_INSET,
            "weights": _packed(looks.weights, "<u2"),
        }
    if (field := recording.field) is not None and (scene := looks.scene) is not None:
        shades, cells = np.unique(scene.ground.reshape(-1, 3), axis=0, return_inverse=True)
        data["field"] = {
            "types": field.unit_type.tolist(),
            "kinds": scene.kinds,
            "shapes": [[name, shape.round(3).tolist()] for name, shape in scene.shapes.items()],
            "radius": scene.radius.tolist(),
            "maxHealth": field.max_health.tolist(),
            "maxShield": field.max_shield.tolist(),
            "shades": [to_hex((red, green, blue)) for red, green, blue in shades],
            "ground": cells.reshape(field.walkable.shape).tolist(),
            "views": {name: view.round(2).tolist() for name, view in scene.views.items()},
            "position": _packed(field.position, "<f4"),
            "health": _packed(field.health, "<f4"),
            "shield": _packed(field.shield, "<f4"),
            "orderKinds": ORDERS,
            "orderShift": ORDER_SHIFT,
            "orders": _packed(scene.orders, "<i2"),
            "target": _packed(field.target, "<i2"),
        }
    return data


def _packed(array: NDArray, dtype: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(dtype).tobytes())).decode()
