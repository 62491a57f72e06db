// A flame graph of bytes by call stack, callers above their callees.
import { colour, element, hideTooltip, showTooltip } from "./elements.js";
import { counted, formatBytes, frameName, noStack } from "./text.js";

const flameRowHeight = 22;
const narrowestShare = 0.002;

function callTree(holdings) {
  const node = (name, parent) => ({
    name,
    parent,
    bytes: 0,
    blocks: 0,
    growing: 0,
    callees: new Map(),
  });
  const root = node("all", null);
  for (const { frames, bytes, blocks, growing } of holdings) {
    let at = root;
    for (const name of frames.length > 0 ? frames.map(frameName).toReversed() : [noStack]) {
      if (!at.callees.has(name)) at.callees.set(name, node(name, at));
      at = at.callees.get(name);
    }
    for (; at; at = at.parent) {
      at.bytes += bytes;
      at.blocks += blocks;
      if (growing) at.growing += bytes;
    }
  }
  return root;
}

// `holdings` are {frames, bytes, blocks, growing}. A frame is red if it holds mostly growing sites.
export function flameGraph(holdings, colourName) {
  const root = callTree(holdings);
  const graph = element("div", "flame");
  const fills = { usual: colour(colourName), growing: colour("growing") };

  function bar(node, row, left, width) {
    const button = element(
      "button",
      width < 0.02 ? "narrow" : "",
      `${node.name} · ${formatBytes(node.bytes)}`,
    );
    Object.assign(button.style, {
      top: `${row * flameRowHeight}px`,
      left: `${left * 100}%`,
      width: `${width * 100}%`,
      background: node.growing > node.bytes / 2 ? fills.growing : fills.usual,
    });
    const share = ((100 * node.bytes) / root.bytes).toFixed(1);
    const detail = `${formatBytes(node.bytes)} (${share}%) in ${counted(node.blocks, "allocation")}`;
    button.addEventListener("pointermove", (event) => showTooltip(event, node.name, [detail]));
    button.addEventListener("click", () => focusOn(node));
    graph.append(button);
  }

  // Returns the number of rows in use.
  function drawCallees(node, row, left, scale) {
    let rows = row;
    let next = left;
    for (const callee of [...node.callees.values()].sort((a, b) => b.bytes - a.bytes)) {
      const width = callee.bytes * scale;
      if (width < narrowestShare) break;
      bar(callee, row, next, width);
      rows = Math.max(rows, drawCallees(callee, row + 1, next, scale));
      next += width;
    }
    return rows;
  }

  function focusOn(node) {
    const callers = [];
    for (let at = node; at; at = at.parent) callers.unshift(at);
    graph.replaceChildren();
    for (const [row, caller] of callers.entries()) bar(caller, row, 0, 1);
    const rows = drawCallees(node, callers.length, 0, 1 / Math.max(1, node.bytes));
    graph.style.height = `${rows * flameRowHeight}px`;
  }

  graph.addEventListener("pointerleave", hideTooltip);
  focusOn(root);
  return graph;
}
