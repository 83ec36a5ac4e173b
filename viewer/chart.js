// The flame chart: one thread's or one request's stacks in order of time. Each column of pixels
// shows the sample that fills most of it, so the cost of drawing follows the size of the window.

/** A clock's samples come a little early or late. Gaps up to this long are taken for that. */
const LONGEST_JITTER = 10_000;
/** A thread always has wall time, so a gap in that is only a lack of samples. The frames that are on
 * both sides of one are drawn through it, if it is no longer than this. */
const LONGEST_BRIDGE = 100_000;

/** A run of columns that have the same function in one row, under the same callers. */
class Stretch extends Box {
  from = 0;
  to = 0;
}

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

/** One thread's stacks. */
class TimeChart {
  /** @param {Analysis} analysis @param {Filters} filters @param {number} from @param {number} to */
  constructor(analysis, filters, from, to) {
    this.analysis = analysis;
    this.filters = filters;
    this.thread = this.chooseThread();
    this.root = Object.assign(new Stretch(0), { from, to });
    this.rowsFor = remembered((/** @type {number} */ width) => this.place(width));
  }

  /** @returns {number} 0 to follow the samples from thread to thread */
  chooseThread() {
    return busiestThread(this.analysis);
  }

  /** Whether a gap can only be a lack of samples. */
  isContinuous() {
    const { clock, label, hideIdle } = this.filters;
    return clock === "wall" && !label && !hideIdle;
  }

  /** For each column, the node to show, or 0. @param {number} columns */
  leavesByColumn(columns) {
    const kept = this.analysis.weights.samples;
    const { thread } = this.analysis.profile.samples;
    return this.largestByColumn(columns, (s) => kept[s] > 0 && thread[s] === this.thread);
  }

  /** For each column, the node of the sample that fills most of it, or 0.
   * @param {number} columns @param {(s: number) => boolean} counts */
  largestByColumn(columns, counts) {
    const { node, start, end } = this.analysis.profile.samples;
    const scale = columns / (this.root.to - this.root.from);
    const leaves = new Uint32Array(columns);
    const filled = new Float64Array(columns);
    for (let s = 0, latestEnd = -Infinity; s < node.length; s++) {
      if (!counts(s)) continue;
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
    const { profile, owner } = this.analysis;
    const { from, to } = this.root;
    const bridge = this.isContinuous() ? LONGEST_BRIDGE : 0;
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

  /** All samples of a box's time and stack, whether or not a column shows them.
   * @param {Stretch} box @param {string} clock @returns {Portion} */
  portionOf(box, clock) {
    const { profile, owner } = this.analysis;
    const { from, to } = box;
    const weights = weigh(profile, { ...this.filters, clock, thread: this.thread, from, to });
    /** @type {number[]} */
    const funcs = [];
    for (let at = /** @type {Box} */ (box); at.parent; at = at.parent) funcs.unshift(at.func);
    const inside = new Uint8Array(profile.nodes.count);
    for (let n = 1; n < inside.length; n++) {
      if (!weights.self[n]) continue;
      const path = this.pathTo(n).map((each) => shownFunction(profile, owner, each));
      inside[n] = +funcs.every((func, depth) => func === path[depth]);
    }
    return { weights, inside };
  }

  /** @param {Stretch} box */
  figuresOf(box) {
    return describePortion(this.analysis, this.portionOf(box, this.filters.clock));
  }

  /** The figures of its tooltip. @param {Box} box */
  describe(box) {
    const stretch = /** @type {Stretch} */ (box);
    return [element("p", { className: "faint" }, formatRange(stretch)), ...this.figuresOf(stretch)];
  }

  caption() {
    const { profile, weights } = this.analysis;
    const sentences = [`${threadTitle(profile, this.thread)}, in order of time.`];
    if (weights.clock === "cpu") sentences.push("Gaps are time off the CPU.");
    if (profile.threads.length > 2) sentences.push("A lane's name chooses the thread.");
    return sentences.join(" ");
  }

  /** Says whose stacks these are, and draws the axis. */
  showHeading() {
    byId("chart-caption").textContent = this.caption();
    const width = byId("flame").clientWidth;
    const canvas = /** @type {HTMLCanvasElement} */ (byId("chart-axis"));
    drawAxis(startDrawing(canvas, width, AXIS_HEIGHT), this.root.from, this.root.to, width);
  }
}

/** One request's stacks, on whichever thread or task it was, and whatever the kind of time. */
class RequestChart extends TimeChart {
  get request() {
    return /** @type {RequestRow} */ (requestWith(this.analysis.profile, this.filters.label));
  }

  chooseThread() {
    return 0;
  }

  isContinuous() {
    return true;
  }

  /**
   * A request can be in several places at once: a middleware's task awaits the endpoint's, which
   * awaits a pool's thread. As in src/report/requests.c, the one that holds up the others is shown.
   * @param {number} columns
   */
  leavesByColumn(columns) {
    const { profile } = this.analysis;
    const { nodes, functions, samples } = profile;
    const passes = filterFor(profile, { label: this.filters.label });
    const callers = functions.map(({ name }) => name.endsWith(profile.endpointCaller));
    const inEndpoint = nodesUnder(nodes, (n) => callers[nodes.func[n]]);
    const inOwnCode = nodesUnder(nodes, (n) => nodes.kind[n] === Kind.own);
    /** @type {((s: number) => boolean)[]} */
    const priorities = [
      (s) => samples.state[s] !== ThreadState.awaiting,
      (s) => inEndpoint[samples.node[s]] > 0,
      (s) => inOwnCode[samples.node[s]] > 0,
      () => true,
    ];
    return priorities
      .map((counts) =>
        this.largestByColumn(
          columns,
          (s) => passes(samples.thread[s], samples.labels[s]) && counts(s),
        ),
      )
      .reduce((first, next) => first.map((leaf, column) => leaf || next[column]));
  }

  /**
   * A running task has its event loop above it, and a suspended one does not. Leaving out the loop
   * joins the two, and leaving out the framework brings the user's code to the top.
   * @param {number} leaf
   */
  pathTo(leaf) {
    const { nodes, functions } = this.analysis.profile;
    const path = super.pathTo(leaf);
    const task = path.findIndex((n) => functions[nodes.func[n]].name.startsWith("[task "));
    const own = path.findIndex((n, depth) => depth > task && nodes.kind[n] === Kind.own);
    return path.slice(Math.max(0, task, own));
  }

  /** Tasks that await side by side would add up to more than the request took, so a box's figure
   * is its length. @param {Stretch} box */
  figuresOf(box) {
    const time = box.to - box.from;
    const figure = `${formatTime(time)} (${formatShare(time, this.request.wall)} of the request)`;
    const holders = describeHolders(this.analysis.profile, this.portionOf(box, "wall"), time);
    return [element("p", { className: "figure" }, figure), ...holders];
  }

  caption() {
    const { route, wall } = this.request;
    return `A request for ${route} that took ${formatTime(wall)}, in order of time.`;
  }
}
