// Draws the report. Names from the files only ever become text nodes and attributes.
"use strict";

const CELLS_MAX = 128; // on a side of the heat map; more ranks share cells
const BUSIEST_PAIRS = 6;
const FAULTS_LISTED = 1000;
const PAIR = { from: 0, to: 1, operations: 2, bytes: 3, length: 4 };

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("figures").textContent);
let job, hostOf, view;

function element(tag, properties, ...children) {
  const { style, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  Object.assign(made.style, style);
  return fill(made, children);
}

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
  return parent;
}

function fillTable(id, headings, rows, ifEmpty) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const lines = rows.map((cells) => row("td", cells));
  fill(byId(id), rows.length ? [row("th", headings), ...lines] : [row("th", [ifEmpty])]);
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit < units.length - 1; unit++) value /= step;
  return (value < 999.5 ? Number(value.toPrecision(3)) : Math.round(value)) + units[unit];
}

const size = (bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
const count = (number) => scaled(number, 1000, ["", " k", " M", " G", " T"]);
const time = (milliseconds) => scaled(milliseconds, 1000, [" ms", " s"]);
const percent = (fraction) => `${100 * fraction}%`;
const share = (part, whole) => `${whole ? ((100 * part) / whole).toFixed(1) : 0}%`;
const some = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const tick = (text, side, at) => element("span", { style: { [side]: percent(at) } }, text);

function drawHeader() {
  const title = `${job.program}: ${some(job.ranks, "rank")} on ${some(job.hostCount, "host")}`;
  document.title = `${title} · weft report`;
  byId("title").textContent = title;
  byId("subtitle").textContent = (job.name ? `Job ${job.name} · ` : "") +
    `${new Date(job.started).toLocaleString()} · ran for ${time(job.duration)}`;
  fill(byId("advice"), job.advice.map((text) => element("li", {}, text)));
}

function drawTiles() {
  const tile = (name, figure, detail) => element("div", {}, name, element("b", {}, figure),
    element("span", { className: "quiet" }, detail));
  const transport = (name, { bytes, operations }) => tile(name, size(bytes),
    `${share(bytes, job.shm.bytes + job.tcp.bytes)} of bytes, ${count(operations)} operations`);
  fill(byId("tiles"), [
    transport("Shared memory", job.shm),
    transport(job.isEncrypted ? "TCP, encrypted" : "TCP", job.tcp),
    tile("Unexpected messages, at peak", size(job.peakBytes),
      job.peakBytes ? `on rank ${job.peakRank}; longest queue ${count(job.peakMessages)}` : "none"),
    tile("Failovers", count(job.failovers),
      `${size(job.replayedBytes)} replayed, ${some(job.lostPeers, "peer")} lost`),
  ]);
}

// ---- The heat map ----

function setView(top, left, span) {
  const step = Math.ceil(span / CELLS_MAX), side = Math.ceil(span / step);
  const cells = { bytes: new Float64Array(side * side), operations: new Float64Array(side * side) };
  for (let at = 0; at < job.pairs.length; at += PAIR.length) {
    const row = Math.floor((job.pairs[at + PAIR.from] - top) / step);
    const column = Math.floor((job.pairs[at + PAIR.to] - left) / step);
    if (row < 0 || row >= side || column < 0 || column >= side) continue;
    cells.bytes[row * side + column] += job.pairs[at + PAIR.bytes];
    cells.operations[row * side + column] += job.pairs[at + PAIR.operations];
  }
  view = { top, left, span, step, side, cells };
  byId("zoom-out").hidden = span === job.ranks;
  byId("heat").classList.toggle("zoomable", isZoomable());
  drawAxis("senders", "top", top);
  drawAxis("receivers", "left", left);
  drawHeat();
  explainMap();
}

const isZoomable = () => view.span > 32;

function drawAxis(id, edge, first) {
  const every = 2 ** Math.max(0, Math.ceil(Math.log2(view.side / 8))), ticks = [];
  for (let cell = 0; cell < view.side; cell += every)
    ticks.push(tick(String(first + cell * view.step), edge, (cell + 0.5) / view.side));
  fill(byId(id), ticks);
}

function heatColours() {
  const style = getComputedStyle(document.documentElement);
  const stops = ["--cold", "--warm", "--hot"].map((name) =>
    style.getPropertyValue(name).match(/\w\w/g).map((digits) => parseInt(digits, 16)));
  return (heat) => {
    const stop = heat < 0.5 ? 0 : 1, beyond = 2 * heat - stop;
    return `rgb(${stops[stop].map((from, i) => from + (stops[stop + 1][i] - from) * beyond)})`;
  };
}

// The scale is logarithmic and spans at least a factor of ten, so that even traffic looks even.
function drawHeat() {
  const measure = byId("measure").value, format = measure === "bytes" ? size : count;
  const values = view.cells[measure], colourOf = heatColours(), canvas = byId("heat");
  const most = Math.max(...values), least = Math.min(most / 10, ...values.filter(Boolean));
  const pitch = Math.ceil(1024 / view.side), gap = view.side <= 32 ? 3 : 0;
  canvas.width = canvas.height = pitch * view.side;
  const pen = canvas.getContext("2d");
  Object.assign(pen, { font: "26px system-ui", textAlign: "center", textBaseline: "middle" });
  values.forEach((value, cell) => {
    if (!value) return;
    const x = (cell % view.side) * pitch, y = Math.floor(cell / view.side) * pitch;
    const heat = Math.log(value / least) / Math.log(most / least);
    pen.fillStyle = colourOf(heat);
    pen.fillRect(x, y, pitch - gap, pitch - gap);
    pen.fillStyle = colourOf(heat < 0.55 ? 1 : 0);
    if (view.side <= 8) pen.fillText(format(value), x + pitch / 2, y + pitch / 2);
  });
  canvas.style.imageRendering = gap ? "auto" : "";
  byId("least").textContent = format(least);
  byId("most").textContent = `${format(most)} (log scale)`;
}

function explainMap() {
  byId("cell").textContent = "Rows are senders, and columns receivers. " +
    (view.step > 1 ? `A cell adds up ${view.step} × ${view.step} ranks. ` : "") +
    (isZoomable() ? "Click to zoom in." : "");
}

function cellUnder(pointer) {
  const box = byId("heat").getBoundingClientRect();
  const index = (fraction) => Math.max(0, Math.min(view.side - 1, Math.floor(fraction * view.side)));
  return {
    row: index((pointer.clientY - box.top) / box.height),
    column: index((pointer.clientX - box.left) / box.width),
  };
}

function nameRanks(first, number = 1) {
  const last = Math.min(first + number, job.ranks) - 1;
  return last > first ? `ranks ${first}–${last}` : `rank ${first} (${hostOf.get(first) ?? "no file"})`;
}

function describeCell(pointer) {
  const { row, column } = cellUnder(pointer), { top, left, step, side, cells } = view;
  byId("cell").textContent =
    `From ${nameRanks(top + row * step, step)} to ${nameRanks(left + column * step, step)}: ` +
    `${size(cells.bytes[row * side + column])}, ` +
    some(cells.operations[row * side + column], "operation");
}

function zoomIn(pointer) {
  if (!isZoomable()) return;
  const { row, column } = cellUnder(pointer), span = Math.max(32, Math.ceil(view.span / 8));
  const around = (rank) => Math.max(0, Math.min(job.ranks - span, rank - Math.floor(span / 2)));
  setView(around(view.top + row * view.step), around(view.left + column * view.step), span);
}

// ---- Waiting ----

function drawWaiters() {
  fillTable("waiters", ["Rank", "", "Waited", "Mostly for", "Was awaited"], job.waiters.map((each) => [
    nameRanks(each.rank),
    element("div", { className: "share", style: { width: percent(each.share) } }),
    share(each.share, 1), each.mostlyFor < 0 ? "" : `rank ${each.mostlyFor}`, time(each.awaited),
  ]), "These files do not say.");
  byId("cut-short").hidden = job.lastSeen.length === 0;
  fillTable("last-seen", ["Ranks", "Doing"], job.lastSeen, "");
}

// ---- Rails, collectives, sizes and pairs ----

function drawRails() {
  const all = sum(job.rails.map((rail) => rail.sent));
  fillTable("rails", ["Interface", "", "Share", "Sent", "Received"], job.rails.map((rail) => [
    element("span", { title: rail.speed ? `${rail.speed} Mbit/s` : "" }, rail.name),
    element("div", { className: "share", style: { width: share(rail.sent, all) } }),
    share(rail.sent, all), size(rail.sent), size(rail.received),
  ]), "Nothing went over the network.");
}

function drawCollectives() {
  fillTable("collectives", ["Kind", "Calls", "Bytes", "Time"], job.collectives.map((each) =>
    [each.kind, count(each.calls), size(each.bytes), time(each.time)]), "None ran on weft's own layer.");
}

function drawSizes() {
  const classes = job.sizes.map((traffic, power) => ({ ...traffic, limit: size(2 ** power) }))
    .slice(0, Math.max(10, job.sizes.findLastIndex((traffic) => traffic.operations)) + 1);
  const most = Math.max(1, ...classes.map((each) => each.operations));
  const every = Math.ceil(classes.length / 7);
  fill(byId("sizes"), [
    element("div", { className: "histogram" }, ...classes.map((each) => element("div", {
      title: `Up to ${each.limit}: ${some(each.operations, "operation")}, ${size(each.bytes)}`,
      style: { height: each.operations ? `max(2px, ${percent(each.operations / most)})` : 0 },
    }))),
    element("div", { className: "axis" }, ...classes.flatMap((each, i) =>
      i % every ? [] : tick(each.limit, "left", (i + 0.5) / classes.length))),
    element("p", { className: "quiet" }, `Operations up to each size; the tallest bar is ${count(most)}.`),
  ]);
}

function drawPairs() {
  const rows = [];
  for (let at = 0; at < job.pairs.length && rows.length < BUSIEST_PAIRS; at += PAIR.length) {
    const [from, to, operations, bytes] = job.pairs.slice(at, at + PAIR.length);
    rows.push([nameRanks(from), nameRanks(to), count(operations), size(bytes)]);
  }
  fillTable("pairs", ["From", "To", "Operations", "Bytes"], rows, "No rank sent to another.");
}

// ---- Path events ----

const KINDS = new Map([["up", "came up"], ["failover", "failed over"], ["lost", "peer lost"]]);

const describeEvent = (event) => [
  event.rail && `${event.rail} to ${event.peerHost} ${KINDS.get(event.kind) ?? event.kind}`,
  event.why,
].filter(Boolean).join(": ");

// Of the events of one kind that would cover each other, the first is drawn.
function drawTimeline() {
  const lanes = new Map(), drawn = new Set(), duration = Math.max(job.duration, 1);
  for (const event of job.events) {
    const name = event.rail || "peers", at = Math.max(0, Math.min(1, event.time / duration));
    const spot = JSON.stringify([name, event.kind, Math.round(at * 300)]);
    if (drawn.has(spot)) continue;
    drawn.add(spot);
    if (!lanes.has(name)) lanes.set(name, element("div", { className: "lane" }));
    lanes.get(name).append(element("i", {
      className: KINDS.has(event.kind) ? event.kind : "failover",
      title: `${time(event.time)}, ${nameRanks(event.rank)}: ${describeEvent(event)}`,
      style: { left: percent(at) },
    }));
  }
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => tick(time(at * duration), "left", at));
  const key = [...KINDS].map(([className, text]) =>
    element("span", { className }, element("i", {}), text));
  fill(byId("timeline"), lanes.size === 0 ? [] : [
    ...[...lanes.keys()].sort().flatMap((name) => [element("div", {}, name), lanes.get(name)]),
    element("div", {}), element("div", { className: "axis" }, ...ticks),
    element("div", { className: "key" }, ...key),
  ]);
}

