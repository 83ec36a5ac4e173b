// How far chance may have moved a figure. src/profile/variance.c explains the method. The page works
// it out again, because its figures are for whatever the reader has selected.

const USUAL_POLL = 7000;
const STANDARD_ERRORS = 1.96;

/** Half the 95% interval of a portion's figure; 0 if it is not known.
 * @param {Profile} profile @param {Portion} portion */
function marginOf({ samples, nodes, threads, duration }, { weights, inside }) {
  if (weights.heap) {
    const variance = weights.heap.variance.reduce((sum, part, n) => sum + inside[n] * part, 0);
    return STANDARD_ERRORS * Math.sqrt(Math.max(0, variance));
  }
  if (!duration || weights.clock === "awaiting") return 0;
  // Each thread has two series: its samples on a CPU, and its waits. While one is inside the
  // portion, `open` has the variance that its latest sample adds if the next is outside.
  const open = new Float64Array(2 * threads.length);
  const ends = new Float64Array(open.length);
  let variance = 0;
  for (let s = 0; s < samples.node.length; s++) {
    const weight = weights.samples[s];
    if (!weight) continue;
    const n = samples.node[s];
    const waits = nodes.state[n] !== ThreadState.running;
    const series = 2 * samples.thread[s] + +waits;
    if (!inside[n] || (waits && samples.start[s] > ends[series] + 10)) {
      variance += open[series];
      open[series] = 0;
    }
    ends[series] = samples.end[s];
    if (!inside[n]) continue;
    const own = (waits ? Math.min(weight, USUAL_POLL) : weight) ** 2 / 2;
    if (!open[series]) variance += own;
    open[series] = own;
  }
  return STANDARD_ERRORS * Math.sqrt(open.reduce((sum, last) => sum + last, variance));
}
