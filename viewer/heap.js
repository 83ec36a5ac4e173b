// The heap's views, and the bytes that it held over time. They follow src/profile/heap.c.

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
 * @typedef {{until: number, isLive: boolean}} HeapRecording as vp_heap_process in profile/heap.h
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

/** The bytes that some of the changes held, in order of time.
 * @param {Profile} profile @param {(change: number) => boolean} counts @returns {HeapStep[]} */
function heldOverTime({ heap, heapRecordings }, counts) {
  /** @type {Map<number, number>} */
  const steps = new Map();
  /** @param {number} time @param {number} bytes */
  const add = (time, bytes) => steps.set(time, (steps.get(time) ?? 0) + bytes);
  heap.held.bytes.forEach((bytes, c) => {
    const { until } = heapRecordings[heap.recording[c]];
    if (!bytes || heap.time[c] >= until || !counts(c)) return;
    add(heap.time[c], bytes);
    add(until, -bytes);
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
 * @param {Profile} profile @param {Filters} filters @returns {Weights}
 */
function weighHeap(profile, filters) {
  const { clock, from, to } = filters;
  const { heap, heapRecordings, nodes } = profile;
  const passes = filterFor(profile, filters);
  /** @param {number} c */
  const isKept = (c) => passes(heap.thread[c], heap.labels[c]);
  const last = to || profile.duration;
  const moment = clock === "peak" ? peakOf(heldOverTime(profile, isKept), from, last) : last;
  // Over the whole run, a process that ended early has leaked what it then held.
  const counted = heapRecordings.map(({ until, isLive }) =>
    clock === "live" && !to ? isLive : moment < until,
  );
  const amounts = clock === "allocated" ? heap.allocated : heap.held;
  const [self, variance] = [new Float64Array(nodes.count), new Float64Array(nodes.count)];
  heap.time.forEach((time, c) => {
    const recording = heap.recording[c];
    const isHeld = counted[recording] && time < heapRecordings[recording].until;
    if (time > moment || !(clock === "allocated" ? time >= from : isHeld) || !isKept(c)) return;
    self[heap.node[c]] += amounts.bytes[c];
    variance[heap.node[c]] += amounts.variance[c] * 1024 ** 2;
  });
  const { holders } = heap;
  const kept = holders.bytes.map((bytes, h) => {
    const recording = holders.recording[h];
    const isDue =
      clock === "live" && counted[recording] && heapRecordings[recording].until <= moment + 1;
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
