// Turns the reader's filters into a time for each sample and each node.

/**
 * @typedef {Pick<State, "process" | "thread" | "label">} Origin
 * @typedef {Origin & Pick<State, "clock" | "from" | "to" | "hideIdle">} Filters
 *
 * @typedef {object} Weights In microseconds, or for a view of the heap in bytes.
 * @property {string} clock
 * @property {Float64Array} samples what the filters leave of each
 * @property {Float64Array} self by node
 * @property {Float64Array} total
 * @property {number} before the part of the whole that is from before, in a comparison
 * @property {{moment: number, variance: Float64Array, kept: Float64Array}} [heap] For a view of
 *     one profile's heap: when its bytes were held, their variance by node, and what the filters
 *     leave of each holder.
 */

const FILTER_KEYS = ["process", "thread", "label", "clock", "from", "to", "hideIdle"];

/** @param {string} clock @returns {number} a bit for each thread state that it counts */
function statesOf(clock) {
  const awaiting = 1 << ThreadState.awaiting;
  return { wall: ~awaiting, awaiting }[clock] ?? 1 << ThreadState.running;
}

/**
 * @param {Profile} profile @param {Partial<Origin>} origin
 * @returns {(thread: number, labelSet: number) => boolean} whether a sample passes these filters
 */
function filterFor(profile, { process, thread, label }) {
  const threads = Uint8Array.from(
    profile.threads,
    (each, t) => +((!thread || t === thread) && (!process || each.process === process)),
  );
  const labelSets = Uint8Array.from(profile.labelSets, (set) => +(!label || set.includes(label)));
  return (t, set) => (threads[t] & labelSets[set]) > 0;
}

/**
 * The part of a sample's weight that lies in a stretch of time, as clip() in filter.c has it.
 * @param {Samples} samples @param {number} s @param {number} from @param {number} to
 */
function weightWithin({ start, end, weight }, s, from, to) {
  if (end[s] < from || start[s] > to) return 0;
  // A first sample can reach back before the start of the run, and that is to cut nothing.
  const left = from ? Math.max(start[s], from) : start[s];
  const right = Math.min(end[s], to);
  if (left === start[s] && right === end[s]) return end[s] > from || !from ? weight[s] : 0;
  return right > left ? (weight[s] * (right - left)) / (end[s] - start[s]) : 0;
}

/** @param {Profile} profile @param {Filters} filters @returns {Weights} */
function weigh(profile, filters) {
  const { clock, from, to, hideIdle } = filters;
  if (isHeapView(clock) && !profile.diff) return weighHeap(profile, filters);
  const { nodes, samples } = profile;
  const states = statesOf(clock);
  const passes = filterFor(profile, filters);
  const isCut = to > 0 && profile.duration > 0;
  const hidden = hideIdle && clock === "wall" ? SampleFlag.idle : 0;
  const kept = new Float64Array(samples.node.length);
  const self = new Float64Array(nodes.count);
  const { node, state, thread, labels, weight, flags } = samples;
  for (let s = 0; s < kept.length; s++)
    if ((states >> state[s]) & 1 && passes(thread[s], labels[s]) && !(hidden && flags[s] & hidden))
      self[node[s]] += kept[s] = isCut ? weightWithin(samples, s, from, to) : weight[s];
  return { clock, samples: kept, ...addUpTree(profile, self) };
}

/** @param {Profile} profile @param {Float64Array} self by node; in a comparison, of all runs */
function addUpTree({ nodes, split, diff }, self) {
  const total = new Float64Array(nodes.count);
  let before = 0;
  for (let n = nodes.count - 1; n >= 0; n--) {
    if (diff) self[n] /= n < split ? diff.beforeRuns : diff.afterRuns;
    if (n < split) before += self[n];
    total[n] += self[n];
    if (n) total[nodes.parent[n]] += total[n];
  }
  return { self, total, before };
}
