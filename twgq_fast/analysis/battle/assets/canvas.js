// Drawing, in CSS pixels.

/** A cleared context, as sharp as the screen, and the canvas's size. */
function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return { pen, width, height };
}

/** An unseen canvas, on which `paint(pen)` has drawn. */
function bitmap(width, height, paint) {
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  paint(canvas.getContext("2d"));
  return canvas;
}

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

function stroke(pen, points, colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  trace(pen, points);
  pen.stroke();
  pen.setLineDash([]);
}

function fill(pen, points, colour) {
  pen.fillStyle = colour;
  trace(pen, points);
  pen.closePath();
  pen.fill();
}

function box(pen, x, y, width, height, colour) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

function frame(pen, x, y, width, height) {
  Object.assign(pen, { strokeStyle: colours.ink, lineWidth: 1.5 });
  pen.strokeRect(x, y, width, height);
}

function write(pen, text, x, y, { colour = colours.muted, size = 12, align = "center", bold, room } = {}) {
  pen.font = `${bold ? "600 " : ""}${size}px system-ui, sans-serif`;
  Object.assign(pen, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
  let letters = [...String(text)];
  while (room && letters.length > 1 && pen.measureText(letters.join("")).width > room) {
    letters = [...letters.slice(0, -2), "…"];
  }
  pen.fillText(letters.join(""), x, y);
}

/** How many items of `size` pixels lie between labels that each need `room`. */
function labelEvery(size, room) {
  return [1, 2, 5, 10, 20, 50, 100, 200, 500].find((count) => count * size >= room) ?? 1000 * Math.ceil(room / size / 1000);
}
