// The section of counters: the roofline, and each kernel's source and assembly with their counts.
const ROOFLINE = { left: 64, right: 16, top: 12, bottom: 36, lowest: -6, highest: 12 };
const LISTED_AT_FIRST = 400;
const { counters } = run;

const shortNameOf = (name) => drawing.labels.find((label) => label.text === name)?.short_name ?? name;
const timeOf = (row) => row.predicted_ns ?? row.roofline_ns ?? 0;
const operationsOf = (kernel) => Math.max(kernel.flops, kernel.matrix_operations);
const formatRate = (gflops) => formatScaled(gflops, 1000, ["GFLOP/s", "TFLOP/s", "PFLOP/s"]);

function showPrediction(_, row) {
  const { accuracy } = row;
  if (!accuracy && !row.roofline_ns) return "–";
  const note = accuracy
    ? `The median error for ${accuracy.kind}, in ${accuracy.measurements} measurements on ${accuracy.measured_on}`
    : "The roofline bound. Predictions of this kind are unmeasured, or too far off.";
  return Object.assign(accuracy
    ? element("span", formatTime(row.predicted_ns), element("span.faint", ` ± ${Math.round(100 * accuracy.median_error)}%`))
    : element("span", `≥ ${formatTime(row.roofline_ns)}`), { title: note });
}

// Both axes are logarithmic. Returns where each kernel is.
function drawRoofline(canvas, kernels, chosen) {
  const { pen, width, height, colour } = beginDrawing(canvas);
  const bandwidth = counters.memory_bytes_per_second / 1e9;
  const peaks = [...new Set(kernels.map((kernel) => kernel.peak_gflops))].sort((a, b) => b - a);
  const intensityOf = (kernel) => operationsOf(kernel) / kernel.memory_bytes;
  const rateOf = (kernel) => operationsOf(kernel) / timeOf(kernel);
  const top = Math.ceil(Math.log10(peaks[0]) + 0.1);
  const bottom = Math.floor(Math.min(top - 3, ...kernels.map((kernel) => Math.log10(rateOf(kernel)) - 0.1)));
  const powers = kernels.map((kernel) => Math.log2(intensityOf(kernel)));
  const first = Math.floor(Math.min(ROOFLINE.lowest, ...powers) - 0.5), last = Math.ceil(Math.max(ROOFLINE.highest, ...powers) + 0.5);
  const floor = height - ROOFLINE.bottom, edge = width - ROOFLINE.right;
  const x = (intensity) => ROOFLINE.left + ((Math.log2(intensity) - first) / (last - first)) * (edge - ROOFLINE.left);
  const y = (rate) => floor - ((Math.log10(rate) - bottom) / (top - bottom)) * (floor - ROOFLINE.top);

  pen.textAlign = "right";
  for (let power = bottom; power <= top; power++) {
    pen.fillStyle = colour("line");
    pen.fillRect(ROOFLINE.left, Math.round(y(10 ** power)), edge - ROOFLINE.left, 1);
    pen.fillStyle = colour("faint");
    pen.fillText(formatScaled(10 ** (power + 9), 1000, ["", "k", "M", "G", "T", "P"]), ROOFLINE.left - 6, y(10 ** power));
  }
  pen.textAlign = "center";
  for (let power = first + (first & 1); power < last; power += 2)
    pen.fillText(power < 0 ? `1/${2 ** -power}` : 2 ** power, x(2 ** power), floor + 11);
  pen.fillText("FLOP/s, against FLOPs for each distinct byte", (ROOFLINE.left + edge) / 2, floor + 27);

  const peak = kernels.includes(chosen) ? chosen.peak_gflops : peaks[0];
  const start = Math.max(2 ** first, 10 ** bottom / bandwidth);
  pen.strokeStyle = pen.fillStyle = colour("ink");
  pen.lineWidth = 1.5;
  pen.moveTo(x(start), y(start * bandwidth));
  pen.lineTo(x(peak / bandwidth), y(peak));
  pen.lineTo(edge, y(peak));
  pen.stroke();
  pen.textAlign = "right";
  pen.fillText(`${formatRate(peak)} for this kernel's instructions`, edge, y(peak) + 10);
  pen.fillText(`${formatScaled(bandwidth, 1000, ["GB/s", "TB/s"])} of memory`, x(peak / bandwidth / 8) - 12, y(peak / 8) - 6);

  return kernels.map((kernel) => {
    const point = { kernel, x: x(intensityOf(kernel)), y: y(rateOf(kernel)) };
    pen.strokeStyle = pen.fillStyle = colour(kernel === chosen ? "matrix" : "kernel");
    pen.beginPath();
    pen.arc(point.x, point.y, kernel === chosen ? 6 : 4, 0, 2 * Math.PI);
    if (kernel.accuracy) pen.fill();
    pen.stroke();
    point.text = `${shortNameOf(kernel.name)}\n${formatRate(rateOf(kernel))}, ${Number(intensityOf(kernel).toPrecision(3))} FLOPs a byte`;
    return point;
  });
}

