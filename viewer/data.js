// Unpacks the profile that src/formats/html/html.c appends to the page. page.h there has the layout.

/** What a frame is, in the order of `category` in formats/html/functions.c. */
const Kind = { own: 0, library: 1, native: 2, jit: 3, marker: 4, waiting: 5 };
/** As vp_state in records.h. */
const ThreadState = {
  running: 0,
  runnable: 1,
  gil: 2,
  lock: 3,
  blocked: 4,
  awaiting: 5,
  stopped: 6,
};
/** As in columns.c. The length of a timed wait was measured, and an idle one holds nothing up. */
const SampleFlag = { timed: 1, idle: 2 };
/** The waits that have a holder. @type {[state: number, name: string][]} */
const HELD_THINGS = [
  [ThreadState.gil, "the GIL"],
  [ThreadState.lock, "the lock"],
];

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {number} kind
 * @property {number} file index into `files`
 * @property {number} line
 * @property {number} state the state that a function of the kind `waiting` stands for
 * @property {boolean} installed whether it comes from a package, a VM or the system
 *
 * @typedef {object} SourceFile
 * @property {string} path of the source, or else of the module
 * @property {string} shortPath from the root of its package
 * @property {string} language the VM that ran it, such as "python"; "" if none did
 * @property {string} [text]
 * @property {string[]} [lines] see linesOfText()
 * @property {string} [missing] why there is no text
 *
 * @typedef {Pick<State, "clock" | "process" | "thread" | "from" | "to" | "func" | "line">} Link
 *     What a finding speaks of. Each number is 0 if there is no one such thing.
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {{text: string, link?: Link}[]} findings
 * @property {string} trust
 * @property {string} warning
 * @property {string} clock what to open on
 * @property {number} duration the timeline's length; 0 when samples have no time
 * @property {boolean} [idle] whether any wait is idle
 * @property {{beforeRuns: number, afterRuns: number}} [diff] present in a comparison
 * @property {number} split the nodes below it are from before; 0 unless this is a comparison
 * @property {{pid: number, command: string, end: number, killed?: string}[]} processes
 * @property {{process: number, tid: string, name: string}[]} threads
 * @property {string[][]} labelSets each label as "key=value"
 * @property {string} endpointCaller how the name ends of the function that awaits an endpoint
 * @property {RequestRow[]} routes
 * @property {RequestRow[]} slowest
 * @property {HeapRecording[]} heapRecordings
 * @property {string[]} holderPaths
 * @property {SourceFile[]} files
 * @property {Func[]} functions
 *
 * @typedef {object} Nodes All stacks, as one tree in depth-first order. Node 0 is the root, and the
 *     descendants of `n` are the nodes after it and before `end[n]`. A sample off the CPU ends in
 *     a node of the kind `waiting`.
 * @property {number} count
 * @property {Uint32Array} parent
 * @property {Uint32Array} caller the parent, or for a wait the function that waited
 * @property {Uint32Array} end
 * @property {Uint32Array} func
 * @property {Uint32Array} line
 * @property {Uint8Array} kind the function's, or `jit` where it ran as generated code
 * @property {Uint8Array} state
 *
 * @typedef {object} Samples Weights and times are in microseconds, as everywhere in the page.
 * @property {Uint32Array} node
 * @property {Uint8Array} state its node's, which is quicker to find here
 * @property {Uint32Array} thread
 * @property {Uint32Array} labels
 * @property {Uint32Array} holderThread who held the GIL or lock that it waited for; 0 if unknown
 * @property {Uint32Array} holderNode
 * @property {Uint32Array} flags see `SampleFlag`
 * @property {Float64Array} weight more than from start to end, where tasks awaited side by side
 * @property {Float64Array} start
 * @property {Float64Array} end
 *
 * @typedef {{process: Uint32Array, time: Float64Array, bytes: Float64Array}} Memory
 * @typedef {Header & {nodes: Nodes, samples: Samples, memory: Memory, heap: Heap, foldedFunc: number}} Profile
 *     `foldedFunc` stands for the stacks whose frames are all folded away.
 */

/** @param {number} code */
function unzigzag(code) {
  return code & 1 ? -(code + 1) / 2 : code / 2;
}

class ColumnReader {
  /** @param {Uint8Array} bytes @param {number} offset */
  constructor(bytes, offset) {
    this.bytes = bytes;
    this.offset = offset;
  }

