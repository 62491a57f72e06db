// What was never freed: the verdict at the top of the page, and the table of sites.
import { element, stackLines, swatch, table } from "./elements.js";
import { counted, formatBytes, formatCount, stackLine } from "./text.js";

const mostLeakRows = 50;

export function totalOf(items, figure) {
  return items.reduce((sum, item) => sum + figure(item), 0);
}

export function siteLine({ bytes, blocks, frames, framework, growing }) {
  const holder = framework ? `the cache of ${framework}` : stackLine(frames);
  const trend = growing ? ", growing" : "";
  return element(
    "div",
    "code",
    `${formatBytes(bytes)} in ${counted(blocks, "block")}: ${holder}${trend}`,
  );
}

// The report's leaks may not cover all the `bytes` that were never freed.
export function verdict({ leaks, complete, partial, suppressed_bytes: suppressed }, bytes) {
  const scope = partial ? "In the part of the run that was recorded: " : "";
  const box = (style, headline, ...rest) =>
    element("div", `verdict ${style}`, element("b", "", scope + headline), ...rest);
  const excused = suppressed > 0 ? `, except ${formatBytes(suppressed)} at suppressed sites` : "";
  if (bytes === 0) return box(partial ? "kept" : "", `Everything was freed${excused}.`);
  const state = complete ? "was never freed" : "was still live at the last record";
  const growing = leaks.filter((leak) => leak.growing && !leak.framework);
  if (growing.length > 0) {
    const grown = formatBytes(totalOf(growing, (leak) => leak.bytes));
    return box(
      "growing",
      `Likely leak: ${grown} ${state}, and keeps growing.`,
      ...growing.slice(0, 5).map(siteLine),
    );
  }
  const known = leaks.some((leak) => leak.frames.length > 0);
  const judgement = known ? "No site keeps growing." : "No stacks were recorded for it.";
  return box(
    "kept",
    `${formatBytes(bytes)} ${state}. ${judgement}`,
    ...(known ? [siteLine(leaks[0])] : []),
  );
}

export function leakTable(leaks) {
  const word = ({ growing, frames }) =>
    growing ? "keeps growing" : frames.length > 0 ? "kept" : "unknown";
  const trend = (leak) =>
    element("span", "", swatch(leak.growing ? "growing" : "kept"), word(leak));
  const stack = ({ frames }) =>
    element("details", "", element("summary", "code", stackLine(frames)), ...stackLines(frames));
  const columns = [
    { title: "never freed", figure: true, cell: (leak) => formatBytes(leak.bytes) },
    { title: "blocks", figure: true, cell: (leak) => formatCount(leak.blocks) },
    { title: "trend", cell: trend },
    { title: "allocated by (click for the whole stack)", cell: stack },
  ];
  const left = leaks.length - mostLeakRows;
  const rest = left > 0 ? [element("p", "faint", `and ${counted(left, "smaller site")}`)] : [];
  return element("div", "", table(columns, leaks.slice(0, mostLeakRows)), ...rest);
}