// Returns the card, and a function that marks a kernel in it.
function makeRoofline(choose) {
  const kernels = counters.kernels.filter((kernel) => kernel.peak_gflops && kernel.memory_bytes && timeOf(kernel));
  if (!kernels.length) return [element("p.faint", "There is no roofline, since no kernel has both FLOPs and published peak rates."), () => {}];
  let points = [], chosen = null;
  const near = (event) => points.find((point) => Math.hypot(point.x - event.offsetX, point.y - event.offsetY) < 8);
  const canvas = addTip(element("canvas.roofline"), (event) => near(event)?.text);
  const draw = () => (points = drawRoofline(canvas, kernels, chosen));
  canvas.onclick = (event) => near(event) && choose(near(event).kernel);
  keepDrawn(canvas, draw);
  const note = "A filled point is a predicted time, and a hollow one only its bound. Kernels without FLOPs are left out.";
  return [element("div.card", element("div.row", element("h3", "Roofline"), element("span.faint.last", note)), canvas), (kernel) => {
    chosen = kernel;
    draw();
  }];
}

const both = (row, first, second) => (row[first] ?? 0) + (row[second] ?? 0);
const LISTING_COLUMNS = [
  ["Instructions", (row) => row.instructions, formatLarge],
  ["Lanes", (row) => row.active_lanes, (share) => `${Math.round(100 * share)}%`],
  ["FLOPs", (row) => row.flops, formatLarge],
  ["Read", (row) => row.bytes_read, formatBytes],
  ["Written", (row) => row.bytes_written, formatBytes],
  ["Cache lines", (row) => both(row, "cache_lines_read", "cache_lines_written"), formatLarge],
  ["LDS", (row) => both(row, "lds_bytes_read", "lds_bytes_written"), formatBytes],
  ["Conflicts", (row) => row.lds_bank_conflicts, formatLarge],
  ["Scratch", (row) => both(row, "scratch_bytes_read", "scratch_bytes_written"), formatBytes],
  ["Waiting", (row) => row.wait_cycles, (cycles, kernel) => `${Math.round((100 * cycles) / kernel.wait_cycles)}%`],
];

function listing(title, kernel, rows, placeOf, isAdvised) {
  const columns = LISTING_COLUMNS.filter(([, value]) => rows.some(value));
  const showRow = (row) => element(isAdvised(row) ? "tr.advised" : "tr",
    element("td", element("div", element("span.place", placeOf(row)), element("span.code", row.text ?? ""))),
    columns.map(([, value, show]) => element("td", value(row) ? show(value(row), kernel) : "")));
  const body = element("tbody", rows.slice(0, LISTED_AT_FIRST).map(showRow));
  const more = rows.length > LISTED_AT_FIRST && button(`Show all ${formatCount(rows.length)}`, () => {
    more.remove();
    for (const row of rows.slice(LISTED_AT_FIRST)) body.append(showRow(row));
  });
  const headers = [title, ...columns.map(([name]) => name)].map((name) => element("th", name));
  return element("div.card.scrolls.listing", element("table", element("thead", element("tr", headers)), body), more);
}

