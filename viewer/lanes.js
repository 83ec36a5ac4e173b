// The rows of the timeline, and what each holds in each column of pixels.

const FEW_LANES = 8;
const MANY_LANES = 200;
const STATE_COUNT = Object.keys(ThreadState).length;

/**
 * @typedef {object} Lane A thread; with no `thread`, a process; with neither, all other threads.
 * @property {number} process
 * @property {number} thread
 * @property {number} members how many threads draw into it
 */

/**
 * The threads that have samples: those with most CPU time first.
 * @param {Profile} profile
 */
function rankThreads({ samples, nodes, threads }) {
  const cpu = new Float64Array(threads.length).fill(-1);
  for (let s = 0; s < samples.node.length; s++) {
    const running = nodes.state[samples.node[s]] === ThreadState.running;
    cpu[samples.thread[s]] =
      Math.max(0, cpu[samples.thread[s]]) + (running ? samples.weight[s] : 0);
  }
  return [...cpu.keys()].filter((t) => t && cpu[t] >= 0).sort((a, b) => cpu[b] - cpu[a]);
}

/**
 * The busiest threads under their processes. The others share the last lane.
 * @param {Profile} profile @param {number[]} ranked @param {number} process @param {number} thread
 * @param {boolean} many
 */
function chooseLanes({ threads }, ranked, process, thread, many) {
  const eligible = ranked.filter((t) => !process || threads[t].process === process);
  const limit = many ? MANY_LANES : FEW_LANES;
  const shown = eligible.filter((t, rank) => rank < limit || t === thread);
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
  const { samples, nodes } = profile;
  const labelSets = labelSetsWith(profile, label);
  const cells = new Float32Array(lanes.length * STATE_COUNT * columns);
  const perTick = columns / (to - from);
  const perMicrosecond = perTick / (profile.tick * 1e6);
  for (let s = 0; s < samples.node.length; s++) {
    const lane = laneOfThread[samples.thread[s]];
    if (lane < 0 || !labelSets[samples.labels[s]]) continue;
    const end = (samples.end[s] - from) * perTick;
    const left = Math.max(0, end - samples.weight[s] * perMicrosecond);
    const right = Math.min(columns, end);
    if (left >= right) continue;
    const row = (lane * STATE_COUNT + nodes.state[samples.node[s]]) * columns;
    for (let column = Math.floor(left); column < right; column++)
      cells[row + column] += Math.min(right, column + 1) - Math.max(left, column);
  }
  return cells;
}

/** Each process's resident memory in order of time, and when it ended. @param {Profile} profile */
function memoryByProcess({ memory, processes, samples, threads }) {
  const ends = new Uint32Array(processes.length);
  const processOf = Uint32Array.from(threads, (thread) => thread.process);
  for (let s = 0; s < samples.end.length; s++) {
    const process = processOf[samples.thread[s]];
    if (samples.end[s] > ends[process]) ends[process] = samples.end[s];
  }
  /** @type {{time: number, kibibytes: number}[][]} */
  const series = processes.map(() => []);
  memory.process.forEach((process, i) =>
    series[process].push({ time: memory.time[i], kibibytes: memory.kibibytes[i] }),
  );
  return series.map((points, process) => ({
    end: points.reduce((last, point) => Math.max(last, point.time), ends[process]),
    points: points.sort((a, b) => a.time - b.time),
    peak: points.reduce((most, point) => Math.max(most, point.kibibytes), 0),
  }));
}
