// The flame chart: one thread's or one request's stacks in order of time. Each column of pixels
// shows the sample that fills most of it, so the cost of drawing follows the size of the window.

/** A clock's samples come a little early or late. Gaps up to this long are taken for that. */
const LONGEST_JITTER = 10_000;
/** A thread always has wall time, so a gap in that is only a lack of samples. The frames that are on
 * both sides of one are drawn through it, if it is no longer than this. */
const LONGEST_BRIDGE = 100_000;

/** The thread with most of the time that passes the filters, counting CPU time first.
 * @param {Analysis} analysis */
function busiestThread({ profile: { samples, threads }, weights }) {
  const times = threads.map((_, thread) => ({ thread, cpu: 0, all: 0 }));
  for (let s = 0; s < samples.node.length; s++) {
    const time = times[samples.thread[s]];
    time.all += weights.samples[s];
    if (samples.state[s] === ThreadState.running) time.cpu += weights.samples[s];
  }
  return times.sort((a, b) => b.cpu - a.cpu || b.all - a.all)[0].thread;
}

class TimeChart {
  /** @param {BoxTree} tree upright @param {string} label @param {number} from @param {number} to */
  constructor(tree, label, from, to) {
    this.tree = tree;
    this.analysis = tree.analysis;
    this.label = label;
    this.request = requestWith(tree.analysis.profile, label);
    /** 0 for a request, which is followed from thread to thread. */
    this.thread = this.request ? 0 : busiestThread(tree.analysis);
    this.root = Object.assign(new Stretch(0), { from, to });
    this.rowsFor = remembered((/** @type {number} */ width) => this.place(width));
  }

  /** For each column, the node of the sample that fills most of it, or 0. @param {number} columns */
  leavesByColumn(columns) {
    const { profile, weights } = this.analysis;
    const { thread, node, start, end } = profile.samples;
    const scale = columns / (this.root.to - this.root.from);
    const leaves = new Uint32Array(columns);
    const filled = new Float64Array(columns);
    for (let s = 0, latestEnd = -Infinity; s < node.length; s++) {
      if ((this.thread && thread[s] !== this.thread) || !weights.samples[s]) continue;
      const gap = start[s] - latestEnd;
      const follows = gap > 0 && gap < Math.min(end[s] - start[s], LONGEST_JITTER);
      const left = Math.max(0, ((follows ? latestEnd : start[s]) - this.root.from) * scale);
      const right = Math.min(columns, (end[s] - this.root.from) * scale);
      latestEnd = Math.max(latestEnd, end[s]);
      for (let column = Math.floor(left); column < right; column++) {
        const part = Math.min(right, column + 1) - Math.max(left, column);
        if (part <= filled[column]) continue;
        filled[column] = part;
        leaves[column] = node[s];
      }
    }
    return leaves;
  }

  /** The nodes that a stack shows, from the root. @param {number} leaf */
  pathTo(leaf) {
    const { profile, owner } = this.analysis;
    const path = [];
    for (let n = owner[leaf]; n; n = owner[profile.nodes.parent[n]]) path.push(n);
    return path.length ? path.reverse() : [0];
  }

  /** @param {number} width */
  place(width) {
    const { profile, weights, owner } = this.analysis;
    const { from, to } = this.root;
    const bridge = weights.clock === "wall" && (this.request || !this.label) ? LONGEST_BRIDGE : 0;
    const leaves = this.leavesByColumn(width);
    /** @param {number} x */
    const timeAt = (x) => Math.round(from + (x / width) * (to - from));
    /** @type {(Placed & {box: Stretch})[][]} */
    const rows = [[{ box: this.root, x: 0, width }]];
    for (let x = 0, next = 0, edge = 0; x < width; x = next) {
      while (leaves[next] === leaves[x]) next++;
      if (!leaves[x]) continue;
      // The boxes that reach this edge go on, if they have the same function here.
      if (timeAt(x) - timeAt(edge) > bridge) edge = x;
      let parent = this.root;
      for (const n of this.pathTo(leaves[x])) {
        const func = shownFunction(profile, owner, n);
        const row = (rows[parent.depth + 1] ??= []);
        let last = row.at(-1);
        if (
          !last ||
          last.x + last.width < edge ||
          last.box.func !== func ||
          last.box.parent !== parent
        ) {
          last = {
            box: Object.assign(new Stretch(func, parent), { from: timeAt(x) }),
            x,
            width: 0,
          };
          row.push(last);
        }
        last.width = next - last.x;
        parent = last.box;
        parent.to = timeAt(next);
        parent.time += next - x;
        if (profile.nodes.kind[n] === Kind.jit) parent.jitTime += next - x;
        if (n) parent.nodes.push(n);
      }
      edge = next;
    }
    return rows;
  }

  /** @param {Box} _zoomed @param {number} width @returns {Placed[][]} */
  layOut(_zoomed, width) {
    return this.rowsFor(width);
  }

  /** A chart zooms by selecting a time, so its root stays on top. */
  find() {
    return this.root;
  }

  /** @param {Box} box */
  addressOf(box) {
    const { from, to } = /** @type {Stretch} */ (box);
    return box.parent ? { thread: this.thread, from, to } : NO_RANGE;
  }

  /** All samples of the box's time and stack, whether or not a column shows them.
   * @param {Box} box @returns {Portion} */
  portionOf(box) {
    const { profile, weights, owner } = this.analysis;
    const { from, to } = /** @type {Stretch} */ (box);
    const inside =
      box.func === profile.foldedFunc
        ? Uint8Array.from(owner, (shown) => +!shown)
        : this.tree.portionOf(this.tree.find(box.nodes[0] ?? 0, 0)).inside;
    return { weights: weigh(profile, weights.clock, 0, this.thread, this.label, from, to), inside };
  }

  /** Says whose stacks these are, and draws the axis. */
  showHeading() {
    const { profile, weights } = this.analysis;
    const { request } = this;
    const whose = request
      ? `A request for ${request.route} that took ${formatTime(request.wall)}`
      : threadTitle(profile, this.thread);
    const sentences = [`${whose}, in order of time.`];
    if (weights.clock === "cpu") sentences.push("Gaps are time off the CPU.");
    else if (request) sentences.push("Gaps are time awaiting, or without samples.");
    if (!request && profile.threads.length > 2) sentences.push("A lane's name chooses the thread.");
    byId("chart-caption").textContent = sentences.join(" ");
    const width = byId("flame").clientWidth;
    const canvas = /** @type {HTMLCanvasElement} */ (byId("chart-axis"));
    drawAxis(startDrawing(canvas, width, AXIS_HEIGHT), this.root.from, this.root.to, width);
  }
}
