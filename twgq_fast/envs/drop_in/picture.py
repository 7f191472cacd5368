"""Draws a battle from above: into an array, a window or an animated GIF."""

import itertools
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from twgq_fast.envs.drop_in.units import UnitView
from twgq_fast.envs.terrain import Terrain
from twgq_fast.errors import UserError

_PIXELS = 768  # along the longer side, roughly
_OWNER_COLOURS = {1: (60, 130, 240), 2: (230, 70, 60)}
_STEP_MILLISECONDS = 120


def draw(terrain: Terrain, units: Iterable[UnitView]) -> Image.Image:
    """North is up. Each living unit has a label, a green bar for hp and a blue one for shield."""
    rows, columns = terrain.walkable.shape
    scale = max(_PIXELS // max(rows, columns), 1)
    greys = np.where(terrain.walkable, 300 * terrain.height - 120, 20).clip(0, 255)
    ground = Image.fromarray(greys[::-1].astype(np.uint8)).convert("RGB")
    image = ground.resize((columns * scale, rows * scale), Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(image)
    for unit in sorted(units, key=lambda unit: unit.is_flying):
        if not unit.health:
            continue
        x, y, r = unit.pos.x * scale, (rows - unit.pos.y) * scale, unit.radius * scale
        pen.ellipse((x - r, y - r, x + r, y + r), _OWNER_COLOURS[unit.owner], "black")
        pen.text((x, y), unit.name[:3], "white", anchor="mm")
        for above, amount, most, colour in (
            (3, unit.health, unit.health_max, "lime"),
            (6, unit.shield, unit.shield_max, "cyan"),
        ):
            if amount:
                top = y - r - above
                pen.rectangle((x - r, top, x - r + 2 * r * amount / most, top + 1), colour)
    return image


def save_animation(frames: Iterable[Image.Image], folder: Path, prefix: str) -> Path:
    """Write a GIF under a name that no file has, since parallel workers save at the same time."""
    stem = f"{prefix}_{time.strftime('%Y-%m-%d-%H-%M-%S')}"
    rest = iter(frames)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            path = folder / f"{stem}_{number}.gif"
            try:
                path.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
        next(rest).save(
            path, save_all=True, append_images=rest, duration=_STEP_MILLISECONDS, loop=0
        )
    except OSError as error:
        raise UserError(f"cannot save a replay in replay_dir '{folder}': {error}") from error
    return path


def show(image: Image.Image) -> None:
    try:
        import pygame
    except ImportError as error:
        raise UserError(
            'render("human") needs pygame: run `pip install pygame-ce`, or use render("rgb_array")'
        ) from error
    window = pygame.display.get_surface()
    if window is None or window.get_size() != image.size:
        window = pygame.display.set_mode(image.size)
    window.blit(pygame.image.frombuffer(image.tobytes(), image.size, "RGB"), (0, 0))
    pygame.event.pump()
    pygame.display.flip()


def close_window() -> None:
    import pygame

    pygame.display.quit()
