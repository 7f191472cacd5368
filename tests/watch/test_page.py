"""The page, in Chromium."""

import re
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from tests.watch.battles import arrays_of, fighter, strong_edges
from twgq_fast.analysis.battle import watch
from twgq_fast.analysis.battle.looks import COLOURS, HEAT, Looks
from twgq_fast.envs.games.pettingzoo import open_pettingzoo

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is in the test extra")
expect = playwright.expect

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# Moves a pointer over a canvas. Gives each tooltip with the points and the pixels under it.
SWEEP = """([id, stride]) => {
  const canvas = document.getElementById(id), tip = document.getElementById("tip");
  const { left, top } = canvas.getBoundingClientRect(), { width, height } = canvas;
  const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data, found = {};
  for (let y = 0; y < height; y += stride) {
    for (let x = 0; x < width; x += stride) {
      const clientX = left + x, clientY = top + y, at = 4 * (y * width + x);
      canvas.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
      const hit = [clientX, clientY, ...pixels.slice(at, at + 3)];
      if (!tip.hidden) (found[tip.textContent] ??= []).push(hit);
    }
  }
  canvas.dispatchEvent(new PointerEvent("pointerleave"));
  return found;
}"""
PURPLE_PIXELS = """() => {
  const canvas = document.getElementById("field");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let i = 0; i < data.length; i += 4) {
    count += Math.min(data[i], data[i + 2]) > data[i + 1] + 45;
  }
  return count;
}"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser):
    """Opens a page, which must log nothing and request nothing but itself."""
    page, logged, requested = browser.new_page(viewport={"width": 1200, "height": 760}), [], []
    page.on("console", lambda message: logged.append(message.text))
    page.on("pageerror", logged.append)
    page.on("request", lambda request: requested.append(request.url))

    def open_page(watched):
        page.goto(watched.page.absolute().as_uri())
        page.locator("#clock", has_text="Step 0").wait_for()
        return page

    yield open_page
    # The tests read pixels back, which Chromium remarks on.
    assert [line for line in logged if "willReadFrequently" not in str(line)] == []
    assert requested == [page.url]
    page.close()


def sweep(page, canvas, stride):
    return {tip: np.array(hits) for tip, hits in page.evaluate(SWEEP, [canvas, stride]).items()}


def edge_count(page):
    return int(page.inner_text("#edges").split()[0])


def test_the_heat_map_shows_the_arrays(show, mmm):
    page, arrays, step = show(mmm), arrays_of(mmm.arrays), 12
    page.fill("#time", str(step))
    weights, alive = arrays["weights"][step], arrays["health"][step] > 0
    top, centres = Looks(mmm.recording, 0.3).top / 1000, np.full((10, 10, 2), np.nan)
    assert 2 < alive[:10].sum() < 10
    for tip, hits in sweep(page, "heat", 9).items():
        taker, value, giver = tip.split("\n")
        i, j = (int(name.split()[1]) for name in (taker, giver))
        assert float(value.split()[1]) == pytest.approx(weights[i, j], abs=1.01e-3)
        assert (taker.endswith("dead"), giver.endswith("dead")) == (not alive[i], not alive[j])
        centres[i, j] = hits[:, :2].mean(0)
        if i != j and alive[i] and alive[j]:
            colour = 255 * np.array(to_rgb(HEAT[min(int(weights[i, j] / top * 256), 255)]))
            np.testing.assert_allclose(np.median(hits[:, 2:], 0), colour, atol=4)
    assert (np.diff(centres[..., 0], axis=1) > 0).all() and (
        np.diff(centres[..., 1], axis=0) > 0
    ).all()


def test_the_threshold_hides_edges(show, mmm):
    page, arrays = show(mmm), arrays_of(mmm.arrays)
    for step in 2, 12:
        page.fill("#time", str(step))
        assert edge_count(page) == len(strong_edges(arrays, step, 0.3))
    strongest = max(arrays["weights"][12][pair] for pair in strong_edges(arrays, 12, 0))
    assert float(page.inner_text("#edges").split()[-1]) == pytest.approx(strongest, abs=1.01e-3)
    ink = [page.evaluate(PURPLE_PIXELS)]
    for control, threshold in ("#threshold", 0.1), ("#threshold-number", 1):
        page.fill(control, str(threshold))
        assert edge_count(page) == len(strong_edges(arrays, 12, threshold))
        assert page.input_value("#threshold") == page.input_value("#threshold-number")
        ink.append(page.evaluate(PURPLE_PIXELS))
    assert ink[1] > ink[0] > 100 > ink[2]
    page.click("h1")
    page.keyboard.press("[")
    assert 0.9 < float(page.input_value("#threshold")) < 1


def test_units_stand_where_the_arrays_say_and_can_be_singled_out(show, mmm):
    page, arrays, step = show(mmm), arrays_of(mmm.arrays), 12
    page.fill("#time", str(step))
    page.fill("#threshold", "1")
    spots = {}
    for tip, hits in sweep(page, "field", 8).items():
        side, number, kind = re.match(r"(\w+) (\d+) \((\w+)\)", tip).groups()
        unit = int(number) + 10 * (side == "enemy")
        assert kind == arrays["unit_type"][unit]
        if health := arrays["health"][step, unit]:
            assert f"health {np.ceil(health):.0f}/" in tip
            body = 255 * np.array(to_rgb(COLOURS["enemy_body" if unit >= 10 else "ally_body"]))
            assert np.isclose(hits[:, 2:], body).all(1).any()
            spots[unit] = hits[:, :2].mean(0)
    assert sorted(spots) == np.flatnonzero(arrays["health"][step]).tolist()
    shown, real = np.array(list(spots.values())), arrays["position"][step, list(spots)]
    assert np.corrcoef(shown[:, 0], real[:, 0])[0, 1] > 0.99
    assert np.corrcoef(shown[:, 1], real[:, 1])[0, 1] < -0.99  # north is up

    page.fill("#threshold", "0.1")
    everyone = page.evaluate(PURPLE_PIXELS)
    agent = np.flatnonzero(arrays["target"][step, :10] >= 10)[0]
    page.mouse.click(*spots[agent])
    page.mouse.move(1, 1)
    target = arrays["target"][step, agent] - 10
    expect(page.locator("#status")).to_contain_text(
        re.compile(f"agent {agent} .*attacks enemy {target} ")
    )
    assert 0 < page.evaluate(PURPLE_PIXELS) < everyone
    page.keyboard.press("Escape")
    assert page.evaluate(PURPLE_PIXELS) == everyone


def test_keys_and_playing(show, mmm):
    page, steps = show(mmm), mmm.recording.steps
    clock = page.locator("#clock")
    for key, step in ("ArrowLeft", 0), ("Shift+ArrowRight", 10), ("ArrowLeft", 9), ("End", steps):
        page.keyboard.press(key)
        expect(clock).to_have_text(f"Step {step} of {steps}")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#status")).to_have_text("agent 0 (marauder) · dead")
    page.select_option("#view", "map")
    page.fill("#time", str(steps - 2))
    page.click("#play")
    expect(clock).to_have_text(f"Step {steps} of {steps}", timeout=60_000)
    expect(page.locator("#play")).to_have_text("Play")
    page.select_option("#speed", "2")
    page.keyboard.press("Space")  # from the end, it starts again
    expect(page.locator("#play")).to_have_text("Pause")
    page.keyboard.press("Space")
    expect(page.locator("#play")).to_have_text("Play")
    assert int(page.input_value("#time")) < steps


def test_the_health_chart_leads_to_a_step(show, mmm):
    page, health = show(mmm), arrays_of(mmm.arrays)["health"]
    found = {tip: hits for tip, hits in sweep(page, "health", 13).items() if tip.startswith("step")}
    for tip, hits in found.items():
        step, agent = map(int, re.match(r"step (\d+)\nagent (\d+)", tip).groups())
        assert (
            f"health {np.ceil(health[step, agent]):.0f}/" if health[step, agent] else "dead"
        ) in tip
        x, y = hits[:, :2].mean(0).tolist()
    assert len(found) > 100
    page.mouse.click(x, y)
    assert int(page.input_value("#time")) == step > 0


def test_names_stay_text(show, odd_names):
    watched, (title, ally, enemy) = odd_names
    page = show(watched)
    assert page.title() == page.text_content("h1") == f"TWG-Q on {title}"
    assert page.locator("#legend li").all_text_contents()[:2] == [f"ally {ally}", f"enemy {enemy}"]
    page.keyboard.press("ArrowDown")
    assert page.text_content("#status").startswith(f"agent 0 ({ally})")
    assert any(ally in tip for tip in sweep(page, "heat", 60))
    assert (page.locator("b").count(), page.locator("script").count()) == (0, 2)
    assert str(watched.page.parent) not in watched.page.read_text(encoding="utf-8")


def test_without_a_graph(show, tmp_path):
    page = show(watch(fighter(tmp_path, "2c_vs_64zg", algo="qmix"), tmp_path, steps=[1]))
    expect(page.locator("#notes")).to_contain_text("No graph: QMIX")
    visible = [page.is_visible(part) for part in ("#field", "#health", "#heat", "#threshold")]
    assert visible == [True, True, False, False]
    for key in "]", "ArrowUp", "End":
        page.keyboard.press(key)
    expect(page.locator("#status")).to_contain_text("agent 1 (colossus)")


def test_without_units(show, tmp_path):
    pytest.importorskip("mpe2")
    name = "mpe2.simple_spread_v4"
    file = fighter(tmp_path, name, open_pettingzoo(name, {}, None, 0).spec, env="pettingzoo")
    watched = watch(file, tmp_path, steps=[25])
    assert (watched.steps, set(arrays_of(watched.arrays))) == (
        [24],
        {"about", "actions", "reward", "weights"},
    )
    page = show(watched)
    page.keyboard.press("End")
    expect(page.locator("#clock")).to_have_text("Step 24 of 24")
    expect(page.locator("#source")).to_contain_text("PettingZoo")
    assert not page.is_visible("#field") and len(sweep(page, "heat", 60)) == 9
