// The timeline: rows of slices on a canvas, with zooming, search and selection.
const ROW_HEIGHT = 18, AXIS_HEIGHT = 24, NAMES_WIDTH = 190, SHORTEST_VIEW_NS = 1000;

const rows = []; // Each has a name. A group's heading has no slices.
const slicesById = new Map();
const view = { start: 0, end: drawing.end, search: "", selected: null, related: new Set() };
const plot = { axis: element("canvas"), canvas: element("canvas"), scroller: element("div.rows"), selection: element("div.card.selection") };

function makeRows() {
  for (const [group, tracks] of groupBy(drawing.tracks, (track) => track.group)) {
    rows.push({ name: drawing.groups[group].name });
    for (const track of tracks) {
      const slices = track.slices.map(([id, start, duration, label, details]) => {
        const { kind, text, short_name: caption = text } =
          drawing.labels[label] ?? { kind: "merged", text: `${formatCount(details.events)} short events` };
        const place = `${drawing.groups[group].name}, ${track.name}`;
        const colour = kind === "kernel" && details.calls ? "collective" : kind;
        return { id, start, end: start + duration, kind, text, caption, label, details, place, colour, row: rows.length, arrows: [] };
      });
      for (const slice of slices) slicesById.set(slice.id, slice);
      rows.push({ name: track.name, slices });
    }
  }
  for (const ends of drawing.arrows) {
    const arrow = ends.map((id) => slicesById.get(id));
    for (const slice of arrow) slice.arrows.push(arrow);
  }
}

const plotWidth = () => Math.max(plot.canvas.clientWidth - NAMES_WIDTH, 1);
const timeToX = (time, width = plotWidth()) => NAMES_WIDTH + ((time - view.start) / (view.end - view.start)) * width;
const xToTime = (x) => view.start + ((x - NAMES_WIDTH) / plotWidth()) * (view.end - view.start);
const rowToY = (row) => row * ROW_HEIGHT - plot.scroller.scrollTop;