function describeKernel(kernel) {
  const { occupancy, advice } = kernel;
  const lineOf = (row) => (row.file ? `${row.file.split("/").pop()}:${row.line}` : "");
  const offsetOf = (row) => `${row.offset < 0 ? "-" : "+"}0x${Math.abs(row.offset).toString(16)} ${lineOf(row)}`;
  const limits = { waves: "wave slots", vgprs: "VGPRs", sgprs: "SGPRs", lds: "LDS" };
  const types = Object.entries(kernel.flops_by_type).map(([type, count]) => `${formatLarge(count)} ${type}`);
  return [
    element("div.card", element("h3", element("code", kernel.name)), facts([
      ["Workgroup", `${kernel.workgroup_size} work-items`],
      ["Registers", `${kernel.vgprs} VGPRs${kernel.sgprs ? `, ${kernel.sgprs} SGPRs` : ""}`],
      ["LDS", formatBytes(kernel.lds_bytes)],
      ["Scratch", formatBytes(kernel.scratch_bytes)],
      ["Occupancy", `${occupancy.waves_per_simd} of ${occupancy.most_waves_per_simd} waves, limited by ${limits[occupancy.limit]}`],
      ["The grid fills", formatShare(kernel.fill)],
      ["FLOPs", types.join(", ") || null],
      ["To peers", kernel.peer_bytes ? formatBytes(kernel.peer_bytes) : null],
      ["To the host", kernel.host_bytes ? formatBytes(kernel.host_bytes) : null],
      ["Counted", `${formatCount(kernel.counted_workgroups)} of ${plural(kernel.workgroups, "workgroup")}`],
    ])),
    ...advice.map((piece) => element("p.notice", piece.text)),
    kernel.lines.length
      ? listing("Source", kernel, kernel.lines, lineOf, (row) => advice.some(({ file, line }) => file === row.file && line === row.line))
      : element("p.faint", "Code that is built with -g gets source lines."),
    listing("Assembly", kernel, kernel.assembly, offsetOf, (row) => advice.some(({ offset }) => offset === row.offset)),
  ];
}

function describeReplay({ step, ...job }) {
  const about = job.predicted_share < 0.9 ? "at least" : "about";
  return element("div.card", facts([
    ["By these times, the GPUs would take", `${about} ${formatTime(job.total_ns)}`],
    ["A step", step && `${about} ${formatTime(step.ns)}, ${plural(step.count, "time")}`],
    ["Communication", job.communication_ns ? formatTime(job.communication_ns) : null],
    ["Hidden behind kernels", job.communication_ns ? formatShare(job.hidden_ns / job.communication_ns) : null],
  ]));
}

function showCounters() {
  if (!counters.kernels.length)
    return fill("counters", element("p.faint", "None. A run with --counters FILE has counts, advice and the times on the chip."));
  const details = element("div");
  const [roofline, mark] = makeRoofline(choose);
  function choose(kernel) {
    details.replaceChildren(...describeKernel(kernel));
    mark(kernel);
  }
  const showName = (name, kernel) => [
    Object.assign(element("button.name", element("code", shortNameOf(name))), {
      onclick: () => {
        choose(kernel);
        details.scrollIntoView({ block: "nearest" });
      },
    }),
    kernel.advice.length > 0 && kernel.advice[0].kind !== "small-launches" && element("div.faint", kernel.advice[0].text),
  ];
  const count = (title, key, format) => [title, (row) => row[key], (value, row) => `${row.sampled && value ? "≈ " : ""}${format(value)}`];
  const bound = ["Bound", (row) => row.bound ?? "", (name) => name || "–"];
  fill("counters",
    element("p.faint", `Times here are those of a real ${counters.profile}, each with the median error of its kind, and leave out the host. `,
      "≈ marks counts from a sample of the workgroups. Choose a kernel to see its source and assembly."),
    describeReplay(counters.timeline),
    sortableTable([
      ["Kernel", (row) => row.name, showName], ["Time", timeOf, showPrediction], bound,
      ["Launches", (row) => row.launches, formatCount], count("FLOPs", "flops", formatLarge),
      count("Read", "bytes_read", formatBytes), count("Written", "bytes_written", formatBytes),
      count("Conflicts", "lds_bank_conflicts", formatLarge), ["Waves", (row) => row.occupancy.waves_per_simd, String],
    ], [...counters.kernels]),
    counters.collectives.length > 0 && sortableTable([
      ["Collective", (row) => row.name, (name) => element("code", name)], ["Time", timeOf, showPrediction], bound,
      ["Calls", (row) => row.calls, formatCount], ["Ranks", (row) => row.ranks, formatCount],
    ], counters.collectives),
    roofline, details);
  choose(counters.kernels.find((kernel) => kernel.advice.length) ?? counters.kernels[0]);
}
