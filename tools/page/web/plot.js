// A canvas with seconds across and bytes up.
import { colour, element, hideTooltip } from "./elements.js";
import { formatBytes, formatMoment } from "./text.js";

export const plotMargin = { left: 76, right: 20, bottom: 20 };

function ticks(low, high, step) {
  const first = Math.ceil(low / step);
  const length = Math.max(0, Math.floor(high / step) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

export function timeTicks(from, to) {
  const rough = (to - from) / 10;
  const decade = 10 ** Math.floor(Math.log10(rough));
  return ticks(from, to, decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough));
}

export function byteTicks(low, high) {
  return ticks(low, high, 2 ** Math.max(0, Math.ceil(Math.log2((high - low) / 6))));
}

export class Plot {
  // `whole` is {from, to, low, high}. `paint(context)` draws the data.
  constructor(height, whole, paint) {
    this.whole = whole;
    this.view = whole;
    this.paint = paint;
    this.canvas = element("canvas");
    this.element = element("div", "plot", this.canvas);
    this.element.style.height = `${height}px`;
    this.canvas.addEventListener("pointerleave", hideTooltip);
    this.width = 0;
    this.height = height - plotMargin.bottom;
    new ResizeObserver(() => {
      if (this.element.clientWidth !== this.drawnWidth) this.show({});
    }).observe(this.element);
  }

  x(seconds) {
    const { from, to } = this.view;
    return plotMargin.left + ((seconds - from) / (to - from)) * this.width;
  }

  y(bytes) {
    const { low, high } = this.view;
    return ((high - bytes) / (high - low)) * this.height;
  }

  // The pointer's place in the data's units.
  at(event) {
    const { from, to, low, high } = this.view;
    const share = (pixels, all) => Math.min(1, Math.max(0, pixels / all));
    return {
      seconds: from + share(event.offsetX - plotMargin.left, this.width) * (to - from),
      bytes: high - share(event.offsetY, this.height) * (high - low),
    };
  }

  show(change) {
    this.view = { ...this.view, ...change };
    const { clientWidth, clientHeight } = this.element;
    this.width = clientWidth - plotMargin.left - plotMargin.right;
    this.drawnWidth = clientWidth;
    if (this.width <= 0) return;
    this.canvas.width = clientWidth * devicePixelRatio;
    this.canvas.height = clientHeight * devicePixelRatio;
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    this.drawAxes(context);
    context.rect(plotMargin.left, 0, this.width, this.height);
    context.clip();
    this.paint(context);
  }

  drawAxes(context) {
    const { from, to, low, high } = this.view;
    context.font = "12px system-ui, sans-serif";
    context.fillStyle = colour("faint");
    context.fillRect(plotMargin.left, this.height, this.width, 1);
    context.textAlign = "center";
    for (const tick of timeTicks(from, to)) {
      context.fillText(formatMoment(tick), this.x(tick), this.height + 16);
    }
    context.textAlign = "right";
    for (const tick of byteTicks(low, high)) {
      context.fillText(formatBytes(tick), plotMargin.left - 6, Math.max(10, this.y(tick) + 4));
    }
  }

  // Dragging zooms in, and a double click out. Both tell `onZoom(from, to)`.
  allowZoom(onZoom) {
    const box = element("div", "selection");
    let start = null;
    const zoom = (view) => {
      this.show(view);
      onZoom(this.view.from, this.view.to);
    };
    this.canvas.addEventListener("dblclick", () => zoom(this.whole));
    this.canvas.addEventListener("pointerdown", (event) => {
      start = { x: event.offsetX, y: event.offsetY, ...this.at(event) };
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      if (!start) return;
      box.style.left = `${Math.min(start.x, offsetX)}px`;
      box.style.top = `${Math.min(start.y, offsetY)}px`;
      box.style.width = `${Math.abs(start.x - offsetX)}px`;
      box.style.height = `${Math.abs(start.y - offsetY)}px`;
      this.element.append(box);
    });
    this.canvas.addEventListener("pointerup", (event) => {
      if (!start) return;
      const end = this.at(event);
      const [from, to] = [start.seconds, end.seconds].sort((a, b) => a - b);
      const [low, high] = [start.bytes, end.bytes].sort((a, b) => a - b);
      const across = Math.abs(event.offsetX - start.x) > 8 && to - from > 1e-6;
      const up = Math.abs(event.offsetY - start.y) > 8 && high - low > 1;
      start = null;
      box.remove();
      if (across || up) zoom({ ...(across && { from, to }), ...(up && { low, high }) });
    });
  }
}
