// The battle as page.py wrote it, and what the reader has chosen to see of it.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("battle").textContent);
const { steps, agents, colours, precision, graph, field } = data;
const NOBODY = -1;

async function unpack(text, Kind) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Kind(await new Response(stream).arrayBuffer());
}

if (graph) graph.weights = await unpack(graph.weights, Uint16Array);
if (field) {
  for (const name of ["position", "health", "shield"]) {
    field[name] = await unpack(field[name], Float32Array);
  }
  for (const name of ["target", "orders"]) field[name] = await unpack(field[name], Int16Array);
  field.shapes = new Map(field.shapes);
}

const units = field ? field.types.length : agents;
// The position after the last step has units to show, but no weights.
const lastTime = field ? steps : steps - 1;

const state = {
  time: 0, // between two steps while playing
  threshold: data.threshold,
  pinned: NOBODY,
  hovered: NOBODY,
};

const currentStep = () => Math.floor(state.time);
const singledOut = () => (state.hovered === NOBODY ? state.pinned : state.hovered);
const weight = (step, i, j) => graph.weights[(step * agents + i) * agents + j];
const weightText = (value) => (value / precision).toFixed(3);
const health = (step, unit) => field.health[step * units + unit];
const shield = (step, unit) => field.shield[step * units + unit];
const fullStrength = (unit) => field.maxHealth[unit] + field.maxShield[unit];
const target = (step, unit) => (step < steps ? field.target[step * units + unit] : NOBODY);
const isAlive = (step, unit) => !field || health(step, unit) > 0;
const sideOf = (unit) => (unit < agents ? "ally" : "enemy");

function unitName(unit) {
  const name = unit < agents ? `agent ${unit}` : `enemy ${unit - agents}`;
  return field ? `${name} (${field.types[unit]})` : name;
}

/** Lines that describe a unit at a step. */
function describe(step, unit) {
  const lines = [unitName(unit)];
  if (field && !isAlive(step, unit)) {
    lines.push("dead");
  } else if (field) {
    const amount = (now, most) => `${Math.ceil(now)}/${Math.ceil(most)}`;
    lines.push(`health ${amount(health(step, unit), field.maxHealth[unit])}`);
    if (field.maxShield[unit]) lines.push(`shield ${amount(shield(step, unit), field.maxShield[unit])}`);
    const other = target(step, unit);
    if (other !== NOBODY) {
      lines.push(`${sideOf(other) === sideOf(unit) ? "heals" : "attacks"} ${unitName(other)}`);
    }
  }
  if (graph && unit < agents && agents > 1 && step < steps) {
    const others = [...Array(agents).keys()].filter((j) => j !== unit);
    const best = others.reduce((a, b) => (weight(step, unit, b) > weight(step, unit, a) ? b : a));
    lines.push(`takes most from agent ${best}: ${weightText(weight(step, unit, best))}`);
  }
  return lines;
}
