// The timeline: a lane for each process and thread, with its name and its tooltip.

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

/** The time that the timeline spans. @param {Profile} profile @param {State} state */
function spanOf(profile, { spanFrom, spanTo }) {
  return spanTo > spanFrom ? { from: spanFrom, to: spanTo } : { from: 0, to: profile.duration };
}

class Timeline {
  /** @param {Store} store @param {Profile} profile @param {number[]} threads see rankThreads() */
  constructor(store, profile, threads) {
    this.store = store;
    this.profile = profile;
    this.threads = threads;
    this.memory = memoryByProcess(profile);
    this.many = false;
    this.heapLaneFor = rememberedNew(HeapLane);
    /** @type {HeapLane | undefined} */
    this.heapLane = undefined;
    this.chooseLanes = remembered(chooseLanes);
    this.occupancy = remembered(occupancy);
    this.layout = this.chooseLanes(profile, threads, 0, 0, false);
    this.selection = new TimeSelection(store, profile, (time, y) => this.describe(time, y));
    this.drawIfChanged = remembered((/** @type {unknown[]} */ ..._inputs) => this.draw());
  }

  /** @param {string} appearance changes with the theme and the window */
  show(appearance) {
    const { process, thread, label, clock, spanFrom, spanTo, func } = this.store.state;
    const marked = isHeapView(clock) ? func : 0;
    if (this.profile.heap.time.length)
      this.heapLane = this.heapLaneFor(this.profile, process, thread, label, marked);
    const awaiting = clock === "awaiting";
    this.drawIfChanged(
      process,
      thread,
      label,
      awaiting,
      spanFrom,
      spanTo,
      this.heapLane,
      appearance,
    );
    this.selection.show(this.store.state);
  }

  /** A bit for each state that the lanes show. */
  shownStates() {
    return statesOf(this.store.state.clock === "awaiting" ? "awaiting" : "wall");
  }

  draw() {
    const { profile } = this;
    const { process, thread, label, clock } = this.store.state;
    const { from, to } = spanOf(profile, this.store.state);
    this.layout = this.chooseLanes(profile, this.threads, process, thread, this.many);
    const { lanes } = this.layout;
    const { heapLane } = this;
    /** @type {HTMLElement[]} */
    const names = lanes.map((lane) => this.nameOf(lane));
    if (heapLane) names.push(heapLane.name());
    if (this.many) names.push(this.moreOrFewer("Fewer threads"));
    refill(byId("lane-names"), names);

    const width = byId("tracks").clientWidth;
    const columns = Math.ceil(width / COLUMN_WIDTH);
    const cells = this.occupancy(profile, this.layout, label, from, to, columns);
    const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline-canvas"));
    const context = startDrawing(
      canvas,
      width,
      AXIS_HEIGHT + lanes.length * LANE_HEIGHT + (heapLane ? HEAP_LANE_HEIGHT : 0),
    );
    const [memory, killed] = themeColours(["memory", "killed"]);
    const colours = themeColours(STATE_NAMES.map(([colour]) => colour));
    const states = Object.values(ThreadState).filter((state) => (this.shownStates() >> state) & 1);
    const peak = lanes.reduce((most, lane) => Math.max(most, this.memory[lane.process].peak), 0);
    const seen = new Set();
    /** @param {number} time */
    const xOf = (time) => ((time - from) / (to - from)) * width;
    drawAxis(context, from, to, width);
    context.translate(0, AXIS_HEIGHT);
    lanes.forEach((lane, i) => {
      const series = states.map((state) => {
        const start = (i * STATE_COUNT + state) * columns;
        const values = cells.subarray(start, start + columns);
        if (values.some(Boolean)) seen.add(state);
        return { colour: colours[state], values };
      });
      const height = thread && lane.thread !== thread ? DIMMED_HEIGHT : LANE_HEIGHT - 4;
      if (lane.members)
        drawStates(context, series, width, height, !lane.thread || clock === "awaiting");
      else drawMemory(context, this.memory[lane.process], peak, xOf, memory);
      if (!lane.members && profile.processes[lane.process].killed)
        drawCross(
          context,
          Math.min(xOf(this.memory[lane.process].end), Math.max(width, xOf(profile.duration)) - 6),
          killed,
        );
      context.translate(0, LANE_HEIGHT);
    });
    heapLane?.draw(context, xOf);

    const legend = STATE_NAMES.filter((_, state) => seen.has(state));
    if (peak) legend.push(["memory", `Memory, peak ${formatBytes(peak)}`]);
    if (lanes.some((lane) => profile.processes[lane.process].killed))
      legend.push(["killed", "Killed"]);
    refill(byId("state-legend"), legendItems([...legend, ...(heapLane?.legend() ?? [])]));
  }

