// How times, shares, names and places read.

/** @type {Record<string, string>} */
const CLOCK_NAMES = {
  cpu: "CPU",
  wall: "Wall",
  awaiting: "Awaiting",
  peak: "Peak heap",
  live: "Live heap",
  allocated: "Allocated",
};
/** In the order of `Kind`; the first of each pair is its colour in theme.css. @type {[string, string][]} */
const KIND_NAMES = [
  ["own", "Your code"],
  ["library", "Libraries"],
  ["native", "Native"],
  ["jit", "JIT"],
  ["marker", "Runtime"],
  ["waiting", "Waiting"],
];

/** The browser's own way would first load its locales, which delays the first drawing.
 * @param {number} value */
function formatInteger(value) {
  return `${value}`.replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} microseconds */
function formatTime(microseconds) {
  if (microseconds < 0.5) return "0";
  if (microseconds < 999.5) return `${Math.round(microseconds)} µs`;
  if (microseconds < 999.5e3) return `${(microseconds / 1e3).toPrecision(3)} ms`;
  if (microseconds < 999.5e6) return `${(microseconds / 1e6).toPrecision(3)} s`;
  return `${formatInteger(Math.round(microseconds / 1e6))} s`;
}

/** @param {number} part @param {number} whole */
function formatShare(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {Weights} weights @param {number} change */
function formatChange(weights, change) {
  const sign = Math.abs(change) < 0.5 ? "" : change > 0 ? "+" : "−";
  return sign + formatAmount(weights, Math.abs(change));
}

/** @param {number} bytes */
function formatBytes(bytes) {
  if (bytes < 999.5) return bytes < 0.5 ? "0" : `${Math.round(bytes)} B`;
  const units = ["KiB", "MiB", "GiB", "TiB"];
  let amount = bytes / 1024;
  for (; amount >= 999.5 && units.length > 1; amount /= 1024) units.shift();
  return `${amount < 999.5 ? amount.toPrecision(3) : Math.round(amount)} ${units[0]}`;
}

/** Time or bytes, whichever the weights are. @param {Weights} weights @param {number} amount */
function formatAmount({ clock }, amount) {
  return isHeapView(clock) ? formatBytes(amount) : formatTime(amount);
}

/** @param {number} count @param {string} noun */
function formatCount(count, noun) {
  return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A time in a comparison is the sum of both sides, kept with the part that is from before.
 * @param {number} time @param {number} before
 */
function changeOf(time, before) {
  return time - 2 * before;
}

/**
 * "12.0 ms (3.1%)" or "12.0 ms ± 1.20 ms (3.1%)", or in a comparison "10.0 ms → 12.0 ms (+2.00 ms)".
 * @param {Analysis} analysis @param {number} time @param {number} before @param {number} [margin]
 */
function describeTime({ profile, weights }, time, before, margin) {
  const spread = margin ? ` ± ${formatAmount(weights, margin)}` : "";
  if (!profile.diff)
    return `${formatAmount(weights, time)}${spread} (${formatShare(time, weights.total[0])})`;
  const change = formatChange(weights, changeOf(time, before));
  return `${formatAmount(weights, before)} → ${formatAmount(weights, time - before)} (${change})`;
}

/** @param {Profile} profile @param {Func} func */
function placeOf(profile, func) {
  const { path } = profile.files[func.file];
  return path && func.line ? `${path}:${func.line}` : path;
}

/** Names such as <module> and <lambda> say nothing without their file.
 * @param {Profile} profile @param {number} f */
function functionName({ functions, files }, f) {
  const { name, file } = functions[f];
  return name.startsWith("<") && file ? `${name} ${files[file].shortPath}` : name;
}

/** "work (app.py:12)" @param {Profile} profile @param {number} n a node */
function frameName({ nodes, functions, files }, n) {
  const { name, file } = functions[nodes.func[n]];
  const line = nodes.line[n] ? `:${nodes.line[n]}` : "";
  return file ? `${name} (${files[file].shortPath}${line})` : name;
}

/** @param {number} microseconds @param {number} precision likewise */
function formatMoment(microseconds, precision) {
  const places = Math.ceil(6 - Math.log10(precision) - 1e-9);
  return `${(microseconds / 1e6).toFixed(Math.max(0, Math.min(6, places)))} s`;
}

/** @param {{from: number, to: number}} range */
function formatRange({ from, to }) {
  const precision = Math.max(1, to - from) / 1000;
  return `${formatMoment(from, precision)} to ${formatMoment(to, precision)}`;
}

/** Compares texts so that "#2" comes before "#10". @param {string} a @param {string} b */
function inNaturalOrder(a, b) {
  const [first, second] = [a, b].map((text) =>
    text.replace(/\d+/g, (digits) => digits.padStart(20, "0")),
  );
  return +(first > second) - +(first < second);
}

/** @param {string} path */
function baseName(path) {
  return path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
}

/** @param {Profile} profile @param {number} thread */
function threadName(profile, thread) {
  const { name, tid } = profile.threads[thread];
  return name || `Thread ${tid}`;
}

/** With the ID, since threads often share a name. @param {Profile} profile @param {number} thread */
function threadTitle(profile, thread) {
  const { name, tid } = profile.threads[thread];
  return threadName(profile, thread) + (name ? ` (${tid})` : "");
}

/** @param {Profile} profile @param {number} process */
function processName(profile, process) {
  const { command, pid } = profile.processes[process];
  return (command || "Process") + (pid ? ` (${pid})` : "");
}