function drawFaults() {
  const faults = job.events.filter((event) => event.kind !== "up");
  const rows = faults.slice(0, FAULTS_LISTED).map((event) =>
    [`${(event.time / 1000).toFixed(3)} s`, nameRanks(event.rank), describeEvent(event)]);
  const unlisted = job.eventsDropped + faults.length - rows.length;
  fillTable("faults", ["After", "Seen by", "What happened"], rows, "No path failed.");
  byId("dropped").textContent = unlisted ? `Not listed: ${some(unlisted, "more event")}.` : "";
}

function showJob(index) {
  job = report.jobs[index];
  hostOf = new Map(job.hosts);
  setView(0, 0, job.ranks);
  for (const draw of [drawHeader, drawTiles, drawWaiters, drawRails, drawSizes, drawCollectives,
    drawPairs, drawTimeline, drawFaults])
    draw();
}

fill(byId("problems"), report.problems.map((text) => element("li", {}, text)));
fill(byId("job"), report.jobs.map((each, value) => element("option", { value },
  `${each.program}, ${some(each.ranks, "rank")}, ${new Date(each.started).toLocaleString()}`)));
byId("job").hidden = report.jobs.length === 1;
byId("job").value = report.jobs.length - 1;
byId("job").onchange = () => showJob(byId("job").value);
byId("measure").onchange = drawHeat;
byId("zoom-out").onclick = () => setView(0, 0, job.ranks);
Object.assign(byId("heat"),
  { onpointermove: describeCell, onpointerleave: explainMap, onclick: zoomIn });
matchMedia("(prefers-color-scheme: dark)").onchange = drawHeat;
showJob(byId("job").value);
