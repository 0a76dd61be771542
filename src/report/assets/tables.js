// The tables of kernels, collectives and copies.
const ROWS_AT_FIRST = 25;
const MIX_CLASSES = {
  matrix: "matrix", vector: "vector ALU", scalar: "scalar ALU", vector_memory: "vector memory", lds: "LDS",
  scalar_memory: "scalar memory", branch: "branch", control: "waits and barriers",
};

// A column is [title, its value for a row, how to show (value, row)]. Rows come sorted by the second.
function sortableTable(columns, rows) {
  const body = element("tbody");
  const more = button(`Show all ${formatCount(rows.length)}`, () => {
    more.remove();
    refill();
  });
  const headers = columns.map(([title], index) => element("th", button(title, () => sortBy(index))));
  const table = element("div", element("div.card.scrolls", element("table", element("thead", element("tr", headers)), body)),
    rows.length > ROWS_AT_FIRST && element("p", more));

  function refill() {
    const shown = more.parentNode ? rows.slice(0, ROWS_AT_FIRST) : rows;
    body.replaceChildren(...shown.map((row) => element("tr", columns.map(([, value, show]) => element("td", show(value(row), row))))));
  }
  function sortBy(index) {
    const before = headers[index].getAttribute("aria-sort"), value = columns[index][1];
    const sign = before === "descending" || (!before && index === 0) ? 1 : -1;
    for (const header of headers) header.removeAttribute("aria-sort");
    headers[index].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
    refill();
  }
  sortBy(1);
  return table;
}

function commonColumns(title, countTitle, rows, colour) {
  const total = sum(rows, (row) => row.total_ns);
  const shortNames = new Map(drawing.labels.map((label) => [label.text, label.short_name]));
  const showCode = (name) => Object.assign(element("code", shortNames.get(name) ?? name), { title: name });
  const showName = (name, row) => [showCode(name), row.unfinished > 0 && element("span.bad", `${row.unfinished} unfinished`)];
  const showTime = (time) => addTip(element("div.row", formatTime(time), bar("div.bar.share", [[time / total, colour]])),
    () => `${formatShare(time / total)} of this table's time`);
  return [
    [title, (row) => row.name, showName],
    ["Time", (row) => row.total_ns, showTime],
    [countTitle, (row) => row.count, formatCount],
    ["Mean", (row) => row.total_ns / row.count, formatTime],
    ["Longest", (row) => row.longest_ns, formatTime],
  ];
}

function mixBar(_, { mix, mix_is_sampled: isSampled }) {
  const total = sum(Object.values(mix), (count) => count);
  const shares = Object.keys(MIX_CLASSES).filter((name) => mix[name]).map((name) => [mix[name] / total, name]);
  const lines = shares.map(([share, name]) => `${formatShare(share)} ${MIX_CLASSES[name]}`);
  const text = [...lines, isSampled ? "(sampled)" : "(every instruction counted)"].join("\n");
  const shown = bar("div.bar.mix", shares);
  shown.setAttribute("role", "img");
  shown.setAttribute("aria-label", text);
  return element("div.row", isSampled && element("span.faint", "≈"), addTip(shown, () => text));
}

function showTable(section, note, columns, ...extras) {
  const rows = run.totals[section];
  fill(section, rows.length ? [element("p.faint", note), ...extras, sortableTable(columns, rows)] : element("p.faint", "None."));
}

function showKernels() {
  showTable("kernels",
    "Over all ranks, by time on the emulator. Instructions count once for each wave, those of spin loops included. ≈ marks a sampled mix.",
    [
      ...commonColumns("Kernel", "Launches", run.totals.kernels, "kernel"),
      ["Instructions", (row) => row.instructions, formatLarge],
      ["Instruction mix", (row) => (row.mix.matrix + row.mix.vector) / (row.instructions || 1), mixBar],
    ],
    legend(Object.entries(MIX_CLASSES)));
}

function showCollectives() {
  showTable("collectives",
    "Each lasts from its start on the first rank to its end on the last. Skew is how much later the last rank started.",
    [
      ...commonColumns("Collective", "Calls", run.totals.collectives, "collective"),
      ["Mean skew", (row) => row.skew_ns / row.count, formatTime],
    ]);
}

function showCopies() {
  showTable("copies", "By the copy engines. HIP also copies with kernels of its own, named __amd_rocclr_….",
    [...commonColumns("Direction", "Copies", run.totals.copies, "copy"), ["Bytes", (row) => row.bytes, formatBytes]]);
}
