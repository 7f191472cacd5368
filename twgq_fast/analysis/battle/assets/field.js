// The battlefield, with the cooperation graph drawn over it.

const DASHES = [5, 4];
const MAX_EDGES = 1500; // more would be a blot, and too slow to play
const FADED = 0.3;

const ground = field && bitmap(field.ground[0].length, field.ground.length, (pen) => {
  field.ground.forEach((row, y) => {
    row.forEach((shade, x) => box(pen, x, field.ground.length - 1 - y, 1, 1, field.shades[shade]));
  });
});
const largestFirst = field && [...Array(units).keys()].sort((a, b) => field.radius[b] - field.radius[a]);
let spots = []; // each unit's x, y and radius on the canvas

function drawField() {
  const { pen, width, height } = prepare(byId("field"));
  const step = currentStep(), chosen = singledOut();
  const { cell, place } = aim(width, height);
  drawGround(pen, width, height, cell, place);

  const concerns = (...pair) => chosen === NOBODY || pair.includes(chosen);
  const all = graph && step < steps ? livingEdges(step) : [];
  const strong = all.filter(([, , value]) => value >= Math.max(state.threshold, 1));
  const edges = strong.filter(([i, j]) => concerns(i, j)).slice(-MAX_EDGES);
  const orders = largestFirst
    .map((unit) => [unit, target(step, unit)])
    .filter((pair) => byId("orders").checked && pair[1] !== NOBODY && concerns(...pair));
  const involved = new Set([chosen, ...[...edges, ...orders].flatMap(([a, b]) => [a, b])]);
  const eachLiving = (draw) => {
    for (const unit of largestFirst.filter((unit) => isAlive(step, unit))) {
      pen.globalAlpha = chosen === NOBODY || involved.has(unit) ? 1 : FADED;
      draw(unit);
    }
  };

  pen.globalAlpha = 0.45;
  for (const unit of largestFirst) {
    if (!isAlive(step, unit)) drawCross(pen, ...spots[unit], colours[sideOf(unit)]);
  }
  pen.globalAlpha = chosen === NOBODY ? 0.6 : 1;
  for (const [unit, other] of orders) {
    const [, colour] = field.orderKinds[field.orders[step * units + unit]];
    drawOrder(pen, spots[unit], spots[other], field.orderShift * cell, colours[colour]);
  }
  eachLiving((unit) => drawShape(pen, ...spots[unit], field.types[unit], sideOf(unit)));
  eachLiving((unit) => drawBar(pen, step, unit));
  // Many edges are drawn thinner, so that they do not bury the units.
  const thinning = Math.min(1, Math.sqrt(20 / edges.length));
  for (const [i, j, value] of edges) drawEdge(pen, spots[j], spots[i], value / graph.top, thinning);
  eachLiving((unit) => drawNumber(pen, unit));

  pen.globalAlpha = 1;
  if (chosen !== NOBODY) {
    const [x, y, radius] = spots[chosen];
    frame(pen, x - radius * 1.5, y - radius * 1.5, radius * 3, radius * 3);
  }
  if (step === steps) {
    box(pen, width / 2 - 70, 10, 140, 30, colours.ink);
    write(pen, data.outcome.toUpperCase(), width / 2, 26, { colour: "white", size: 16, bold: true });
  }
  const cut = edges.length === MAX_EDGES ? `, ${MAX_EDGES} drawn` : "";
  const best = all.length ? `, strongest weight ${weightText(all.at(-1)[2])}` : "";
  byId("edges").textContent = `${strong.length} ${strong.length === 1 ? "edge" : "edges"}${cut}${best}`;
}

/** Sets `spots`. Returns a map cell's size and the way from the map to the canvas. */
function aim(width, height) {
  const step = currentStep(), next = Math.min(step + 1, steps);
  const now = (at) => at(step) + (at(next) - at(step)) * (state.time - step);
  const view = field.views[byId("view").value];
  const [x, y, across, down] = [0, 1, 2, 3].map((i) => now((t) => view[t][i]));
  const cell = Math.min(width / across, height / down);
  const place = (east, north) => [width / 2 + (east - x) * cell, height / 2 - (north - y) * cell];
  spots = field.radius.map((radius, unit) => {
    const along = (axis) => now((t) => field.position[2 * (t * units + unit) + axis]);
    return [...place(along(0), along(1)), Math.max(radius * cell, 2.5)];
  });
  return { cell, place };
}

function drawGround(pen, width, height, cell, place) {
  box(pen, 0, 0, width, height, colours.void);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(ground, ...place(0, ground.height), ground.width * cell, ground.height * cell);
  // A grid shows that the view moves.
  pen.globalAlpha = 0.06;
  for (let line = 0; line <= Math.max(ground.width, ground.height); line += 2) {
    const [x, y] = place(line, line);
    box(pen, x, 0, 1, height, colours.ink);
    box(pen, 0, y, width, 1, colours.ink);
  }
}

/** [i, j, weight] of the edges between living agents, the weakest first. */
function livingEdges(step) {
  const living = [...Array(agents).keys()].filter((agent) => isAlive(step, agent));
  const edges = [];
  for (const i of living) {
    for (const j of living) {
      if (i !== j) edges.push([i, j, weight(step, i, j)]);
    }
  }
  return edges.sort((a, b) => a[2] - b[2]);
}

