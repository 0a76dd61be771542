// The outcome, the findings, the topology and the output.

function showOutcome() {
  const name = summary.run_id ?? "";
  document.title = `${name}: ${summary.outcome} · morgana`;
  const badge = element("span.badge", summary.outcome);
  if (["passed", "unfinished", "interrupted"].includes(summary.outcome)) badge.classList.add(summary.outcome);
  fill("outcome",
    element("h1", `Run ${name}`, badge),
    summary.reason && element("p.bad", summary.reason),
    element("div.card", element("code", summary.command), facts([
      ["Exit status", summary.exit_status],
      ["Duration", summary.outcome === "unfinished" ? null : formatTime(drawing.end)],
      ["GPUs", `${summary.num_nodes * summary.gpus_per_node} × ${summary.profile}`],
      ["Ranks", summary.world_size],
      ["Kernel launches", formatCount(sum(run.totals.kernels, (kernel) => kernel.count))],
      ["Findings", run.findings.filter((finding) => !finding.suppressed).length],
      ["Launcher", summary.launcher],
      ["Started", summary.started],
      ["Host", summary.host],
      ["ROCm", summary.rocm_version],
      ["RCCL", summary.rccl_version],
      ["morgana", summary.morgana_version],
    ])),
    element("p.notice", element("b", run.caveat),
      " They show what ran, in which order, and what waited for what. Only the section of counters tells of speed on hardware."),
    run.warnings.map((warning) => element("p.notice", `Incomplete: ${warning}.`)));
}

function showFindings() {
  fill("findings", !run.findings.length && element("p.faint", "None."), run.findings.map((finding) => {
    const where = finding.ranks?.length ? listRanks(finding.ranks) : null;
    const times = finding.count > 1 ? plural(finding.count, "time") : null;
    const show = finding.slice != null && button("Show on the timeline", () => revealSlice(finding.slice));
    if (show) show.classList.add("last");
    return element("div.card.finding",
      element("div.row", element("h3", finding.kind), element("span.faint", [finding.suppressed && "suppressed", where, times].filter(Boolean).join(" · ")), show),
      element("pre", finding.text));
  }), run.waves.map(describeWave));
}

function describeWave(dump, index) {
  const [title, code, registers, lds] = dump.split("\n\n");
  const state = element("pre", registers ?? "", lds && `\n\n${lds}`);
  const card = element("details.card", element("summary", title.replace("\n", ", ")), element("div.wave", element("pre", code), state));
  return Object.assign(card, { open: index === 0 });
}

function describeGpu(node, gpu, tracks) {
  const own = tracks.filter((track) => track.gpu === gpu);
  const ranks = [...new Set(own.map((track) => drawing.groups[track.group].rank))].filter((rank) => rank != null);
  const peak = drawing.gauges.find((gauge) => gauge.node === node && gauge.gpu === gpu)?.peak ?? 0;
  const capacity = run.device?.memory_bytes ?? summary.vram_bytes;
  const users = ranks.length ? listRanks(ranks) : own.length ? "in use" : "idle";
  return element("div.gpu",
    element("div.row", element("b", `GPU ${gpu}`), run.device && element("span.faint.last", users)),
    bar("div.bar", [[peak && Math.max(peak / capacity, 0.01), "kernel"]]),
    element("span.faint", `peak ${formatBytes(peak)} of ${formatBytes(capacity)}`));
}

function describeRank({ rank, exit_status: status, signal }) {
  const ending = signal ? `killed by ${signal}` : status == null ? "no status" : `exit ${status}`;
  return element(status ? "span.chip.bad" : "span.chip", `rank ${rank}: ${ending}`);
}

function showTopology() {
  const { device } = run;
  const speed = device?.xgmi_megabytes_per_second;
  const link = speed && summary.gpus_per_node > 1 ? `xGMI, full mesh, ${speed / 1000} GB/s a link` : "PCIe";
  const tracks = groupBy(drawing.tracks, (track) => drawing.groups[track.group].node);
  const nodes = [...groupBy(summary.ranks, (rank) => rank.node)].map(([node, ranks]) =>
    element("div.card.node",
      element("h3", `Node ${node}`),
      device && element("div.link", link),
      element("div.gpus", Array.from({ length: summary.gpus_per_node }, (_, gpu) => describeGpu(node, gpu, tracks.get(node) ?? []))),
      element("div.row.ranks", ranks.map(describeRank))));
  const model = device ? `${device.product} (${device.target}, ${device.compute_units} CUs)` : summary.profile;
  fill("topology",
    element("p.faint", `${plural(summary.num_nodes, "node")} of ${summary.gpus_per_node} × ${model}.`),
    nodes.length > 1 && element("div.link", "network (sockets)"),
    element(nodes.length > 1 ? "div.nodes.joined" : "div.nodes", nodes));
}

function showOutput() {
  const note = run.outputs.length ? "The last lines of each. The record's raw/ has all of it." : "None.";
  fill("output", element("p.faint", note), run.outputs.map((output, index) => {
    const title = element(output.failed ? "summary.bad" : "summary", `${output.who}, std${output.stream}`);
    const open = index === 0 || (index === 1 && output.failed);
    return Object.assign(element("details.card", title, element("pre", output.text)), { open });
  }));
}
