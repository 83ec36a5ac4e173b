// Turns the reader's filters into a time for each node, and folds frames away.

/**
 * @typedef {object} Weights In microseconds.
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {number} before the part of the whole that is from before, in a comparison
 */

/** @param {string} clock @returns {number} a bit for each thread state that it counts */
function statesOf(clock) {
  const awaiting = 1 << ThreadState.awaiting;
  if (clock === "cpu") return 1 << ThreadState.running;
  return clock === "wall" ? ~awaiting : awaiting;
}

/** @param {Profile} profile @param {string} label @returns {Uint8Array} 1 for the sets with it */
function labelSetsWith(profile, label) {
  return Uint8Array.from(profile.labelSets, (set) => +(!label || set.includes(label)));
}

/**
 * @param {Profile} profile @param {string} clock @param {number} process @param {number} thread
 * @param {string} label @param {number} from @param {number} to
 * @returns {Weights}
 */
function weigh(profile, clock, process, thread, label, from, to) {
  const { nodes, samples, split, diff } = profile;
  const states = statesOf(clock);
  const threads = Uint8Array.from(
    profile.threads,
    (each, t) => +((!thread || t === thread) && (!process || each.process === process)),
  );
  const labelSets = labelSetsWith(profile, label);
  const tick = profile.tick * 1e6;
  const self = new Float64Array(nodes.count);
  for (let s = 0; s < samples.node.length; s++) {
    if (!threads[samples.thread[s]] || !labelSets[samples.labels[s]]) continue;
    let weight = samples.weight[s];
    if (to) {
      // A long wait counts only as far as it lies inside the selected time.
      const end = samples.end[s] * tick;
      weight = Math.min(end, to * tick) - Math.max(end - weight, from * tick);
    }
    if (weight > 0) self[samples.node[s]] += weight;
  }

  const total = new Float64Array(nodes.count);
  let before = 0;
  for (let n = nodes.count - 1; n >= 0; n--) {
    if (!((states >> nodes.state[n]) & 1)) self[n] = 0;
    if (diff) self[n] /= n < split ? diff.beforeRuns : diff.afterRuns;
    if (n < split) before += self[n];
    total[n] += self[n];
    if (n) total[nodes.parent[n]] += total[n];
  }
  return { self, total, before };
}

/**
 * The node that shows each node's time: itself, or the nearest caller that is not folded away.
 * A stack made only of folded frames keeps its outermost one, so that no time loses its name.
 * @param {Profile} profile @param {boolean} libraries @param {boolean} native
 */
function fold({ nodes, functions }, libraries, native) {
  const { count, parent, func, kind } = nodes;
  const folded = Uint8Array.from(
    functions,
    (each) => +((libraries && each.kind === Kind.library) || (native && each.kind === Kind.native)),
  );
  const leadsToShown = new Uint8Array(count);
  for (let n = count - 1; n > 0; n--)
    if (leadsToShown[n] || (!folded[func[n]] && kind[n] < Kind.marker)) leadsToShown[parent[n]] = 1;
  const owner = new Uint32Array(count);
  for (let n = 1; n < count; n++) {
    const above = owner[parent[n]];
    owner[n] = folded[func[n]] && (above || leadsToShown[n]) ? above : n;
  }
  return owner;
}
