// The heat map of one step's weights.

const HEAT_MARGIN = { left: 28, top: 18, right: 64, bottom: 8 };
const heatChannels = graph?.heat.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
const heatCells = bitmap(agents, agents, () => {});
// One line shows on pale cells, and the other on dark ones.
const hatching = bitmap(8, 8, (pen) => {
  stroke(pen, [[0, 8], [8, 0]], colours.muted, 0.7);
  stroke(pen, [[0, 0], [8, 8]], "white", 0.5);
});
let grid = { left: 0, top: 0, cell: 1 };

const heatIndex = (value) => Math.min(Math.floor((value / graph.top) * graph.heat.length), graph.heat.length - 1);

function drawHeat() {
  const { pen, width, height } = prepare(byId("heat"));
  const step = currentStep(), chosen = singledOut(), margin = HEAT_MARGIN;
  const room = width - margin.left - margin.right;
  const side = Math.min(room, height - margin.top - margin.bottom), cell = side / agents;
  const left = margin.left + (room - side) / 2, top = margin.top;
  grid = { left, top, cell };
  const bands = (agent) => [[left, top + agent * cell, side, cell], [left + agent * cell, top, cell, side]];

  box(pen, left, top, side, side, colours.idle);
  drawScale(pen, left + side + 12, top, side);
  if (step === steps) {
    write(pen, "The battle is over", left + side / 2, top + side / 2, { size: 14 });
    return;
  }
  const image = new ImageData(agents, agents);
  const eachCell = (visit) => {
    for (let i = 0; i < agents; i++) {
      for (let j = 0; j < agents; j++) if (i !== j || !graph.plainDiagonal) visit(i, j, weight(step, i, j));
    }
  };
  eachCell((i, j, value) => {
    image.data.set(heatChannels[heatIndex(value)], 4 * (i * agents + j));
    image.data[4 * (i * agents + j) + 3] = 255;
  });
  heatCells.getContext("2d").putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(heatCells, left, top, side, side);

  const every = labelEvery(cell, agents > 100 ? 26 : 18);
  pen.beginPath();
  for (let agent = 0; agent < agents; agent++) {
    const alive = isAlive(step, agent), middle = (agent + 0.5) * cell;
    if (!alive) for (const band of bands(agent)) pen.rect(...band);
    if (agent % every) continue;
    const style = { colour: alive ? colours.ink : colours.void, size: 11, bold: agent === chosen };
    write(pen, agent, left + middle, top - 8, style);
    write(pen, agent, left - 5, top + middle, { ...style, align: "right" });
  }
  pen.fillStyle = pen.createPattern(hatching, "repeat");
  pen.fill();
  if (cell >= 38) {
    eachCell((i, j, value) => {
      const style = { colour: value > graph.dark * graph.top ? "white" : colours.ink, size: Math.min(cell / 4, 14) };
      write(pen, weightText(value), left + (j + 0.5) * cell, top + (i + 0.5) * cell, style);
    });
  }
  if (chosen !== NOBODY && chosen < agents) for (const band of bands(chosen)) frame(pen, ...band);
}

function drawScale(pen, left, top, height) {
  const slice = height / graph.heat.length;
  graph.heat.forEach((colour, i) => box(pen, left, top + height - (i + 1) * slice - 1, 12, slice + 1, colour));
  const level = (value) => top + height * (1 - value / graph.top);
  for (const value of [0, graph.top / 2, graph.top]) {
    write(pen, value / precision, left + 17, level(value), { size: 11, align: "left" });
  }
  if (field && state.threshold <= graph.top) {
    const y = level(state.threshold);
    fill(pen, [[left, y], [left - 7, y - 4], [left - 7, y + 4]], colours.ink);
  }
}

function pointAtHeat(x, y) {
  const step = currentStep();
  const [i, j] = [y - grid.top, x - grid.left].map((offset) => Math.floor(offset / grid.cell));
  if (step === steps || Math.min(i, j) < 0 || Math.max(i, j) >= agents) return null;
  const name = (agent) => unitName(agent) + (isAlive(step, agent) ? "" : ", dead");
  return { unit: i, lines: [name(i), `takes ${weightText(weight(step, i, j))} from`, name(j)] };
}
