// The page's building blocks. Strings only ever become text nodes, never markup.
import { frameName, noStack } from "./text.js";

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function section(title, explanation, ...children) {
  const heading = element("h2", "", title);
  return element("section", "", heading, element("p", "faint", explanation), ...children);
}

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function swatch(colourName) {
  const square = element("span", "swatch");
  square.style.background = colour(colourName);
  return square;
}

// `entries` maps the names of colours to their meanings.
export function legend(entries) {
  const entry = ([name, meaning]) => element("span", "", swatch(name), meaning);
  return element("div", "legend", ...Object.entries(entries).map(entry));
}

// A column is {title, cell(row), figure}. A figure is set to the right.
export function table(columns, rows) {
  const cells = (tag, content) =>
    columns.map((column) => element(tag, column.figure ? "figure" : "", content(column)));
  const line = (row) => element("tr", "", ...cells("td", (column) => column.cell(row)));
  const head = element("tr", "", ...cells("th", (column) => column.title));
  return element("table", "", head, ...rows.map(line));
}

export function stackLines(frames) {
  const names = frames.length > 0 ? frames.map(frameName) : [noStack];
  return names.map((name) => element("div", "code", name));
}

export function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}

export function showTooltip(event, headline, lines = []) {
  const tooltip = document.getElementById("tooltip");
  const shown = lines.slice(0, 16).map((line) => element("div", "", line));
  tooltip.replaceChildren(element("b", "", headline), ...shown);
  tooltip.style.left = "0";
  tooltip.hidden = false;
  const beside = (pointer, size, room) =>
    `${Math.max(0, pointer + 14 + size > room ? pointer - 14 - size : pointer + 14)}px`;
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, window.innerHeight);
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, window.innerWidth);
}
