// The post-mortem of a run that ran out of memory.
import { element } from "./elements.js";
import { siteLine } from "./leaks.js";
import { counted, formatBytes, stackLine } from "./text.js";

const mostFailureSites = 5;

function memoryLines(failure) {
  const lines = [
    `Held: ${formatBytes(failure.live_bytes)} live in ${counted(failure.live_blocks, "block")}, ` +
      `${formatBytes(failure.idle_bytes)} idle, ${formatBytes(failure.stranded_bytes)} stranded.`,
  ];
  if (failure.total_bytes > 0 && !["pinned", "managed"].includes(failure.kind)) {
    const limit = failure.at_limit ? ` under the limit of ${formatBytes(failure.limit_bytes)}` : "";
    const users =
      failure.own_bytes + failure.others_bytes > 0
        ? `${formatBytes(failure.own_bytes)} this process, ${formatBytes(failure.others_bytes)} others`
        : `${formatBytes(failure.outside_bytes)} outside the pool`;
    lines.push(
      `On the card: ${users}, of ` +
        `${formatBytes(failure.total_bytes)}; ${formatBytes(failure.free_bytes)} free${limit}.`,
    );
  }
  return lines.map((line) => element("div", "", line));
}

// A call that makes a stream, a graph or a module doesn't say how much it needs.
function requestOf({ request_bytes: bytes, kind }) {
  if (bytes === 0) return `a ${kind}`;
  return kind === "tensor"
    ? `a tensor of ${formatBytes(bytes)}`
    : `${formatBytes(bytes)} of ${kind} memory`;
}

// No box, or one.
export function failureBoxes(failure, failures) {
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
  const request = `${requestOf(failure)} on GPU ${failure.device}.`;
  return box(
    failures > 1 ? `${request} In all, ${count}` : request,
    element("div", "code", `Asked for by: ${stackLine(failure.frames)}`),
    element("div", "", element("b", "", `Verdict: ${failure.verdict}. `), failure.explanation),
    ...memoryLines(failure),
    ...failure.sites.slice(0, mostFailureSites).map(siteLine),
  );
}