/** A dashed line that ends in a dot at the target. */
function drawOrder(pen, [x0, y0], [x1, y1, radius], shift, colour) {
  const length = Math.hypot(x1 - x0, y1 - y0) || 1, dx = (x1 - x0) / length, dy = (y1 - y0) / length;
  const along = (distance) => [x0 + dx * distance - dy * shift, y0 + dy * distance + dx * shift];
  const end = along(Math.max(length - 1.15 * radius - 2, 0));
  stroke(pen, [along(0), end], colour, 1.3, DASHES);
  pen.beginPath();
  pen.arc(...end, Math.min(radius / 4, 3), 0, 2 * Math.PI);
  pen.fillStyle = colour;
  pen.fill();
}

function drawEdge(pen, [x0, y0, r0], [x1, y1, r1], strength, thinning) {
  const bend = [(x0 + x1) / 2 - graph.bend * (y1 - y0), (y0 + y1) / 2 + graph.bend * (x1 - x0)];
  const towardsBend = (x, y, distance) => {
    const share = Math.min(distance / (Math.hypot(bend[0] - x, bend[1] - y) || 1), 1);
    return [x + (bend[0] - x) * share, y + (bend[1] - y) * share];
  };
  const width = (1.2 + 4 * strength) * Math.max(thinning, 0.2), inset = graph.inset;
  const tip = towardsBend(x1, y1, r1 * inset), neck = towardsBend(x1, y1, r1 * inset + 4 + 2.5 * width);
  const opacity = (0.5 + 0.45 * strength) * Math.sqrt(thinning);
  Object.assign(pen, { strokeStyle: colours.edge, lineWidth: width, globalAlpha: opacity });
  trace(pen, [towardsBend(x0, y0, r0 * inset)]);
  pen.quadraticCurveTo(...bend, ...neck);
  pen.stroke();
  const barb = (side) => [neck[0] - side * (tip[1] - neck[1]), neck[1] + side * (tip[0] - neck[0])];
  fill(pen, [tip, barb(0.45), barb(-0.45)], colours.edge);
}

function drawCross(pen, x, y, radius, colour) {
  const arm = Math.min(radius * 0.6, 7);
  for (const side of [arm, -arm]) stroke(pen, [[x - arm, y - side], [x + arm, y + side]], colour, 1.5);
}

function drawShape(pen, x, y, radius, type, side) {
  const corners = field.shapes.get(type).map(([dx, dy]) => [x + radius * dx, y - radius * dy]);
  fill(pen, corners, colours[`${side}_body`]);
  Object.assign(pen, { strokeStyle: colours[side], lineWidth: Math.min(radius / 5, 2) });
  pen.stroke();
}

function drawBar(pen, step, unit) {
  const [x, y, radius] = spots[unit];
  const thickness = Math.min(Math.max(radius / 4, 1.5), 5), top = y - radius * 1.15 - thickness;
  const [hp, guard] = [health, shield].map((of) => (2 * radius * of(step, unit)) / fullStrength(unit));
  box(pen, x - radius, top, 2 * radius, thickness, colours.void);
  box(pen, x - radius, top, hp, thickness, colours.health);
  box(pen, x - radius + hp, top, guard, thickness, colours.shield);
}

function drawNumber(pen, unit) {
  const [x, y, radius] = spots[unit], isAgent = unit < agents;
  const style = { colour: isAgent ? colours.ink : colours.enemy, size: Math.min(radius * 1.2, 16), bold: isAgent };
  if (style.size >= 7) write(pen, isAgent ? unit : unit - agents, x, y + 1, style);
}

function pointAtField(x, y) {
  const step = currentStep();
  // The living come before the crosses of the dead.
  const gaps = spots.map((spot, unit) => {
    const gap = Math.hypot(spot[0] - x, spot[1] - y);
    return gap > spot[2] + 6 ? Infinity : gap + (isAlive(step, unit) ? 0 : 1e6);
  });
  const nearest = Math.min(...gaps), unit = gaps.indexOf(nearest);
  return nearest === Infinity ? null : { unit, lines: describe(step, unit) };
}

function buildLegend() {
  const add = (text, paint) => {
    const item = byId("legend").appendChild(document.createElement("li"));
    item.append(document.createElement("canvas"), text);
    paint(prepare(item.firstChild).pen);
  };
  const line = (colour, width, dashes) => (pen) => stroke(pen, [[0, 9], [22, 9]], colours[colour], width, dashes);
  for (const [side, type] of field.kinds) add(`${side} ${type}`, (pen) => drawShape(pen, 11, 9, 6.5, type, side));
  add("dead", (pen) => drawCross(pen, 11, 9, 7, colours.muted));
  add("health", line("health", 4));
  if (field.maxShield.some(Boolean)) add("shield", line("shield", 4));
  field.orderKinds.forEach(([text, colour], kind) => {
    if (field.orders.includes(kind)) add(text, line(colour, 1.3, DASHES));
  });
  if (graph) add("j → i: i takes from j", line("edge", 3));
}
