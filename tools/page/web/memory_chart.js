// Filled curves of bytes over time. dygraphs draws it if the build had that library.
import { colour, element, hideTooltip, showTooltip } from "./elements.js";
import { byteTicks, Plot, plotMargin, timeTicks } from "./plot.js";
import { formatBytes, formatMoment, keptName } from "./text.js";

const chartHeight = 190;
const memoryCurves = () => [
  { name: "reserved", fill: "idle" },
  { name: "live", fill: "live" },
  { name: keptName(), fill: "kept" },
  { name: "from sites that keep growing", fill: "growing" },
];

function showRow(event, { series, describe }, index) {
  showTooltip(event, `At ${formatMoment(series[index][0])}`, describe(index));
}

function libraryChart(parent, content, whole, onZoom) {
  const { curves, series } = content;
  const holder = element("div", "library-chart");
  holder.style.cssText = `width: 100%; height: ${chartHeight}px`;
  parent.append(holder);
  const ticker = (places, format) => (low, high) =>
    places(low, high).map((v) => ({ v, label: format(v) }));
  // dygraphs fills the last series first.
  const backToFront = curves.toReversed();
  const rows = series.map(([seconds, ...bytes]) => [seconds, ...bytes.toReversed()]);
  const chart = new window.Dygraph(holder, rows, {
    labels: ["seconds", ...backToFront.map(({ name }) => name)],
    colors: backToFront.map(({ fill }) => colour(fill)),
    fillGraph: true,
    fillAlpha: 1,
    strokeWidth: 0,
    stepPlot: true,
    drawGrid: false,
    legend: "never",
    showLabelsOnHighlight: false,
    valueRange: [whole.low, whole.high],
    rightGap: plotMargin.right,
    axes: {
      x: { ticker: ticker(timeTicks, formatMoment) },
      y: { ticker: ticker(byteTicks, formatBytes), axisLabelWidth: plotMargin.left - 6 },
    },
    highlightCallback: (event, _seconds, _points, row) => showRow(event, content, row),
    unhighlightCallback: hideTooltip,
    zoomCallback: (from, to) => onZoom(from, to),
  });
  return (from, to) => chart.updateOptions({ dateWindow: [from, to] });
}

function plainChart(parent, content, whole, onZoom) {
  const { curves, series } = content;
  const plot = new Plot(chartHeight, whole, (context) => {
    for (const [index, { fill }] of curves.entries()) {
      context.beginPath();
      let level = plot.y(0);
      for (const row of series) {
        context.lineTo(plot.x(row[0]), level);
        level = plot.y(row[index + 1]);
        context.lineTo(plot.x(row[0]), level);
      }
      context.lineTo(plot.x(whole.to), plot.y(0));
      context.fillStyle = colour(fill);
      context.fill();
    }
  });
  plot.canvas.addEventListener("pointermove", (event) => {
    const { seconds } = plot.at(event);
    showRow(
      event,
      content,
      Math.max(
        0,
        series.findLastIndex((row) => row[0] <= seconds),
      ),
    );
  });
  plot.allowZoom(onZoom);
  parent.append(plot.element);
  plot.show({});
  return (from, to) => plot.show({ from, to });
}

// A row of the `series` has a time and then a figure for each of the `curves`, each of which lies in
// front of the one before. `describe(index)` gives the lines that tell of a row. `parent` must be
// in the document. Returns a function that sets the span of time.
export function drawChart(parent, content, seconds, onZoom) {
  const most = Math.max(1, ...content.series.map(([, ...bytes]) => Math.max(...bytes)));
  const whole = { from: 0, to: seconds, low: 0, high: most * 1.05 };
  return (window.Dygraph ? libraryChart : plainChart)(parent, content, whole, onZoom);
}

export function drawMemoryChart(parent, { series, seconds }, onZoom) {
  const describe = (row) =>
    memoryCurves().map(({ name }, index) => `${formatBytes(series[row][index + 1])} ${name}`);
  return drawChart(parent, { curves: memoryCurves(), series, describe }, seconds, onZoom);
}
