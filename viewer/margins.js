// How far chance may have moved a figure. src/profile/variance.c explains the method. The page works
// it out again, because its figures are for whatever the reader has selected.

const TIMING_ERROR = 300;
const STANDARD_ERRORS = 1.96;

/** Half the 95% interval of a portion's figure; 0 if it is not known.
 * @param {Profile} profile @param {Portion} portion */
function marginOf({ samples, threads, duration }, { weights, inside }) {
  if (weights.heap) {
    const variance = weights.heap.variance.reduce((sum, part, n) => sum + inside[n] * part, 0);
    return STANDARD_ERRORS * Math.sqrt(Math.max(0, variance));
  }
  if (!duration || weights.clock === "awaiting") return 0;
  // Each thread has two series: its samples on a CPU, and its waits. While one is inside the
  // portion, `open` has the variance that its latest sample adds if the next is outside.
  const open = new Float64Array(2 * threads.length);
  const ends = new Float64Array(open.length);
  const latest = new Float64Array(threads.length);
  let variance = 0;
  const { node, state, thread, start, end, flags } = samples;
  const kept = weights.samples;
  for (let s = 0; s < kept.length; s++) {
    if (!kept[s]) continue;
    const isInside = inside[node[s]];
    const waits = state[s] !== ThreadState.running;
    const series = 2 * thread[s] + (waits ? 1 : 0);
    if (!isInside || (waits && start[s] > ends[series] + 10)) {
      variance += open[series];
      open[series] = 0;
    }
    const before = latest[thread[s]];
    if (!waits) latest[thread[s]] = kept[s];
    if (!isInside) continue;
    ends[series] = end[s];
    const weight = flags[s] & SampleFlag.timed ? Math.min(kept[s], TIMING_ERROR) : kept[s];
    const own = (weight * weight) / 2;
    if (!waits && before && weight * weight > 6 * before * before) variance += own;
    if (!open[series]) variance += own;
    open[series] = own;
  }
  return STANDARD_ERRORS * Math.sqrt(open.reduce((sum, last) => sum + last, variance));
}
