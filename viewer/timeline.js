// Draws the timeline: an axis, memory for each process, and states for each thread.

/** These two agree with #lane-names in views.css. */
const AXIS_HEIGHT = 18;
const LANE_HEIGHT = 20;
const COLUMN_WIDTH = 2;

/** In the order of `ThreadState`. @type {[colour: string, name: string][]} */
const STATE_NAMES = [
  ["running", "Running"],
  ["runnable", "Ready, no CPU"],
  ["gil", "GIL"],
  ["lock", "Lock"],
  ["blocked", "Sleep or I/O"],
  ["awaiting", "Tasks awaiting"],
  ["stopped", "Stopped"],
];

/** The time that the timeline spans, in ticks. @param {Profile} profile @param {State} state */
function spanOf(profile, { spanFrom, spanTo }) {
  return spanTo > spanFrom ? { from: spanFrom, to: spanTo } : { from: 0, to: profile.ticks };
}

/** @param {number} seconds @param {number} precision in seconds */
function formatMoment(seconds, precision) {
  return `${seconds.toFixed(Math.max(0, Math.ceil(-Math.log10(precision) - 1e-9)))} s`;
}

class Timeline {
  /** @param {Store} store @param {Profile} profile @param {number[]} threads see rankThreads() */
  constructor(store, profile, threads) {
    this.store = store;
    this.profile = profile;
    this.threads = threads;
    this.memory = memoryByProcess(profile);
    this.many = false;
    this.chooseLanes = remembered(chooseLanes);
    this.occupancy = remembered(occupancy);
    /** @type {Lane[]} */
    this.lanes = [];
    this.selection = new TimeSelection(store, profile, (time, y) => this.describe(time, y));
    this.drawIfChanged = remembered((/** @type {unknown[]} */ ..._inputs) => this.draw());
  }

  /** @param {string} appearance changes with the theme and the window */
  show(appearance) {
    const { process, thread, label, clock, spanFrom, spanTo } = this.store.state;
    const awaiting = clock === "awaiting";
    this.drawIfChanged(process, thread, label, awaiting, spanFrom, spanTo, appearance);
    this.selection.show(this.store.state);
  }

  draw() {
    const { profile } = this;
    const { process, thread, label, clock } = this.store.state;
    const { from, to } = spanOf(profile, this.store.state);
    const layout = this.chooseLanes(profile, this.threads, process, thread, this.many);
    this.lanes = layout.lanes;
    const names = this.lanes.map((lane) => this.nameOf(lane));
    refill(byId("lane-names"), names);

    const width = byId("tracks").clientWidth;
    const columns = Math.ceil(width / COLUMN_WIDTH);
    const cells = this.occupancy(profile, layout, label, from, to, columns);
    const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline-canvas"));
    const context = startDrawing(canvas, width, AXIS_HEIGHT + this.lanes.length * LANE_HEIGHT);
    const [faint, line, memory] = themeColours(["faint", "line", "memory"]);
    const colours = themeColours(STATE_NAMES.map(([colour]) => colour));
    const counted = statesOf(clock === "awaiting" ? clock : "wall");
    const states = Object.values(ThreadState).filter((state) => (counted >> state) & 1);
    const seen = new Set();
    context.font = "11px system-ui, sans-serif";
    drawAxis(context, from * profile.tick, to * profile.tick, width, faint, line);
    context.translate(0, AXIS_HEIGHT);
    this.lanes.forEach((lane, i) => {
      context.globalAlpha = thread && lane.members && lane.thread !== thread ? 0.3 : 1;
      const series = states.map((state) => {
        const start = (i * STATE_COUNT + state) * columns;
        const values = cells.subarray(start, start + columns);
        if (values.some(Boolean)) seen.add(state);
        return { colour: colours[state], values };
      });
      if (lane.members) drawStates(context, series, width, !lane.thread || clock === "awaiting");
      else drawMemory(context, this.memory[lane.process], from, to, width, memory);
      context.translate(0, LANE_HEIGHT);
    });

    const legend = STATE_NAMES.filter((_, state) => seen.has(state));
    const peak = this.lanes.reduce(
      (most, lane) => Math.max(most, this.memory[lane.process].peak),
      0,
    );
    if (peak) legend.push(["memory", `Memory, peak ${formatMemory(peak)}`]);
    refill(byId("state-legend"), legendItems(legend));
  }

