// Sums by line of source, and by file.

/**
 * @typedef {{vm: number, native: number, waiting: number, until: number}} LineTime
 * @typedef {{file: number, line: number, time: number}} LineCost
 * @typedef {ReturnType<typeof costliestLines>} RankedLines
 */

/** @param {SourceFile} file @returns {string[]} none when the page lacks the text */
function linesOfText(file) {
  return (file.lines ??= file.text?.replace(/(\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/) ?? []);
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

/** The time under each file's known lines, by index. Folded files have none. @param {Analysis} analysis */
function fileTimes({ profile: { nodes, functions, files }, weights, owner }) {
  const times = new Float64Array(files.length);
  const until = new Uint32Array(files.length);
  for (let n = 1; n < nodes.count; n++) {
    const { file } = functions[nodes.func[n]];
    if (!file || !nodes.line[n] || owner[n] !== n || n < until[file]) continue;
    until[file] = nodes.end[n];
    times[file] += weights.total[n];
  }
  return times;
}

/** @param {Func} func */
function isVmFunction({ kind }) {
  return kind === Kind.own || kind === Kind.library;
}

/** Adds up times by the line of a node, and ranks the lines. */
class LineTally {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    /** @type {Map<number, LineCost>} */
    this.costs = new Map();
  }

  /** @param {number} n @param {number} time */
  add(n, time) {
    const { nodes, functions, files } = this.profile;
    const { file } = functions[nodes.func[n]];
    const key = nodes.line[n] * files.length + file;
    const cost = this.costs.get(key);
    if (cost) cost.time += time;
    else if (file) this.costs.set(key, { file, line: nodes.line[n], time });
  }

  ranked() {
    return [...this.costs.values()].sort((a, b) => b.time - a.time);
  }
}

/**
 * Ranks lines. A line of the user's has the time in which it was the innermost of theirs, so that a
 * wrapper does not get what it only passes on. Any other line has the time in which it was the
 * innermost of a VM, or the innermost of all if there was no VM.
 * @param {Analysis} analysis @param {Matches} [matches] to count only the time in these, and in
 *     what they call
 */
function costliestLines({ profile, weights, owner }, matches) {
  const { nodes, functions } = profile;
  const [own, other] = [new LineTally(profile), new LineTally(profile)];
  const [ownLine, anyLine] = [new Uint32Array(nodes.count), new Uint32Array(nodes.count)];
  const matched = new Uint8Array(nodes.count).fill(+!matches, 0, 1);
  for (let n = 1; n < nodes.count; n++) {
    if (!weights.total[n]) continue;
    const above = nodes.parent[n];
    const func = functions[nodes.func[n]];
    const hasLine = nodes.line[n] > 0 && owner[n] === n;
    const counts = isVmFunction(func) || !isVmFunction(functions[nodes.func[anyLine[above]]]);
    ownLine[n] = hasLine && func.kind === Kind.own ? n : ownLine[above];
    anyLine[n] = hasLine && counts ? n : anyLine[above];
    matched[n] = matched[above] || (matches?.functions[nodes.func[n]] ?? 0);
    if (!weights.self[n] || !matched[n]) continue;
    if (ownLine[n]) own.add(ownLine[n], weights.self[n]);
    if (anyLine[n] !== ownLine[n]) other.add(anyLine[n], weights.self[n]);
  }
  return { own: own.ranked(), other: other.ranked(), searched: !!matches };
}

/** A function's lines, each with all that it calls but the function itself.
 * @param {Analysis} analysis @param {number} func */
function linesOfFunction({ profile, weights }, func) {
  const { nodes } = profile;
  const tally = new LineTally(profile);
  const innermost = new Uint32Array(nodes.count);
  for (let n = 1; n < nodes.count; n++) {
    innermost[n] = nodes.func[n] === func && nodes.line[n] ? n : innermost[nodes.parent[n]];
    if (innermost[n] && weights.self[n]) tally.add(innermost[n], weights.self[n]);
  }
  return tally.ranked();
}
