// The run, and what all sections use. Text of the run's only ever becomes text nodes.
const run = JSON.parse(document.getElementById("run").textContent);
const { summary, drawing } = run;

// element("p.faint", "text", child, …). Children that are null or false are left out.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children.flat()) if (child != null && child !== false) made.append(child);
  return made;
}

function fill(section, ...children) {
  document.getElementById(section).append(...children.flat().filter(Boolean));
}

function button(text, action) {
  return Object.assign(element("button", text), { onclick: action });
}

function sum(items, value) {
  return items.reduce((total, item) => total + value(item), 0);
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return groups;
}

function formatScaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step && unit < units.length - 1; unit++) value /= step;
  return `${value >= 1000 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`.trim();
}

const formatTime = (nanoseconds) => formatScaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
const formatBytes = (bytes) => formatScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const formatLarge = (count) => formatScaled(count, 1000, ["", "k", "M", "G", "T"]);
const formatCount = (count) => count.toLocaleString("en-US");
const formatShare = (share) => `${(100 * share).toFixed(1)}%`;
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const listRanks = (ranks) => `rank${ranks.length === 1 ? "" : "s"} ${ranks.join(", ")}`;

function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null);
  return element("dl.facts", known.map(([name, value]) => element("div", element("dt", name), element("dd", value))));
}

// Colours go by the names of page.css's variables.
function painted(selector, colour) {
  const made = element(selector);
  made.style.background = `var(--${colour})`;
  return made;
}

// Each part is [share, colour].
function bar(selector, parts) {
  return element(selector, parts.map(([share, colour]) => {
    const part = painted("span", colour);
    part.style.width = `${100 * share}%`;
    return part;
  }));
}

// Each entry is [colour, text].
function legend(entries) {
  return element("div.row.legend", entries.map(([colour, text]) => element("span", painted("span.swatch", colour), text)));
}

// `describe` gets the mouse's event, and returns text or null.
function addTip(target, describe) {
  const tip = document.getElementById("tip");
  target.addEventListener("mouseleave", () => (tip.hidden = true));
  target.addEventListener("mousemove", (event) => {
    tip.textContent = describe(event);
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    const beside = (at, size, room) => `${Math.max(0, at + 14 + size > room ? at - 10 - size : at + 14)}px`;
    tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
    tip.style.left = beside(event.clientX, tip.offsetWidth, document.documentElement.clientWidth);
  });
  return target;
}

// Clears a canvas and sizes it for the screen. `colour` looks up a variable of page.css.
function beginDrawing(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const style = getComputedStyle(canvas), colours = {};
  return { pen, width, height, colour: (name) => (colours[name] ??= style.getPropertyValue(`--${name}`)) };
}

function keepDrawn(canvas, draw) {
  draw();
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

// Round times within a span, as [time, text], at least 80 pixels apart.
function ticksOf(start, end, pixels) {
  const least = Math.max(((end - start) * 80) / Math.max(pixels, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
  const [unit, name] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]].find(([size]) => size <= Math.max(end, 1));
  const digits = Math.max(0, Math.ceil(Math.log10(unit / step) - 1e-9));
  const ticks = [];
  for (let time = Math.ceil(start / step) * step; time <= end; time += step)
    ticks.push([time, `${(time / unit).toFixed(digits)} ${name}`]);
  return ticks;
}
