// The post-mortem of a run that ran out of memory.
import { element } from "./elements.js";
import { siteLine, totalOf } from "./leaks.js";
import { counted, formatBytes, stackLine } from "./text.js";

const mostFailureSites = 5;

function memoryLines(failure) {
  const lines = [
    `In the pool: ${formatBytes(failure.live_bytes)} live in ${counted(failure.live_blocks, "block")}, ` +
      `${formatBytes(failure.idle_bytes)} idle, ${formatBytes(failure.stranded_bytes)} stranded.`,
  ];
  if (failure.total_bytes > 0 && ["device", "async"].includes(failure.kind)) {
    const limit = failure.at_limit ? ` under the limit of ${formatBytes(failure.limit_bytes)}` : "";
    lines.push(
      `Outside the pool: ${formatBytes(failure.outside_bytes)} in use of ` +
        `${formatBytes(failure.total_bytes)}; ${formatBytes(failure.free_bytes)} free${limit}.`,
    );
  }
  return lines.map((line) => element("div", "", line));
}

// No box, or one.
export function failureBoxes({ last_failure: failure, pools }) {
  const failures = totalOf(pools, (pool) => pool.failures);
  const box = (headline, ...rest) => {
    const made = element(
      "div",
      "verdict growing",
      element("b", "", `Out of memory: ${headline}`),
      ...rest,
    );
    return [Object.assign(made, { id: "failure" })];
  };
  const count = `${counted(failures, "allocation")} failed.`;
  if (!failure) return failures > 0 ? box(count) : [];
  const request = `${formatBytes(failure.request_bytes)} of ${failure.kind} memory on GPU ${failure.device}.`;
  return box(
    failures > 1 ? `${request} In all, ${count}` : request,
    element("div", "code", `Asked for by: ${stackLine(failure.frames)}`),
    element("div", "", element("b", "", `Verdict: ${failure.verdict}. `), failure.explanation),
    ...memoryLines(failure),
    ...failure.sites.slice(0, mostFailureSites).map(siteLine),
  );
}