  /** @param {string} text */
  moreOrFewer(text) {
    const onclick = () => {
      this.many = !this.many;
      this.draw();
    };
    return element(
      "button",
      { className: "plain faint", title: "More or fewer lanes", onclick },
      text,
    );
  }

  /** A button that filters by the lane. @param {Lane} lane */
  nameOf({ process, thread, members }) {
    const { store, profile } = this;
    if (!process && members) return this.moreOrFewer(formatCount(members, "more thread"));
    const { state } = store;
    const pressed = thread ? state.thread === thread : state.process === process;
    let button;
    if (thread) {
      const { name, tid } = profile.threads[thread];
      const toggle = () => store.set({ thread: pressed ? 0 : thread });
      button = numberedButton(
        threadName(profile, thread),
        name && ` ${tid}`,
        threadTitle(profile, thread),
        toggle,
      );
      button.classList.add("thread");
      button.classList.toggle("faint", !!state.thread && !pressed);
    } else {
      const { command, pid, killed } = profile.processes[process];
      const toggle = () => chooseProcess(store, profile, pressed ? 0 : process);
      button = numberedButton(
        command || "Process",
        pid ? ` ${pid}` : "",
        processName(profile, process),
        toggle,
      );
      button.classList.add("process");
      button.classList.toggle("killed", !!killed);
    }
    button.ariaPressed = `${pressed}`;
    return button;
  }

  /** What the tooltip says. @param {number} time @param {number} y */
  describe(time, y) {
    const { profile } = this;
    const { from, to } = spanOf(profile, this.store.state);
    const reach = ((to - from) * COLUMN_WIDTH) / byId("tracks").clientWidth / 2;
    const row = Math.floor((y - AXIS_HEIGHT) / LANE_HEIGHT);
    const lane = this.layout.lanes[row];
    const moment = element("p", { className: "faint" }, formatMoment(time, reach));
    if (!lane) return [moment, ...(row > 0 && this.heapLane ? this.heapLane.describe(time) : [])];
    if (!lane.members) return [moment, ...this.describeProcess(lane.process, time)];
    const { label } = this.store.state;
    const { laneOfThread } = this.layout;
    const s = largestSample(
      profile,
      laneOfThread,
      row,
      label,
      this.shownStates(),
      time - reach,
      time + reach,
    );
    return s < 0 ? [moment] : [moment, ...describeSample(profile, s)];
  }

  /** @param {number} process @param {number} time */
  describeProcess(process, time) {
    const { points, end } = this.memory[process];
    const { killed } = this.profile.processes[process];
    const point = time <= end && points.findLast((each) => each.time <= time);
    return [
      element("strong", {}, processName(this.profile, process)),
      element("p", {}, point ? `${formatBytes(point.bytes)} resident` : ""),
      element("p", {}, killed ? `It was ${killed} at ${formatMoment(end, 1000)}.` : ""),
    ];
  }
}

/** The thread, its state, its function and who it waited for. @param {Profile} profile @param {number} s */
function describeSample(profile, s) {
  const { samples } = profile;
  const state = samples.state[s];
  const [colour, name] = STATE_NAMES[state];
  const tasks = Math.round(samples.weight[s] / (samples.end[s] - samples.start[s]));
  const count = tasks > 1 && tasks < Infinity ? `${formatCount(tasks, "task")} ` : "";
  const lines = [
    element("strong", {}, swatch(colour), `${threadName(profile, samples.thread[s])}: ${name}`),
    element("p", {}, `${count}in ${frameName(profile, tellingNode(profile, samples.node[s]))}`),
  ];
  const thing = HELD_THINGS.find(([held]) => held === state)?.[1];
  if (!thing || !samples.holderNode[s]) return lines;
  const node = tellingNode(profile, samples.holderNode[s]);
  const holder = { node, threads: new Set([samples.holderThread[s]]) };
  return [...lines, element("p", {}, `while ${describeHolder(profile, holder, thing)}`)];
}
