// The report's figures for each pool, and its maps of the chunks.
import { colour, element, legend, section, table } from "./elements.js";
import { counted, formatBytes, formatCount } from "./text.js";

function poolName(pool) {
  if (pool.kind === "pinned") return "pinned host memory";
  return `GPU ${pool.device} ${pool.gpu_name}, ${pool.kind}`.replace(" ,", ",");
}

function shareFromCache({ allocations, driver_allocations }) {
  const share = Math.max(0, 1 - driver_allocations / Math.max(1, allocations));
  return `${(share < 1 ? Math.min(99.9, share * 100) : 100).toFixed(1)}%`;
}

function poolMap(moment, when) {
  const [live, idle] = [colour("live"), colour("idle")];
  const fills = { "#": live, "+": `linear-gradient(${idle} 50%, ${live} 50%)`, ".": idle };
  const cells = [...moment.map.slice(0, 256)].map((mark) => {
    const cell = element("span", mark === "|" ? "seam" : "");
    cell.style.background = fills[mark] ?? "";
    return cell;
  });
  const figures =
    `${when}: ${formatBytes(moment.idle_bytes)} idle in ${counted(moment.holes, "hole")}, ` +
    `${formatBytes(moment.stranded_bytes)} stranded, ` +
    `fragmentation ${Math.round(moment.fragmentation * 100)}%`;
  return element("div", "", figures, element("div", "map", ...cells));
}

export function poolSections(pools) {
  if (pools.length === 0) return [];
  const figure = (title, cell) => ({ title, cell, figure: true });
  const columns = [
    { title: "pool", cell: poolName },
    figure("allocations", (pool) => formatCount(pool.allocations)),
    figure("from cache", shareFromCache),
    figure("failed", (pool) => formatCount(pool.failures)),
    figure("peak live", (pool) => formatBytes(pool.peak_live_bytes)),
    figure("peak reserved", (pool) => formatBytes(pool.peak_reserved_bytes)),
    figure("live at the end", (pool) => formatBytes(pool.live_bytes)),
  ];
  const maps = pools
    .filter((pool) => pool.at_peak.map || pool.at_exit.map)
    .flatMap((pool) => [
      element("h3", "", poolName(pool)),
      element(
        "div",
        "pair",
        poolMap(pool.at_peak, "At the peak"),
        poolMap(pool.at_exit, "At the end"),
      ),
    ]);
  const meaning =
    "Live is what the program asked for. Reserved is what the pool held from the driver.";
  const sections = [section("Pools", meaning, table(columns, pools))];
  if (maps.length > 0) {
    const key = legend({ live: "live", idle: "idle" });
    sections.push(section("Fragmentation", "Each pool's chunks, end to end.", key, ...maps));
  }
  return sections;
}