  /** A button that filters by the lane. @param {Lane} lane */
  nameOf({ process, thread, members }) {
    const { store, profile } = this;
    /** @param {string} kind @param {string} name @param {boolean} pressed @param {() => void} onclick */
    const button = (kind, name, pressed, onclick) => {
      const properties = {
        className: `plain ${kind}`,
        title: name,
        ariaPressed: `${pressed}`,
        onclick,
      };
      return element("button", properties, name);
    };
    if (thread) {
      const pressed = store.state.thread === thread;
      const toggle = () => store.set({ thread: pressed ? 0 : thread });
      return button("thread", threadName(profile, thread), pressed, toggle);
    }
    if (!members) {
      const pressed = store.state.process === process;
      const toggle = () => store.set({ process: pressed ? 0 : process, thread: 0 });
      return button("process", processName(profile, process), pressed, toggle);
    }
    return button("faint", formatCount(members, "more thread"), false, () => {
      this.many = !this.many;
      this.draw();
    });
  }

  /** What the tooltip says. @param {number} time in ticks @param {number} y */
  describe(time, y) {
    const { profile } = this;
    const lane = this.lanes[Math.floor((y - AXIS_HEIGHT) / LANE_HEIGHT)];
    const parts = [formatMoment(time * profile.tick, 0.001)];
    if (lane?.thread) parts.push(threadName(profile, lane.thread));
    const memory = this.memory[lane?.process ?? 0];
    const point = time <= memory.end && memory.points.findLast((each) => each.time <= time);
    if (point) parts.push(`${formatMemory(point.kibibytes)} resident`);
    return parts.join(" · ");
  }
}

/**
 * @param {CanvasRenderingContext2D} context @param {number} from in seconds @param {number} to
 * @param {number} width @param {string} textColour @param {string} lineColour
 */
function drawAxis(context, from, to, width, textColour, lineColour) {
  const least = ((to - from) * 80) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  for (let mark = Math.ceil(from / step); mark * step < to; mark++) {
    const x = Math.round(((mark * step - from) / (to - from)) * width);
    context.fillStyle = lineColour;
    context.fillRect(x, 0, 1, context.canvas.height);
    context.fillStyle = textColour;
    if (x + 44 < width)
      context.fillText(formatMoment(mark * step, step), x + 4, AXIS_HEIGHT / 2 - 1);
  }
}

/**
 * Stacks the states of each column. A full lane is one thread's whole time, or with `scaled`, as
 * when it holds many threads or tasks, its own highest column.
 * @param {CanvasRenderingContext2D} context @param {{colour: string, values: Float32Array}[]} series
 * @param {number} width @param {boolean} scaled
 */
function drawStates(context, series, width, scaled) {
  const sums = new Float32Array(series[0].values.length);
  for (const { values } of series) values.forEach((value, column) => (sums[column] += value));
  const full = scaled ? Math.max(1, ...sums) : 1;
  const step = width / sums.length;
  const stacked = new Float32Array(sums.length);
  for (const { colour, values } of series) {
    context.fillStyle = colour;
    values.forEach((value, column) => {
      if (!value) return;
      const height = (value / Math.max(full, sums[column])) * (LANE_HEIGHT - 4);
      const x = Math.round(column * step);
      stacked[column] += height;
      context.fillRect(
        x,
        LANE_HEIGHT - 2 - stacked[column],
        Math.round((column + 1) * step) - x,
        height,
      );
    });
  }
}

/**
 * @param {CanvasRenderingContext2D} context @param {ReturnType<typeof memoryByProcess>[0]} memory
 * @param {number} from @param {number} to @param {number} width @param {string} colour
 */
function drawMemory(context, { points, peak, end }, from, to, width, colour) {
  if (!peak) return;
  /** @param {number} time */
  const x = (time) => ((time - from) / (to - from)) * width;
  const floor = LANE_HEIGHT - 1;
  context.beginPath();
  // A reading holds until the next: none is recorded while memory stays the same.
  points.forEach(({ time, kibibytes }, i) => {
    const y = floor - (kibibytes / peak) * (LANE_HEIGHT - 3);
    context.lineTo(x(time), y);
    context.lineTo(x(points[i + 1]?.time ?? end), y);
  });
  context.strokeStyle = context.fillStyle = colour;
  context.stroke();
  context.lineTo(x(end), floor);
  context.lineTo(x(points[0].time), floor);
  context.globalAlpha = 0.14;
  context.fill();
}
