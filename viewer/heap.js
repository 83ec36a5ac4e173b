// The heap's views, and the bytes that it held over time. vp_heap_change in records.h has the rules.

/**
 * @typedef {object} Heap Changes of the heap, each at one node.
 * @property {Uint32Array} node
 * @property {Uint32Array} thread
 * @property {Uint32Array} labels
 * @property {Uint32Array} recording index into `heapRecordings`
 * @property {Float64Array} time
 * @property {HeapAmounts} allocated
 * @property {HeapAmounts} held
 * @property {Record<"node" | "thread" | "labels" | "recording", Uint32Array> & {bytes: Float64Array}} holders
 *     What kept blocks alive at the end. Their paths are in `holderPaths`.
 *
 * @typedef {{bytes: Float64Array, variance: Float64Array}} HeapAmounts variances in square KiB
 * @typedef {{end: number, replaced: number}} HeapRecording A process in one file, and when the
 *     next file of a rotation took it over. If none did, that is after the profile's end.
 * @typedef {{time: number, bytes: number}} HeapStep
 */

/** @param {string} clock */
function isHeapView(clock) {
  return clock === "peak" || clock === "live" || clock === "allocated";
}

/** @param {ColumnReader} reader @returns {Heap} */
function readHeap(reader) {
  const sites = () => ({
    node: reader.integers(),
    thread: reader.integers(),
    labels: reader.integers(),
    recording: reader.integers(),
  });
  const amounts = () => ({
    bytes: reader.amounts().map(unzigzag),
    variance: reader.amounts().map(unzigzag),
  });
  const changes = { ...sites(), time: reader.amounts(), allocated: amounts(), held: amounts() };
  return { ...changes, holders: { ...sites(), bytes: reader.amounts() } };
}

/** The moment from which a recording's blocks no longer take up memory. @param {HeapRecording} recording */
function releaseOf({ end, replaced }) {
  return Math.min(end + 1, replaced);
}

/** The bytes that some of the changes held, in order of time.
 * @param {Profile} profile @param {(change: number) => boolean} counts @returns {HeapStep[]} */
function heldOverTime({ heap, heapRecordings }, counts) {
  /** @type {Map<number, number>} */
  const steps = new Map();
  /** @param {number} time @param {number} bytes */
  const add = (time, bytes) => steps.set(time, (steps.get(time) ?? 0) + bytes);
  heap.held.bytes.forEach((bytes, c) => {
    const release = releaseOf(heapRecordings[heap.recording[c]]);
    if (!bytes || heap.time[c] >= release || !counts(c)) return;
    add(heap.time[c], bytes);
    add(release, -bytes);
  });
  let held = 0;
  return [...steps]
    .sort(([a], [b]) => a - b)
    .map(([time, bytes]) => ({ time, bytes: (held += bytes) }));
}

/** The first moment of a stretch of time at which most was held.
 * @param {HeapStep[]} steps @param {number} from @param {number} to */
function peakOf(steps, from, to) {
  let peak = { time: from, bytes: 0 };
  for (const { time, bytes } of steps)
    if (time <= from || (time <= to && bytes > peak.bytes))
      peak = { time: Math.max(time, from), bytes };
  return peak.time;
}

/**
 * As weigh(), in bytes. A selected time bounds the search for the peak, and its end is the moment
 * at which blocks count as live.
 * @param {Profile} profile @param {string} clock @param {number} process @param {number} thread
 * @param {string} label @param {number} from @param {number} to
 * @returns {Weights}
 */
function weighHeap(profile, clock, process, thread, label, from, to) {
  const { heap, heapRecordings, nodes } = profile;
  const passes = filterFor(profile, process, thread, label);
  /** @param {number} c */
  const isKept = (c) => passes(heap.thread[c], heap.labels[c]);
  const last = to || profile.duration;
  const moment = clock === "peak" ? peakOf(heldOverTime(profile, isKept), from, last) : last;
  // A process that ended with blocks in hand still counts as having leaked them.
  const counted = heapRecordings.map((each) =>
    clock === "peak"
      ? moment < releaseOf(each)
      : each.end >= from && !(clock === "live" && each.replaced <= moment),
  );
  const amounts = clock === "allocated" ? heap.allocated : heap.held;
  const first = clock === "allocated" ? from : 0;
  const [self, variance] = [new Float64Array(nodes.count), new Float64Array(nodes.count)];
  heap.time.forEach((time, c) => {
    if (time < first || time > moment || !counted[heap.recording[c]] || !isKept(c)) return;
    self[heap.node[c]] += amounts.bytes[c];
    variance[heap.node[c]] += amounts.variance[c] * 1024 ** 2;
  });
  const { holders } = heap;
  const kept = holders.bytes.map((bytes, h) => {
    const recording = holders.recording[h];
    const isDue = clock === "live" && counted[recording] && heapRecordings[recording].end <= moment;
    return isDue && passes(holders.thread[h], holders.labels[h]) ? bytes : 0;
  });
  // A damaged file can hold a free without its allocation.
  const sums = addUpTree(
    profile,
    self.map((bytes) => Math.max(0, bytes)),
  );
  return { clock, samples: new Float64Array(0), ...sums, heap: { moment, variance, kept } };
}

/** What kept a portion's blocks alive, largest first. @param {Profile} profile @param {Portion} portion */
function keepersOf({ heap, holderPaths }, { weights, inside }) {
  /** @type {Map<string, number>} */
  const byPath = new Map();
  weights.heap?.kept.forEach((bytes, h) => {
    if (bytes && inside[heap.holders.node[h]])
      byPath.set(holderPaths[h], (byPath.get(holderPaths[h]) ?? 0) + bytes);
  });
  return [...byPath].sort(([, a], [, b]) => b - a);
}