function firstEndingAfter(slices, time) {
  let low = 0;
  for (let high = slices.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (slices[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function isDimmed(slice) {
  if (view.search) return !`${slice.text} ${slice.details.calls ?? ""}`.toLowerCase().includes(view.search);
  return view.related.size > 1 && !view.related.has(slice);
}

function drawFinding(pen, x, y) {
  pen.beginPath();
  for (const [dx, dy] of [[0, -7], [7, 0], [0, 7], [-7, 0]]) pen.lineTo(x + dx, y + ROW_HEIGHT / 2 + dy);
  pen.fill();
}

function drawCaption(pen, text, left, right, y) {
  pen.save();
  pen.beginPath();
  pen.rect(left, y, right - left - 3, ROW_HEIGHT);
  pen.clip();
  pen.fillStyle = "#fff";
  pen.fillText(text.slice(0, 300), left + 4, y + ROW_HEIGHT / 2 + 1);
  pen.restore();
}

function drawSlices({ pen, width, colour }, slices, y) {
  let covered = 0; // Many slices can share a pixel, which is painted once.
  for (let i = firstEndingAfter(slices, view.start); i < slices.length && slices[i].start <= view.end; i++) {
    const slice = slices[i], dimmed = isDimmed(slice);
    const left = Math.max(timeToX(slice.start, width - NAMES_WIDTH), NAMES_WIDTH);
    const right = Math.max(Math.min(timeToX(slice.end, width - NAMES_WIDTH), width), left + 1);
    const standsOut = slice === view.selected || slice.details.unfinished || (!dimmed && (view.search || view.related.size > 1));
    if (right < covered + 0.5 && !standsOut) continue;
    covered = right;
    pen.globalAlpha = dimmed ? 0.3 : 1;
    pen.fillStyle = colour(slice.colour);
    if (slice.kind === "finding") {
      drawFinding(pen, left, y);
      const fits = left + 12 + pen.measureText(slice.text).width < width;
      pen.textAlign = fits ? "left" : "right";
      if (slices.length === 1) pen.fillText(slice.text, left + (fits ? 11 : -11), y + ROW_HEIGHT / 2 + 1);
      pen.textAlign = "left";
      continue;
    }
    pen.fillRect(left, y + 2, right - left - (right - left > 3 ? 0.7 : 0), ROW_HEIGHT - 4);
    if (right - left > 24) drawCaption(pen, slice.details.calls ?? slice.caption, left, right, y);
    pen.fillStyle = colour("bad");
    if (slice.details.unfinished && slice.end <= view.end) pen.fillRect(right - 3, y, 4, ROW_HEIGHT);
    pen.strokeStyle = colour("ink");
    if (slice === view.selected) pen.strokeRect(left, y + 1.5, right - left, ROW_HEIGHT - 3);
  }
  pen.globalAlpha = 1;
}

function drawArrows({ pen, colour }) {
  pen.strokeStyle = pen.fillStyle = colour("ink");
  for (const arrow of new Set([...view.related].flatMap((slice) => slice.arrows))) {
    if (!arrow.every((slice) => view.related.has(slice))) continue;
    const [[fromX, fromY], [toX, toY]] = arrow.map((slice) => [timeToX(slice.start), rowToY(slice.row + 0.5)]);
    pen.beginPath();
    pen.moveTo(fromX, fromY);
    pen.bezierCurveTo(fromX - 24, fromY, toX - 30, toY, toX - 5, toY);
    pen.stroke();
    pen.beginPath();
    for (const [dx, dy] of [[0, 0], [-7, -4], [-7, 4]]) pen.lineTo(toX + dx, toY + dy);
    pen.fill();
  }
}

function drawAxis(ticks) {
  const { pen, width, colour } = beginDrawing(plot.axis);
  pen.fillStyle = colour("faint");
  pen.fillText(`emulator's time: ${formatTime(view.end - view.start)} in view`, 8, AXIS_HEIGHT / 2);
  for (const [time, text] of ticks) {
    pen.fillRect(Math.round(timeToX(time)), AXIS_HEIGHT - 8, 1, 8);
    if (timeToX(time) + 4 + pen.measureText(text).width < width) pen.fillText(text, timeToX(time) + 4, AXIS_HEIGHT / 2);
  }
}

function drawTimeline() {
  const ticks = ticksOf(view.start, view.end, plotWidth());
  drawAxis(ticks);
  const surface = beginDrawing(plot.canvas), { pen, width, height, colour } = surface;
  const visible = rows.map((row, index) => [row, rowToY(index)]).filter(([, y]) => y > -ROW_HEIGHT && y < height);
  pen.fillStyle = colour("line");
  for (const [time] of ticks) pen.fillRect(Math.round(timeToX(time)), 0, 1, height);
  for (const [row, y] of visible) {
    pen.fillStyle = colour("band");
    if (!row.slices) pen.fillRect(0, y, width, ROW_HEIGHT);
    pen.fillStyle = colour(row.slices ? "faint" : "ink");
    pen.font = `${row.slices ? "" : "bold"} 11px system-ui, sans-serif`;
    pen.fillText(row.name, row.slices ? 18 : 8, y + ROW_HEIGHT / 2 + 1, row.slices ? NAMES_WIDTH - 24 : width);
  }
  pen.font = "11px system-ui, sans-serif";
  pen.rect(NAMES_WIDTH - 1, 0, width, height);
  pen.clip();
  for (const [row, y] of visible) if (row.slices) drawSlices(surface, row.slices, y);
  drawArrows(surface);
}

function setView(start, end) {
  const limit = drawing.end * 1.01, span = Math.min(Math.max(end - start, SHORTEST_VIEW_NS), limit);
  view.start = Math.min(Math.max((start + end - span) / 2, 0), limit - span);
  view.end = view.start + span;
  drawTimeline();
}

function zoom(factor, around = (view.start + view.end) / 2) {
  setView(around - (around - view.start) * factor, around + (view.end - around) * factor);
}

function pan(share) {
  const shift = share * (view.end - view.start);
  setView(view.start + shift, view.end + shift);
}

function zoomTo(slices) {
  if (!slices.length) return setView(0, drawing.end);
  const start = slices.reduce((least, slice) => Math.min(least, slice.start), Infinity);
  const end = slices.reduce((most, slice) => Math.max(most, slice.end), 0);
  const margin = (end - start || drawing.end) / 20;
  setView(start - margin, end + margin);
}

const zoomToWork = () => zoomTo([...slicesById.values()].filter((slice) => slice.kind !== "process"));

// The nearest within a few pixels, since most slices are thinner than one.
function sliceAt({ offsetX, offsetY }) {
  const slices = rows[Math.floor((offsetY + plot.scroller.scrollTop) / ROW_HEIGHT)]?.slices;
  if (!slices || offsetX < NAMES_WIDTH) return null;
  const next = firstEndingAfter(slices, xToTime(offsetX));
  const distance = (slice) => Math.max(timeToX(slice.start) - offsetX, offsetX - timeToX(slice.end), 0);
  const near = slices.slice(Math.max(next - 1, 0), next + 1).filter((slice) => distance(slice) <= 6);
  return near.sort((a, b) => distance(a) - distance(b))[0] ?? null;
}

function formatDetail([key, value]) {
  const name = key.replace(/_(ns|bytes)$/, "").replaceAll("_", " ");
  if (key.endsWith("_ns")) return [name, formatTime(value)];
  if (key.endsWith("bytes")) return [name, formatBytes(value)];
  return [name, key === "instructions" ? formatCount(value) : value === true ? "yes" : value];
}

function select(slice) {
  view.selected = slice;
  view.related = new Set(slice ? [slice] : []);
  for (const reached of view.related) for (const end of reached.arrows.flat()) view.related.add(end);
  plot.selection.replaceChildren();
  if (slice) {
    const { text, ...details } = slice.details;
    const focus = button("Zoom to it", () => zoomTo([...view.related]));
    focus.classList.add("last");
    plot.selection.append(element("div.row", element("code", slice.text), focus), facts([
      ["track", slice.place],
      ["start", `${(slice.start / 1e9).toFixed(6)} s`],
      ["duration", slice.kind === "finding" ? null : formatTime(slice.end - slice.start)],
      ...Object.entries(details).map(formatDetail),
    ]), text ? element("pre", text) : "");
  }
  drawTimeline();
}

function revealSlice(id) {
  const slice = slicesById.get(id);
  document.getElementById("timeline").scrollIntoView();
  plot.scroller.scrollTop = (slice.row - 3) * ROW_HEIGHT;
  select(slice);
  zoomTo([slice]);
}

function listenToPlot() {
  const { canvas } = plot;
  let pressedAt = null, lastX = 0, hasDragged = false;
  canvas.onpointerdown = (event) => {
    [pressedAt, lastX, hasDragged] = [event.clientX, event.clientX, false];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (pressedAt == null || !(hasDragged ||= Math.abs(event.clientX - pressedAt) > 3)) return;
    pan((lastX - event.clientX) / plotWidth());
    lastX = event.clientX;
  };
  canvas.onlostpointercapture = () => (pressedAt = null);
  canvas.onclick = (event) => hasDragged || select(sliceAt(event));
  canvas.ondblclick = () => view.selected && zoomTo([...view.related]);
  canvas.onwheel = (event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 200), xToTime(event.offsetX));
    else if (sideways) pan(event.deltaX / plotWidth());
    else return;
    event.preventDefault();
  };
  canvas.tabIndex = 0;
  const keys = { w: () => zoom(2 / 3), s: () => zoom(3 / 2), a: () => pan(-0.2), d: () => pan(0.2), Escape: () => select(null) };
  canvas.onkeydown = (event) => void keys[event.key]?.();
  plot.scroller.onscroll = drawTimeline;
  addTip(canvas, (event) => {
    const slice = sliceAt(event);
    return slice && [slice.caption, slice.details.calls, slice.end > slice.start && formatTime(slice.end - slice.start)].filter(Boolean).join("\n");
  });
}

function showTimeline() {
  makeRows();
  if (!rows.length) return fill("timeline", element("p.faint", "No process opened a GPU."));
  const search = Object.assign(element("input"), { type: "search", placeholder: "Find by name", ariaLabel: "Find by name" });
  search.oninput = () => {
    view.search = search.value.toLowerCase();
    drawTimeline();
  };
  const extent = element("div", plot.canvas);
  extent.style.height = `${rows.length * ROW_HEIGHT}px`;
  plot.canvas.style.height = `min(${extent.style.height}, 76vh)`;
  plot.axis.style.height = `${AXIS_HEIGHT}px`;
  plot.scroller.append(extent);
  fill("timeline",
    element("div.row", button("Zoom in", () => zoom(1 / 2)), button("Zoom out", () => zoom(2)), button("GPU work", zoomToWork),
      button("Whole run", () => zoomTo([])), search,
      element("span.faint.last", "Drag to move, Ctrl+wheel or W and S to zoom, click for details.")),
    element("div.card.plot", plot.axis, plot.scroller),
    legend([["kernel", "kernel"], ["collective", "collective, and RCCL's kernel"], ["rccl", "call of RCCL on the host"],
      ["copy", "copy"], ["process", "process with a GPU open"], ["bad", "finding, or where work was cut off"]]),
    drawing.merged_below_ns > 0 && element("p.notice",
      `This run is long, so events that fit into ${formatTime(drawing.merged_below_ns)} together are drawn as one. ` +
      "The tables count them all, and morgana report --trace FILE writes each."),
    plot.selection);
  listenToPlot();
  keepDrawn(plot.canvas, drawTimeline);
  zoomToWork();
}
