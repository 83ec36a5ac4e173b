// Sums by function, and by caller and callee. Each counts a sample once, however often recursion
// puts the same thing on its stack: nodes inside one already counted are skipped.

/**
 * @typedef {object} Analysis
 * @property {Profile} profile
 * @property {Weights} weights
 * @property {Uint32Array} owner see fold()
 * @property {FunctionTotals} totals a folded function has those that it would have if it were not
 * @property {Uint8Array} folded by function: 1 if it has time, but is folded away
 *
 * @typedef {Record<"self" | "total" | "selfBefore" | "totalBefore", Float64Array>} FunctionTotals
 * @typedef {{func: number, time: number, before: number}} Neighbour
 */

/** The node whose own time a node's samples are. A wait is that of the function that waited.
 * @param {Nodes} nodes @param {number} n */
function chargedNode(nodes, n) {
  return nodes.kind[n] === Kind.waiting ? nodes.caller[n] : n;
}

/** The function that is shown for a node. @param {Profile} profile @param {Uint32Array} owner @param {number} n */
function shownFunction(profile, owner, n) {
  return owner[n] ? profile.nodes.func[owner[n]] : profile.foldedFunc;
}

/** @param {Profile} profile @param {Weights} weights @param {Uint32Array} owner @returns {Analysis} */
function analyse(profile, weights, owner) {
  const { nodes, split, foldedFunc } = profile;
  const column = () => new Float64Array(profile.functions.length);
  const totals = { self: column(), total: column(), selfBefore: column(), totalBefore: column() };
  const until = new Uint32Array(profile.functions.length);
  const folded = new Uint8Array(profile.functions.length);
  /** @param {number} func @param {number} n */
  const addSelf = (func, n) => {
    totals.self[func] += weights.self[n];
    if (n < split) totals.selfBefore[func] += weights.self[n];
  };
  for (let n = 1; n < nodes.count; n++) {
    if (!weights.total[n]) continue;
    const func = nodes.func[n];
    if (nodes.kind[n] !== Kind.waiting && n >= until[func]) {
      until[func] = nodes.end[n];
      folded[func] = +(owner[n] !== n);
      totals.total[func] += weights.total[n];
      if (n < split) totals.totalBefore[func] += weights.total[n];
    }
    if (!weights.self[n]) continue;
    const charged = chargedNode(nodes, n);
    addSelf(shownFunction(profile, owner, charged), n);
    if (owner[charged] !== charged) addSelf(nodes.func[charged], n);
  }
  totals.total[foldedFunc] = totals.self[foldedFunc];
  totals.totalBefore[foldedFunc] = totals.selfBefore[foldedFunc];
  return { profile, weights, owner, totals, folded };
}

/** What lists are ranked by: time, or in a comparison the size of its change.
 * @param {Profile} profile @param {{time: number, before: number}} entry */
function importanceOf(profile, { time, before }) {
  return profile.diff ? Math.abs(changeOf(time, before)) : time;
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
      if (!weights.total[n]) continue;
      const isShown = owner[n] === n;
      const caller = nodes.func[owner[nodes.caller[n]]];
      if (caller && nodes.func[n] === func) add(callers, caller, n);
      if (caller === func && isShown) add(callees, nodes.func[n], n);
    }
  }
  /** @param {Side} side @returns {Neighbour[]} */
  const ranked = (side) =>
    [...side.values()].sort((a, b) => importanceOf(profile, b) - importanceOf(profile, a));
  return { callers: ranked(callers), callees: ranked(callees) };
}
