// Each agent's health and shield over the whole battle, a row for each.

const HEALTH_MARGIN = { right: 40, bottom: 18 };
const ROW_FOR_NAMES = 11; // pixels
let chart = { left: 0, width: 1, row: 1 };
let curves; // drawn again only when the page's size changes

function drawHealth() {
  const canvas = byId("health"), { pen, width, height } = prepare(canvas);
  const step = currentStep(), chosen = singledOut();
  const row = Math.min((height - HEALTH_MARGIN.bottom) / agents, 70), named = row >= ROW_FOR_NAMES;
  const left = named ? 96 : 28, bottom = row * agents;
  chart = { left, width: width - left - HEALTH_MARGIN.right, row };
  if (curves?.width !== canvas.width || curves?.height !== canvas.height) {
    curves = bitmap(canvas.width, canvas.height, drawCurves);
  }
  pen.drawImage(curves, 0, 0, width, height);

  const every = labelEvery(row, ROW_FOR_NAMES);
  for (let agent = 0; agent < agents; agent += every) {
    const y = Math.max((agent + 0.5) * row, 6), colour = isAlive(step, agent) ? colours.ink : colours.void;
    const style = { colour, size: 11, align: "right", bold: agent === chosen, room: left - 6 };
    write(pen, named ? `${agent} ${field.types[agent]}` : agent, named ? 0 : left - 5, y, { ...style, align: named ? "left" : "right" });
    if (named) write(pen, Math.ceil(health(step, agent) + shield(step, agent)), width, y, style);
  }
  for (let tick = 0; tick <= steps; tick += labelEvery(chart.width / steps, 40)) {
    write(pen, tick, chartX(tick), bottom + 11, { size: 11 });
  }
  if (chosen !== NOBODY && chosen < agents) frame(pen, left, chosen * row, chart.width, row);
  stroke(pen, [[chartX(state.time), 0], [chartX(state.time), bottom + 3]], colours.edge, 2);
}

const chartX = (time) => chart.left + (chart.width * time) / steps;

function drawCurves(pen) {
  pen.scale(devicePixelRatio, devicePixelRatio);
  const tall = chart.row * (chart.row > 4 ? 0.85 : 1);
  for (let agent = 0; agent < agents; agent++) {
    const base = (agent + 1) * chart.row;
    const area = (amount, colour) => {
      const points = Array.from({ length: steps + 1 }, (_, t) => [chartX(t), base - (tall * amount(t)) / fullStrength(agent)]);
      fill(pen, [[chartX(0), base], ...points, [chartX(steps), base]], colour);
    };
    pen.globalAlpha = 0.45;
    box(pen, chart.left, base - tall, chart.width, tall, colours.idle);
    pen.globalAlpha = 1;
    if (field.maxShield[agent]) area((t) => health(t, agent) + shield(t, agent), colours.shield);
    area((t) => health(t, agent), colours.health);
  }
}

function pointAtHealth(x, y) {
  const unit = Math.floor(y / chart.row), time = Math.round(((x - chart.left) / chart.width) * steps);
  if (unit < 0 || unit >= agents) return null;
  if (time < 0 || time > steps) return { unit, lines: describe(currentStep(), unit) };
  return { unit, time, lines: [`step ${time}`, ...describe(time, unit)] };
}
