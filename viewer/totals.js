// Sums by function, by caller and callee, by search and by line. Each counts a sample once, however
// often recursion puts the same thing on its stack: nodes inside one already counted are skipped.

/**
 * @typedef {object} Analysis
 * @property {Profile} profile
 * @property {Weights} weights
 * @property {Uint32Array} owner see fold()
 * @property {FunctionTotals} totals
 *
 * @typedef {Record<"self" | "total" | "selfBefore" | "totalBefore", Float64Array>} FunctionTotals
 * @typedef {{func: number, time: number, before: number}} Neighbour
 * @typedef {{functions: Uint8Array, count: number, time: number, before: number}} Matches
 * @typedef {{vm: number, native: number, waiting: number, until: number}} LineTime
 */

/** @param {Profile} profile @param {Weights} weights @param {Uint32Array} owner @returns {Analysis} */
function analyse(profile, weights, owner) {
  const { nodes, split } = profile;
  const column = () => new Float64Array(profile.functions.length);
  const totals = { self: column(), total: column(), selfBefore: column(), totalBefore: column() };
  const until = new Uint32Array(profile.functions.length);
  for (let n = 1; n < nodes.count; n++) {
    if (!weights.total[n]) continue;
    const func = nodes.func[n];
    const waiting = nodes.kind[n] === Kind.waiting;
    if (owner[n] === n && !waiting && n >= until[func]) {
      until[func] = nodes.end[n];
      totals.total[func] += weights.total[n];
      if (n < split) totals.totalBefore[func] += weights.total[n];
    }
    if (!weights.self[n]) continue;
    // A wait is the own time of the function that waited.
    const innermost = nodes.func[owner[waiting ? nodes.parent[n] : n]];
    totals.self[innermost] += weights.self[n];
    if (n < split) totals.selfBefore[innermost] += weights.self[n];
  }
  return { profile, weights, owner, totals };
}

/** @param {Analysis} analysis @param {number} func */
function neighboursOf({ profile, weights, owner }, func) {
  const { nodes, split } = profile;
  /** @typedef {Map<number, Neighbour & {until: number}>} Side */
  const [callers, callees] = /** @type {Side[]} */ ([new Map(), new Map()]);
  /** @param {Side} side @param {number} other @param {number} n */
  const add = (side, other, n) => {
    let entry = side.get(other);
    if (!entry) side.set(other, (entry = { func: other, time: 0, before: 0, until: 0 }));
    if (n < entry.until) return;
    entry.until = nodes.end[n];
    entry.time += weights.total[n];
    if (n < split) entry.before += weights.total[n];
  };
  for (let n = nodes.func.indexOf(func); n > 0; n = nodes.func.indexOf(func, n)) {
    for (const end = nodes.end[n]; n < end; n++) {
      if (!weights.total[n] || owner[n] !== n) continue;
      const caller = nodes.func[owner[nodes.parent[n]]];
      if (caller && nodes.func[n] === func) add(callers, caller, n);
      if (caller === func) add(callees, nodes.func[n], n);
    }
  }
  /** @param {Side} side @returns {Neighbour[]} */
  const ranked = (side) => [...side.values()].sort((a, b) => b.time - a.time);
  return { callers: ranked(callers), callees: ranked(callees) };
}

/** Plain text, or a regular expression between slashes; case never matters. @param {string} search */
function patternOf(search) {
  try {
    if (/^\/.+\/$/.test(search)) return new RegExp(search.slice(1, -1), "i");
  } catch {
    // Half typed, or not meant as an expression: look for it as text.
  }
  return new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}

/** @param {Analysis} analysis @param {string} search @returns {Matches | undefined} */
function matchesOf({ profile, weights, owner, totals }, search) {
  if (!search) return undefined;
  const { nodes, split } = profile;
  const pattern = patternOf(search);
  const files = profile.files.map((file) => file.path !== "" && pattern.test(file.path));
  const functions = new Uint8Array(profile.functions.length);
  const matches = { functions, count: 0, time: 0, before: 0 };
  profile.functions.forEach((func, f) => {
    if (!f || !(files[func.file] || pattern.test(func.name))) return;
    functions[f] = 1;
    if (totals.total[f]) matches.count++;
  });
  for (let n = 1; n < nodes.count; n++) {
    if (!functions[nodes.func[n]] || owner[n] !== n) continue;
    matches.time += weights.total[n];
    if (n < split) matches.before += weights.total[n];
    n = nodes.end[n] - 1;
  }
  return matches;
}

/**
 * The time of each line of a file, with all that it calls, split by what the innermost frame did.
 * @param {Profile} profile @param {Weights} weights @param {number} file
 */
function lineTimes({ nodes, functions }, weights, file) {
  /** @type {Map<number, LineTime>} */
  const lines = new Map();
  const native = new Float64Array(nodes.count);
  const waiting = new Float64Array(nodes.count);
  for (let n = nodes.count - 1; n > 0; n--) {
    const kind = nodes.kind[n];
    if (kind === Kind.waiting) waiting[n] += weights.self[n];
    if (kind === Kind.native || kind === Kind.marker) native[n] += weights.self[n];
    native[nodes.parent[n]] += native[n];
    waiting[nodes.parent[n]] += waiting[n];
  }
  for (let n = 1; n < nodes.count; n++) {
    if (!weights.total[n] || !nodes.line[n] || functions[nodes.func[n]].file !== file) continue;
    let line = lines.get(nodes.line[n]);
    if (!line) lines.set(nodes.line[n], (line = { vm: 0, native: 0, waiting: 0, until: 0 }));
    if (n < line.until) continue;
    line.until = nodes.end[n];
    line.vm += weights.total[n] - native[n] - waiting[n];
    line.native += native[n];
    line.waiting += waiting[n];
  }
  return lines;
}

/** The time under each file's known lines, by index. @param {Profile} profile @param {Weights} weights */
function fileTimes({ nodes, functions, files }, weights) {
  const times = new Float64Array(files.length);
  const until = new Uint32Array(files.length);
  for (let n = 1; n < nodes.count; n++) {
    const { file } = functions[nodes.func[n]];
    if (!file || !nodes.line[n] || n < until[file]) continue;
    until[file] = nodes.end[n];
    times[file] += weights.total[n];
  }
  return times;
}
