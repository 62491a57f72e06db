// Figures and stacks as people read them.

// Ties round as they do in the text report.
function threeDigits(value) {
  const decimals = [9.995, 99.95].filter((limit) => value < limit).length;
  return value.toLocaleString("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
    roundingMode: "halfEven",
    useGrouping: false,
  });
}

export function formatBytes(bytes) {
  if (bytes < 1024) return bytes > 0 ? `${Math.round(bytes)} B` : "0";
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  return `${threeDigits(bytes / 1024 ** power)} ${"KMGTPE"[power - 1]}iB`;
}

export function formatCount(count) {
  return count.toLocaleString("en-US");
}

export function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const nouns = new Map([
  ["mapped", "mapping"],
  ["context", "stack"],
  ...["array", "stream", "graph", "module", "tensor"].map((kind) => [kind, kind]),
]);

// "3 blocks" or "3 tensors"
export function countedOfKind(count, kind) {
  return counted(count, nouns.get(kind) ?? "block");
}

export function formatSeconds(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 1e-3) return `${threeDigits(seconds * 1e6)} µs`;
  return seconds < 1 ? `${threeDigits(seconds * 1e3)} ms` : `${threeDigits(seconds)} s`;
}

let timeless = false;

// A trace with no times has its events a microsecond apart, which is no duration to show.
export function countEventsForTime() {
  timeless = true;
}

export function formatSpan(seconds) {
  return timeless ? counted(Math.round(seconds * 1e6), "event") : formatSeconds(seconds);
}

// With enough digits to tell neighbours apart at any zoom.
export function formatMoment(seconds) {
  if (timeless) return `event ${formatCount(Math.round(seconds * 1e6))}`;
  return `${Number(seconds.toFixed(6))} s`;
}

export function frameName(frame) {
  const last = (path) => path.split(/[/\\]/).pop();
  if (!(frame.function || frame.file || frame.module || frame.offset)) return "?";
  const place = frame.file
    ? last(frame.file) + (frame.line ? `:${frame.line}` : "")
    : last(frame.module) + (frame.offset ? `+0x${frame.offset.toString(16)}` : "");
  if (!frame.function) return place;
  return frame.file || frame.module ? `${frame.function} (${place})` : frame.function;
}

export const noStack = "no stack recorded";

export function stackLine(frames) {
  return frames.slice(0, 3).map(frameName).join(" < ") || noStack;
}

// A training job keeps its weights and its optimiser to the end, and that is no fault.
let hasTensors = false;
export function speakOfTensors() {
  hasTensors = true;
}
export function keptName() {
  return hasTensors ? "held at the end" : "never freed";
}
