// The charts of memory over time.
const CHART = { left: 58, right: 12, top: 10, bottom: 20 };

function drawGauge(canvas, gauge, highest) {
  const { pen, width, height, colour } = beginDrawing(canvas);
  const across = width - CHART.left - CHART.right, floor = height - CHART.bottom;
  const top = 2 ** Math.ceil(Math.log2(Math.max(highest, 2)));
  const x = (time) => CHART.left + (time / drawing.end) * across;
  const y = (bytes) => floor - (bytes / top) * (floor - CHART.top);

  pen.textAlign = "right";
  for (const bytes of [0, top / 2, top]) {
    pen.fillStyle = colour("line");
    pen.fillRect(CHART.left, Math.round(y(bytes)), across, 1);
    pen.fillStyle = colour("faint");
    pen.fillText(formatBytes(bytes), CHART.left - 6, y(bytes));
  }
  pen.textAlign = "center";
  for (const [time, text] of ticksOf(0, drawing.end, across)) if (x(time) < width - 20) pen.fillText(text, x(time), floor + 12);

  let level = 0;
  pen.moveTo(x(0), y(0));
  for (const [time, bytes] of gauge.readings) {
    pen.lineTo(x(time), y(level));
    pen.lineTo(x(time), y((level = bytes)));
  }
  pen.lineTo(x(drawing.end), y(level));
  pen.strokeStyle = pen.fillStyle = colour(gauge.gpu == null ? "copy" : "kernel");
  pen.lineWidth = 1.5;
  pen.stroke();
  pen.lineTo(x(drawing.end), y(0));
  pen.globalAlpha = 0.18;
  pen.fill();
}

function readGauge(canvas, gauge, event) {
  const time = ((event.offsetX - CHART.left) / (canvas.clientWidth - CHART.left - CHART.right)) * drawing.end;
  if (time < 0 || time > drawing.end) return null;
  return `${formatBytes(gauge.readings.findLast(([at]) => at <= time)?.[1] ?? 0)} at ${formatTime(time)}`;
}

function showMemory() {
  if (!drawing.gauges.length) return fill("memory", element("p.faint", "None was allocated."));
  const charts = element("div.charts");
  fill("memory", element("p.faint", "What the driver has given out, which includes ROCm's own buffers and pools."), charts);
  const ofGpus = drawing.gauges.filter((gauge) => gauge.gpu != null);
  const highest = ofGpus.reduce((peak, gauge) => Math.max(peak, gauge.peak), 0);
  const canvases = drawing.gauges.map((gauge) => {
    const canvas = addTip(element("canvas"), (event) => readGauge(canvas, gauge, event));
    const title = `Node ${gauge.node}, ${gauge.gpu == null ? "host memory for the GPUs" : `GPU ${gauge.gpu}`}`;
    charts.append(element("div.card", element("div.row", element("h3", title), element("span.faint.last", `peak ${formatBytes(gauge.peak)}`)), canvas));
    return canvas;
  });
  drawing.gauges.forEach((gauge, i) => keepDrawn(canvases[i], () => drawGauge(canvases[i], gauge, gauge.gpu == null ? gauge.peak : highest)));
}
