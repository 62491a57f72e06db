// What was never freed: the verdict at the top of the page, and the table of sites.
import { element, stackLines, swatch, table } from "./elements.js";
import { counted, countedOfKind, formatBytes, formatCount, keptName, stackLine } from "./text.js";

const mostLeakRows = 50;

export function totalOf(items, figure) {
  return items.reduce((sum, item) => sum + figure(item), 0);
}

function holderOf(leak) {
  if (leak.preallocation) return `the preallocation of ${leak.framework}`;
  if (leak.only_cache) return `the cache of ${leak.framework}`;
  return (leak.module ? `${leak.module}: ` : "") + stackLine(leak.frames);
}

export function siteLine(leak) {
  const { bytes, blocks, kind } = leak;
  const holder = holderOf(leak);
  const trend =
    (leak.growing ? ", growing" : "") + (leak.released_bytes ? ", freed at the end" : "");
  return element(
    "div",
    "code",
    `${formatBytes(bytes)} in ${countedOfKind(blocks, kind)}: ${holder}${trend}`,
    ...leak.kept_by.slice(0, 1).map(({ path }) => element("div", "keeper", `kept by ${path}`)),
  );
}

// No line, or one.
export function roleLines(roles) {
  const parts = Object.entries(roles)
    .filter(([, bytes]) => bytes > 0)
    .sort(([, one], [, other]) => other - one);
  if (parts.every(([name]) => name === "other")) return [];
  const list = parts.map(([name, bytes]) => `${formatBytes(bytes)} ${name}`).join(", ");
  return [element("div", "roles", `The tensors: ${list}.`)];
}

// The report's leaks may not cover all the `bytes` that were never freed.
export function verdict(report, bytes, isHealthy) {
  const { leaks, complete, partial, suppressed_bytes: suppressed, cached_bytes: cached } = report;
  const scope = partial ? "In the part of the run that was recorded: " : "";
  const box = (style, headline, ...rest) =>
    element("div", `verdict ${style}`, element("b", "", scope + headline), ...rest);
  const excused = suppressed > 0 ? `, except ${formatBytes(suppressed)} at suppressed sites` : "";
  const growing = leaks.filter((leak) => leak.growing);
  if (bytes === 0 && growing.length === 0) {
    const caches = leaks.filter((leak) => leak.only_cache);
    const headline = caches.length > 0 || cached > 0 ? "Nothing leaked" : "Everything was freed";
    return box(
      partial ? "kept" : "",
      `${headline}${excused}.`,
      ...caches.slice(0, 5).map(siteLine),
    );
  }
  if (isHealthy) return box("", `Healthy: no site grew from step to step${excused}.`);
  const state = complete ? `was ${keptName()}` : "was still live at the last record";
  if (growing.length > 0) {
    const grown = formatBytes(totalOf(growing, (leak) => leak.bytes));
    const released = growing.every((leak) => leak.released_bytes > 0);
    return box(
      "growing",
      released
        ? `Likely leak: ${grown} kept growing until the end.`
        : `Likely leak: ${grown} ${state}, and keeps growing.`,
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
  const word = (leak) => {
    if (leak.only_cache) return `the cache of ${leak.framework}`;
    return leak.growing ? "keeps growing" : leak.frames.length > 0 ? "kept" : "unknown";
  };
  const trend = (leak) =>
    element("span", "", swatch(leak.growing ? "growing" : "kept"), word(leak));
  const stack = ({ frames, stack: whole }) =>
    element(
      "details",
      "",
      element("summary", "code", stackLine(frames)),
      ...stackLines(whole.length > 0 ? whole : frames),
    );
  const columns = [
    { title: keptName(), figure: true, cell: (leak) => formatBytes(leak.bytes) },
    { title: "blocks", figure: true, cell: (leak) => formatCount(leak.blocks) },
    { title: "kind", cell: (leak) => leak.kind },
    { title: "trend", cell: trend },
    { title: "allocated by (click for the whole stack)", cell: stack },
  ];
  const left = leaks.length - mostLeakRows;
  const rest = left > 0 ? [element("p", "faint", `and ${counted(left, "smaller site")}`)] : [];
  return element("div", "", table(columns, leaks.slice(0, mostLeakRows)), ...rest);
}