  /** Reads as many numbers as a column has room for.
   * @template {Uint32Array | Float64Array} Numbers @param {Numbers} column */
  fill(column) {
    const { bytes } = this;
    let { offset } = this;
    for (let i = 0; i < column.length; i++) {
      let byte = bytes[offset++];
      let value = byte & 127;
      for (let scale = 128; byte >= 128; scale *= 128)
        value += ((byte = bytes[offset++]) & 127) * scale;
      column[i] = value;
    }
    this.offset = offset;
    return column;
  }

  length() {
    return this.fill(new Uint32Array(1))[0];
  }

  integers() {
    return this.fill(new Uint32Array(this.length()));
  }

  /** A column that lists only what is not 0. @param {number} length */
  sparse(length) {
    const pairs = this.integers();
    const column = new Uint32Array(length);
    for (let i = 0, at = 0; i < pairs.length; i += 2) column[(at += pairs[i])] = pairs[i + 1];
    return column;
  }

  amounts() {
    return this.fill(new Float64Array(this.length()));
  }
}

/** @param {ColumnReader} reader @param {Func[]} functions @returns {Nodes} */
function readNodes(reader, functions) {
  const frameFunction = reader.integers();
  const frameLine = reader.integers();
  const frameJit = reader.integers();
  const rise = reader.integers();
  const frame = reader.integers();
  const frameKind = Uint8Array.from(frameFunction, (f, i) =>
    frameJit[i] ? Kind.jit : functions[f].kind,
  );
  const count = frame.length;
  const parent = new Uint32Array(count);
  const end = new Uint32Array(count).fill(count);
  const func = new Uint32Array(count);
  const line = new Uint32Array(count);
  const kind = new Uint8Array(count).fill(Kind.marker);
  const state = new Uint8Array(count);
  for (let n = 1; n < count; n++) {
    let above = n - 1;
    for (let steps = rise[n]; steps > 0; steps--, above = parent[above]) end[above] = n;
    parent[n] = above;
    func[n] = frameFunction[frame[n]];
    line[n] = frameLine[frame[n]];
    kind[n] = frameKind[frame[n]];
    if (kind[n] === Kind.waiting) state[n] = functions[func[n]].state;
  }
  const caller = reader.sparse(count);
  for (let n = 1; n < count; n++) caller[n] = caller[n] ? n - caller[n] : parent[n];
  return { count, parent, caller, end, func, line, kind, state };
}

/** @param {ColumnReader} reader @param {Nodes} nodes @param {number} threadCount @returns {Samples} */
function readSamples(reader, nodes, threadCount) {
  const [node, thread, labels] = [reader.integers(), reader.integers(), reader.integers()];
  const [holderThread, holderNode] = [reader.sparse(node.length), reader.sparse(node.length)];
  const flags = reader.sparse(node.length);
  const weight = reader.amounts();
  const tasks = reader.sparse(node.length);
  const end = reader.amounts();
  const start = new Float64Array(end.length);
  const latestEnds = new Float64Array(threadCount);
  for (let s = 0; s < end.length; s++) {
    end[s] = latestEnds[thread[s]] += weight[s] + unzigzag(end[s]);
    start[s] = end[s] - weight[s];
    if (tasks[s]) start[s] = tasks[s] > 1 ? end[s] - weight[s] / (tasks[s] - 1) : end[s];
  }
  const state = new Uint8Array(node.length);
  for (let s = 0; s < node.length; s++) state[s] = nodes.state[node[s]];
  return { node, state, thread, labels, holderThread, holderNode, flags, weight, start, end };
}

/** @param {string} base64 @returns {Uint8Array<ArrayBuffer>} */
function decodeBase64(base64) {
  // Browsers have had this only since 2025.
  if ("fromBase64" in Uint8Array) return /** @type {any} */ (Uint8Array).fromBase64(base64);
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {string} base64 @returns {Promise<Profile>} */
async function unpackProfile(base64) {
  const packed = /** @type {ReadableStream} */ (new Response(decodeBase64(base64)).body);
  const stream = packed.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  const headerEnd = bytes.indexOf(0);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerEnd)));
  const reader = new ColumnReader(bytes, headerEnd + 1);
  const nodes = readNodes(reader, header.functions);
  const samples = readSamples(reader, nodes, header.threads.length);
  labelSlowestRequests(header, samples, reader.integers());
  const memory = {
    process: reader.integers(),
    time: reader.amounts(),
    bytes: reader.amounts().map((kibibytes) => 1024 * kibibytes),
  };
  const foldedFunc = header.functions.push({ ...header.functions[0], name: "[folded frames]" }) - 1;
  return { ...header, nodes, samples, memory, heap: readHeap(reader), foldedFunc };
}
