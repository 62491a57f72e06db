// A run that ran out of memory: its post-mortem, and what it spilled.
import { element } from "./elements.js";
import { roleLines, siteLine } from "./leaks.js";
import { counted, formatBytes, formatSeconds, stackLine } from "./text.js";

const mostFailureSites = 5;

function memoryLines(failure) {
  const lines = [
    `Held: ${formatBytes(failure.live_bytes)} live, ` +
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
  const others = failure.neighbours.map(
    ({ pid, name, bytes }) => `${formatBytes(bytes)} pid ${pid}${name ? ` (${name})` : ""}`,
  );
  if (others.length > 0) lines.push(`The others: ${others.join(", ")}.`);
  if (failure.spill_bytes > 0) {
    lines.push(
      `It lacked at least ${formatBytes(failure.missing_bytes)}. To go on, slowly, in host ` +
        `memory, try CUDAPOOL_SPILL=${failure.spill_bytes / 2 ** 20}M.`,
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
export function failureBoxes(failure, failures, process) {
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
  if (failure.recovered) {
    const line = `The program recovered from its last failure: ${request} ${count}`;
    return [Object.assign(element("div", "verdict kept", line), { id: "failure" })];
  }
  const mainSites = failure.sites.filter((site) => !site.is_minor);
  return box(
    failures > 1 ? `${request} In all, ${count}` : request,
    ...(process ? [element("div", "", `The first to run out was ${process}.`)] : []),
    element("div", "code", `Asked for by: ${stackLine(failure.frames)}`),
    element("div", "", element("b", "", `Verdict: ${failure.verdict}. `), failure.explanation),
    ...memoryLines(failure),
    ...roleLines(failure.roles),
    ...mainSites.slice(0, mostFailureSites).map(siteLine),
    element("div", "", failure.remedy),
  );
}

// A box for each GPU that spilled.
export function spillBoxes({ gpus }) {
  const box = (gpu) =>
    element(
      "div",
      "verdict growing spill",
      element(
        "b",
        "",
        `Spilled to the host from GPU ${gpu.device}: ${formatBytes(gpu.peak_spilled_bytes)} ` +
          `at most, for ${formatSeconds(gpu.spilled_seconds)}.`,
      ),
      element("div", "", `The job needs at least ${formatBytes(gpu.needed_card_bytes)} of a card.`),
      ...gpu.spill_sites.slice(0, mostFailureSites).map(siteLine),
    );
  return gpus.filter((gpu) => gpu.peak_spilled_bytes > 0).map(box);
}
