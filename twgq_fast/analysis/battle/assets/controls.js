// The slider, the buttons, the keys and the pointer.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const PICTURES = [
  ...(field ? [["field", drawField, pointAtField], ["health", drawHealth, pointAtHealth]] : []),
  ...(graph ? [["heat", drawHeat, pointAtHeat]] : []),
];
let playedAt = null; // the time of the latest frame, while playing
let nextFrame = 0;

function redraw() {
  for (const [, draw] of PICTURES) draw();
  const step = currentStep(), chosen = singledOut();
  byId("time").value = step;
  byId("clock").textContent = `Step ${step} of ${lastTime}`;
  byId("status").textContent =
    chosen === NOBODY ? "Point at an agent to single it out, and click to keep it." : describe(step, chosen).join(" · ");
}

function setPlaying(playing) {
  cancelAnimationFrame(nextFrame);
  playedAt = playing ? performance.now() : null;
  byId("play").textContent = playing ? "Pause" : "Play";
  if (playing) nextFrame = requestAnimationFrame(advance);
}

function advance() {
  // A hidden tab gets no frames, and must not leap ahead when it is shown again.
  const seconds = Math.min((performance.now() - playedAt) / 1000, 0.25);
  state.time = Math.min(state.time + seconds * byId("speed").value, lastTime);
  byId("tip").hidden = true;
  setPlaying(state.time < lastTime);
  redraw();
}

function togglePlay() {
  if (playedAt !== null) return goTo(currentStep());
  if (state.time === lastTime) state.time = 0;
  setPlaying(true);
}

function goTo(step) {
  setPlaying(false);
  state.time = clamp(step, 0, lastTime);
  byId("tip").hidden = true;
  redraw();
}

/** `typing` is the control that the value came from, whose text is left alone. */
function setThreshold(value, typing) {
  state.threshold = clamp(Math.round(value), 0, precision);
  for (const input of [byId("threshold"), byId("threshold-number")]) {
    if (input !== typing) input.value = state.threshold / precision;
  }
  redraw();
}

function pin(unit) {
  Object.assign(state, { pinned: unit, hovered: NOBODY });
  redraw();
}

function hover(found, event) {
  const tip = byId("tip"), unit = found?.unit ?? NOBODY;
  tip.hidden = !found;
  if (found) {
    tip.textContent = found.lines.join("\n");
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  }
  if (unit !== state.hovered) {
    state.hovered = unit;
    redraw();
  }
}

const KEYS = {
  " ": togglePlay,
  ArrowLeft: (stride) => goTo(currentStep() - stride),
  ArrowRight: (stride) => goTo(currentStep() + stride),
  Home: () => goTo(0),
  End: () => goTo(lastTime),
  ArrowDown: () => pin(state.pinned + 1 < agents ? state.pinned + 1 : 0),
  ArrowUp: () => pin(state.pinned > 0 && state.pinned < agents ? state.pinned - 1 : agents - 1),
  Escape: () => pin(NOBODY),
  "[": () => setThreshold(state.threshold - (graph?.top ?? 0) / 20),
  "]": () => setThreshold(state.threshold + (graph?.top ?? 0) / 20),
};

addEventListener("keydown", (event) => {
  const hasOwnKeys = event.target.matches?.("select, #orders, #threshold, #threshold-number");
  if (!Object.hasOwn(KEYS, event.key) || hasOwnKeys || event.metaKey || event.altKey !== event.ctrlKey) return;
  event.preventDefault();
  KEYS[event.key](event.shiftKey ? 10 : 1);
});
// A control that the mouse has used gives the keys back.
for (const id of ["threshold", "orders", "play"]) {
  byId(id).addEventListener("click", (event) => event.detail && event.target.blur());
}
for (const id of ["view", "speed"]) {
  byId(id).addEventListener("change", ({ target }) => target.matches(":hover") && target.blur());
}

byId("play").addEventListener("click", togglePlay);
byId("time").addEventListener("input", ({ target }) => goTo(target.valueAsNumber));
for (const id of ["view", "orders"]) byId(id).addEventListener("change", redraw);
for (const id of ["threshold", "threshold-number"]) {
  byId(id).addEventListener("input", ({ target }) => {
    if (!Number.isNaN(target.valueAsNumber)) setThreshold(target.valueAsNumber * precision, target);
  });
}
for (const [id, , pointAt] of PICTURES) {
  const under = (event) => pointAt(event.offsetX, event.offsetY);
  byId(id).addEventListener("pointermove", (event) => hover(under(event), event));
  byId(id).addEventListener("pointerleave", () => hover(null));
  byId(id).addEventListener("click", (event) => {
    const { unit = NOBODY, time } = under(event) ?? {};
    if (time === undefined) pin(unit === state.pinned ? NOBODY : unit);
    else goTo(time);
  });
}

for (const part of document.querySelectorAll("[data-needs]")) {
  part.hidden = !part.dataset.needs.split(" ").every((need) => data[need]);
}
document.querySelector("main").className = !field ? "no-field" : !graph ? "no-graph" : "";
byId("time").max = lastTime;
if (field) buildLegend();
setThreshold(state.threshold);
const sizes = new ResizeObserver(redraw);
for (const [id] of PICTURES) sizes.observe(byId(id));
