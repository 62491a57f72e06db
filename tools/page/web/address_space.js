// The chunks of one GPU stacked up, over time, with the blocks and holes in them.
import { colour, hideTooltip, showTooltip, stackLines } from "./elements.js";
import { Plot } from "./plot.js";
import { formatBytes, formatMoment, formatSpan, keptName } from "./text.js";

// Back to front. The data and the colours go by the same names.
const layerNames = ["idle", "stranded", "live", "kept", "growing"];

// The boxes that were too small to keep one by one, as a picture of how full each cell is.
function hazePicture(haze, fill) {
  const picture = new OffscreenCanvas(haze.columns, haze.cells.length / haze.columns);
  const context = picture.getContext("2d");
  const pixels = context.createImageData(picture.width, picture.height);
  const rgb = [1, 3, 5].map((at) => Number.parseInt(fill.slice(at, at + 2), 16));
  for (let cell = 0; cell < haze.cells.length; cell++) {
    const ninths = Number(haze.cells[cell]);
    if (ninths === 0) continue;
    pixels.data.set(rgb, 4 * cell);
    pixels.data[4 * cell + 3] = 30 + 25 * ninths;
  }
  context.putImageData(pixels, 0, 0);
  return picture;
}

function paintHaze(context, plot, { haze, picture }) {
  const [left, bottom] = [plot.x(0), plot.y(0)];
  context.save();
  context.imageSmoothingEnabled = false;
  context.translate(left, bottom);
  context.scale(plot.x(haze.seconds) - left, plot.y(haze.bytes) - bottom);
  context.drawImage(picture, 0, 0, 1, 1);
  context.restore();
}

function paintLayer(context, plot, layer) {
  if (layer.haze) paintHaze(context, plot, layer);
  const { view } = plot;
  context.fillStyle = layer.fill;
  // A few tiny boxes are enlarged to be seen. A crowd of them would then hide the holes.
  const least = layer.boxes.length < 1000 ? 0.5 : 0;
  for (const [from, to, low, bytes] of layer.boxes) {
    if (to < view.from || from > view.to || low > view.high || low + bytes < view.low) continue;
    const left = plot.x(Math.max(from, view.from));
    const top = plot.y(Math.min(low + bytes, view.high));
    const width = plot.x(Math.min(to, view.to)) - left;
    const height = plot.y(Math.max(low, view.low)) - top;
    const seam = height > 3 ? 0.6 : 0;
    context.fillRect(left, top + seam, Math.max(width, least), Math.max(height - seam, least));
  }
}

function hazeCovers(haze, { seconds, bytes }) {
  const rows = haze.cells.length / haze.columns;
  const column = Math.floor((seconds / haze.seconds) * haze.columns);
  return Number(haze.cells[Math.floor((bytes / haze.bytes) * rows) * haze.columns + column]) > 0;
}

function describeBox(layerName, [from, to, , bytes, site], stacks) {
  const size = formatBytes(bytes);
  const span = `${formatSpan(to - from)}, from ${formatMoment(from)} to ${formatMoment(to)}`;
  if (layerName === "idle") return [`Idle chunk of ${size}`, [`Reserved for ${span}`]];
  if (layerName === "stranded") {
    return ["Stranded hole", [`Idle, but live blocks pin its chunk for ${span}`]];
  }
  const life =
    layerName === "live" ? `Lived ${span}` : `Made at ${formatMoment(from)}, ${keptName()}`;
  return [`Block of ${size}`, [life, ...stackLines(stacks[site])]];
}

function describePlace(plot, layers, place, stacks) {
  // What is thinner than a pixel is drawn all the same, and so can be pointed at.
  const slackSeconds = (plot.view.to - plot.view.from) / plot.width;
  const slackBytes = (plot.view.high - plot.view.low) / plot.height;
  const covers = ([from, to, low, bytes]) =>
    place.seconds >= from &&
    place.seconds <= Math.max(to, from + slackSeconds) &&
    place.bytes >= low &&
    place.bytes <= low + Math.max(bytes, slackBytes);
  for (const layer of layers.toReversed()) {
    const box = layer.boxes.find(covers);
    if (box) return describeBox(layer.name, box, stacks);
    if (layer.haze && hazeCovers(layer.haze, place)) {
      return [
        "Too many to list",
        ["Small or short-lived pieces are shaded by the room they fill."],
      ];
    }
  }
  return null;
}

export function addressSpacePlot(space, stacks) {
  const layers = layerNames.map((name) => {
    const { boxes, haze } = space.layers[name];
    const fill = colour(name);
    return { name, boxes, haze, fill, picture: haze && hazePicture(haze, fill) };
  });
  const whole = { from: 0, to: space.seconds, low: 0, high: Math.max(1, space.height) * 1.02 };
  const plot = new Plot(280, whole, (context) => {
    for (const layer of layers) paintLayer(context, plot, layer);
  });
  plot.element.id = "address-space";
  plot.canvas.addEventListener("pointermove", (event) => {
    const description = describePlace(plot, layers, plot.at(event), stacks);
    if (description) showTooltip(event, ...description);
    else hideTooltip();
  });
  return plot;
}
