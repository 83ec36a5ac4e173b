// Unpacks the profile that src/formats/html/html.c appends to the page. html_page.h has the layout.

/** What a frame is, in the order of `category` in html_functions.c. */
const Kind = { own: 0, library: 1, native: 2, jit: 3, marker: 4, waiting: 5 };
/** As vp_state in records.h. */
const ThreadState = { running: 0, runnable: 1, gil: 2, lock: 3, blocked: 4, awaiting: 5, stopped: 6 };

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {number} kind
 * @property {number} file index into `files`
 * @property {number} line
 * @property {number} state the state that a function of the kind `waiting` stands for
 *
 * @typedef {object} SourceFile
 * @property {string} path of the source, or else of the module
 * @property {string} language the VM that ran it, such as "python"; "" if none did
 * @property {string} [text]
 * @property {string} [missing] why there is no text
 *
 * @typedef {object} Header
 * @property {string} title
 * @property {string[]} findings
 * @property {string} trust
 * @property {string} warning
 * @property {boolean} wall whether to open on wall time
 * @property {number} tick seconds in a step of the timeline
 * @property {number} ticks the timeline's length; 0 when samples have no time
 * @property {{beforeRuns: number, afterRuns: number}} [diff] present in a comparison
 * @property {number} split the nodes below it are from before; 0 unless this is a comparison
 * @property {{pid: number, command: string}[]} processes
 * @property {{process: number, tid: string, name: string}[]} threads
 * @property {string[][]} labelSets each label as "key=value"
 * @property {SourceFile[]} files
 * @property {Func[]} functions
 *
 * @typedef {object} Nodes All stacks, as one tree in depth-first order. Node 0 is the root, and the
 *     descendants of `n` are the nodes after it and before `end[n]`. A sample off the CPU ends in
 *     a node of the kind `waiting`.
 * @property {number} count
 * @property {Uint32Array} parent
 * @property {Uint32Array} end
 * @property {Uint32Array} func
 * @property {Uint32Array} line
 * @property {Uint8Array} kind the function's, or `jit` where it ran as generated code
 * @property {Uint8Array} state
 *
 * @typedef {object} Samples
 * @property {Uint32Array} node
 * @property {Uint32Array} thread
 * @property {Uint32Array} labels
 * @property {Uint32Array} end in ticks
 * @property {Float64Array} weight in microseconds
 *
 * @typedef {{process: Uint32Array, time: Uint32Array, kibibytes: Float64Array}} Memory
 * @typedef {Header & {nodes: Nodes, samples: Samples, memory: Memory}} Profile
 */

class ColumnReader {
  /** @param {Uint8Array} bytes @param {number} offset */
  constructor(bytes, offset) {
    this.bytes = bytes;
    this.offset = offset;
  }

  number() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.offset++];
      if (!(byte >= 128)) return value + byte * scale;
      value += (byte - 128) * scale;
    }
  }

  integers() {
    const column = new Uint32Array(this.number());
    for (let i = 0; i < column.length; i++) column[i] = this.number();
    return column;
  }

  amounts() {
    const column = new Float64Array(this.number());
    for (let i = 0; i < column.length; i++) column[i] = this.number();
    return column;
  }

  /** A column of zigzag-coded differences. */
  runningSums() {
    const column = this.integers();
    for (let i = 0, sum = 0; i < column.length; i++)
      column[i] = sum += (column[i] >>> 1) ^ -(column[i] & 1);
    return column;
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
  return { count, parent, end, func, line, kind, state };
}

/** @param {string} base64 @returns {Promise<Profile>} */
async function unpackProfile(base64) {
  const binary = atob(base64);
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());

  const headerEnd = bytes.indexOf(0);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, headerEnd)));
  const reader = new ColumnReader(bytes, headerEnd + 1);
  const nodes = readNodes(reader, header.functions);
  const samples = {
    node: reader.integers(),
    thread: reader.integers(),
    labels: reader.integers(),
    end: reader.runningSums(),
    weight: reader.amounts(),
  };
  const memory = {
    process: reader.integers(),
    time: reader.runningSums(),
    kibibytes: reader.amounts(),
  };
  return { ...header, nodes, samples, memory };
}
