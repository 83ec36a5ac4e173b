// The rows of the timeline, and what each holds in each column of pixels.

const FEW_LANES = 8;
/** Each process takes a lane too, and more would push the flame graph off the first screen. */
const FEW_PROCESSES = 4;
const FEW_KILLED = 2;
const MANY_LANES = 200;
const STATE_COUNT = Object.keys(ThreadState).length;

/**
 * @typedef {object} Lane A thread; with no `thread`, a process; with neither, all other threads.
 * @property {number} process
 * @property {number} thread
 * @property {number} members how many threads draw into it
 */

/** The threads that have samples: those with most CPU time first. @param {Profile} profile */
function rankThreads({ samples: { thread, state, weight }, threads }) {
  const cpu = new Float64Array(threads.length);
  const sampled = new Uint8Array(threads.length);
  for (let s = 0; s < thread.length; s++) {
    sampled[thread[s]] = 1;
    if (state[s] === ThreadState.running) cpu[thread[s]] += weight[s];
  }
  return [...cpu.keys()].filter((t) => t && sampled[t]).sort((a, b) => cpu[b] - cpu[a]);
}

/**
 * The busiest threads, and some that were killed, under their processes. The others share the last lane.
 * @param {Profile} profile @param {number[]} ranked @param {number} process @param {number} thread
 * @param {boolean} many
 */
function chooseLanes({ threads, processes }, ranked, process, thread, many) {
  const eligible = ranked.filter((t) => !process || threads[t].process === process);
  const limit = many ? MANY_LANES : FEW_LANES;
  const owners = new Set(eligible.map((t) => threads[t].process));
  const busiest = new Set([...owners].slice(0, many ? MANY_LANES : FEW_PROCESSES));
  const chosen = new Set([
    ...eligible.filter((t) => busiest.has(threads[t].process)).slice(0, limit),
    ...eligible.filter((t) => processes[threads[t].process].killed).slice(0, FEW_KILLED),
    thread,
  ]);
  const shown = eligible.filter((t) => chosen.has(t));
  shown.sort((a, b) => threads[a].process - threads[b].process || a - b);
  /** @type {Lane[]} */
  const lanes = [];
  const laneOfThread = new Int32Array(threads.length).fill(-1);
  for (const t of shown) {
    const owner = threads[t].process;
    if (owner !== lanes.at(-1)?.process) lanes.push({ process: owner, thread: 0, members: 0 });
    laneOfThread[t] = lanes.push({ process: owner, thread: t, members: 1 }) - 1;
  }
  const others = eligible.filter((t) => laneOfThread[t] < 0);
  for (const t of others) laneOfThread[t] = lanes.length;
  if (others.length) lanes.push({ process: 0, thread: 0, members: others.length });
  return { lanes, laneOfThread };
}

/**
 * For each lane, state and column, the mean number of threads (or tasks) that were in that state.
 * @param {Profile} profile @param {ReturnType<typeof chooseLanes>} layout @param {string} label
 * @param {number} from @param {number} to @param {number} columns
 */
function occupancy(profile, { lanes, laneOfThread }, label, from, to, columns) {
  const { samples } = profile;
  const passes = filterFor(profile, { label });
  const cells = new Float32Array(lanes.length * STATE_COUNT * columns);
  const scale = columns / (to - from);
  for (let s = 0; s < samples.node.length; s++) {
    const lane = laneOfThread[samples.thread[s]];
    if (lane < 0 || !passes(samples.thread[s], samples.labels[s])) continue;
    const end = (samples.end[s] - from) * scale;
    // A sample of unknown length is spread over one column.
    const length = (samples.end[s] - samples.start[s]) * scale || 1;
    const abreast = (samples.weight[s] * scale) / length;
    const left = Math.max(0, end - length);
    const right = Math.min(columns, end);
    if (left >= right) continue;
    const row = (lane * STATE_COUNT + samples.state[s]) * columns;
    for (let column = Math.floor(left); column < right; column++)
      cells[row + column] += abreast * (Math.min(right, column + 1) - Math.max(left, column));
  }
  return cells;
}

/**
 * The sample that has most of a lane's time in a short stretch, or -1.
 * @param {Profile} profile @param {Int32Array} laneOfThread @param {number} lane
 * @param {string} label @param {number} states @param {number} from @param {number} to
 */
function largestSample(profile, laneOfThread, lane, label, states, from, to) {
  const { samples } = profile;
  const passes = filterFor(profile, { label });
  let largest = -1;
  for (let s = 0, most = 0; s < samples.node.length; s++) {
    if (samples.end[s] < from || samples.start[s] > to) continue;
    if (laneOfThread[samples.thread[s]] !== lane || !passes(samples.thread[s], samples.labels[s]))
      continue;
    const weight = weightWithin(samples, s, from, to);
    if (weight > most && (states >> samples.state[s]) & 1) [largest, most] = [s, weight];
  }
  return largest;
}

/** Each process's resident memory in order of time, and when it ended. @param {Profile} profile */
function memoryByProcess({ memory, processes, samples, threads }) {
  const ends = Float64Array.from(processes, ({ end }) => end ?? 0);
  const processOf = Uint32Array.from(threads, (thread) => thread.process);
  for (let s = 0; s < samples.end.length; s++) {
    const process = processOf[samples.thread[s]];
    if (samples.end[s] > ends[process]) ends[process] = samples.end[s];
  }
  /** @type {{time: number, bytes: number}[][]} */
  const series = processes.map(() => []);
  memory.process.forEach((process, i) =>
    series[process].push({ time: memory.time[i], bytes: memory.bytes[i] }),
  );
  return series.map((points, process) => ({
    end: points.reduce((last, point) => Math.max(last, point.time), ends[process]),
    points: points.sort((a, b) => a.time - b.time),
    peak: points.reduce((most, point) => Math.max(most, point.bytes), 0),
  }));
}
