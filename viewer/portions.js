// The samples behind one figure, and what only they can tell: its margin, and who caused its waits.

/**
 * @typedef {{weights: Weights, inside: Uint8Array}} Portion the samples of the nodes marked 1
 * @typedef {{node: number, threads: Set<number>, time: number}} Holder
 */

/** 1 for the nodes that pass a test, and all below them.
 * @param {Nodes} nodes @param {(n: number) => boolean} test */
function nodesUnder({ count, parent }, test) {
  const inside = new Uint8Array(count);
  for (let n = 1; n < count; n++) inside[n] = inside[parent[n]] || +test(n);
  return inside;
}

/** @param {Analysis} analysis @param {number} func @param {"self" | "total"} which @returns {Portion} */
function portionOfFunction(analysis, func, which) {
  const { profile, weights, owner } = analysis;
  const { nodes } = profile;
  if (which === "total" && func !== profile.foldedFunc)
    return { weights, inside: nodesUnder(nodes, (n) => nodes.func[n] === func) };
  const inside = new Uint8Array(nodes.count);
  for (let n = 1; n < nodes.count; n++) {
    const charged = chargedNode(nodes, n);
    inside[n] = +(nodes.func[charged] === func || shownFunction(profile, owner, charged) === func);
  }
  return { weights, inside };
}

/** The frame that says most about a stack: the user's innermost, or else a VM's, or else its last.
 * @param {Profile} profile @param {number} leaf */
function tellingNode({ nodes, functions }, leaf) {
  let inLibrary = 0;
  for (let n = leaf; n; n = nodes.parent[n]) {
    const { kind } = functions[nodes.func[n]];
    if (kind === Kind.own) return n;
    if (kind === Kind.library) inLibrary ||= n;
  }
  return inLibrary || chargedNode(nodes, leaf);
}

/** Where other threads were while they held what a portion waited for, longest first.
 * @param {Profile} profile @param {Portion} portion @param {number} state */
function holdersOf(profile, { weights, inside }, state) {
  const { samples, nodes } = profile;
  /** @type {Map<string, Holder>} */
  const byLine = new Map();
  /** @type {Map<number, Holder>} */
  const byStack = new Map();
  for (let s = 0; s < samples.node.length; s++) {
    const stack = samples.holderNode[s];
    const n = samples.node[s];
    if (!stack || !weights.samples[s] || !inside[n] || nodes.state[n] !== state) continue;
    let holder = byStack.get(stack);
    if (!holder) {
      const node = tellingNode(profile, stack);
      const line = `${nodes.func[node]}:${nodes.line[node]}`;
      holder = byLine.get(line) ?? { node, threads: new Set(), time: 0 };
      byLine.set(line, holder);
      byStack.set(stack, holder);
    }
    holder.threads.add(samples.holderThread[s]);
    holder.time += weights.samples[s];
  }
  return [...byLine.values()].sort((a, b) => b.time - a.time);
}

/** One thread's name, or how many there are. @param {Profile} profile @param {Set<number>} threads */
function threadsName(profile, threads) {
  const [first] = threads;
  if (threads.size > 1) return formatCount(threads.size, "thread");
  return first ? threadName(profile, first) : "another thread";
}

/** "archiver held the GIL in archive (orders.py:33)"
 * @param {Profile} profile @param {Omit<Holder, "time">} holder @param {string} thing */
function describeHolder(profile, { node, threads }, thing) {
  return `${threadsName(profile, threads)} held ${thing} in ${frameName(profile, node)}`;
}

/** The lines of a tooltip. @param {Analysis} analysis @param {Portion} portion */
function describePortion(analysis, portion) {
  const { profile } = analysis;
  const { weights, inside } = portion;
  let time = 0;
  let before = 0;
  for (let n = 0; n < inside.length; n++) {
    if (inside[n]) time += weights.self[n];
    if (n < profile.split) before = time;
  }
  const figure = describeTime(analysis, time, before, marginOf(profile, portion));
  return [
    element("p", { className: "figure" }, figure),
    ...describeHolders(profile, portion, time),
  ];
}

/** A line for each kind of lock that took much of a portion's time.
 * @param {Profile} profile @param {Portion} portion @param {number} time */
function describeHolders(profile, portion, time) {
  const lines = [];
  for (const [state, thing] of portion.weights.clock === "wall" ? HELD_THINGS : []) {
    const [longest] = holdersOf(profile, portion, state);
    // Nearly every wide frame has a little waiting below it, which is not worth a line.
    if (!longest || longest.time < time / 20) continue;
    const text = `For ${formatTime(longest.time)} of that, ${describeHolder(profile, longest, thing)}.`;
    lines.push(element("p", {}, text));
  }
  return lines;
}

/** @param {HTMLElement} target @param {Analysis} analysis @param {number} func @param {"self" | "total"} which */
function withFunctionTooltip(target, analysis, func, which) {
  return withTooltip(target, () =>
    describePortion(analysis, portionOfFunction(analysis, func, which)),
  );
}
