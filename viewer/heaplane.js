// The timeline's lane for the bytes that the heap held.

/** This agrees with #lane-names .heap in views.css. */
const HEAP_LANE_HEIGHT = 60;

class HeapLane {
  /**
   * @param {Profile} profile @param {number} process @param {number} thread @param {string} label
   * @param {number} func whose part is marked
   */
  constructor(profile, process, thread, label, func) {
    const { heap, nodes } = profile;
    const passes = filterFor(profile, { process, thread, label });
    const under = nodesUnder(nodes, (n) => nodes.func[n] === func);
    /** @param {number} c */
    const isKept = (c) => passes(heap.thread[c], heap.labels[c]);
    this.all = heldOverTime(profile, isKept);
    this.part = func ? heldOverTime(profile, (c) => isKept(c) && under[heap.node[c]] > 0) : [];
    this.partName = func ? functionName(profile, func) : "";
    this.peak = this.all.reduce((most, step) => Math.max(most, step.bytes), 0);
  }

  name() {
    const peak = element("p", { className: "faint" }, `peak ${formatBytes(this.peak)}`);
    return element("div", { className: "heap" }, element("p", {}, "Held on the heap"), peak);
  }

  /** @returns {[colour: string, name: string][]} */
  legend() {
    return this.part.length ? [["own", `Held by ${this.partName}`]] : [];
  }

  /** @param {CanvasRenderingContext2D} context @param {(time: number) => number} xOf */
  draw(context, xOf) {
    const colours = themeColours(["heap", "own"]);
    const floor = HEAP_LANE_HEIGHT - 1;
    [this.all, this.part].forEach((steps, i) => {
      context.fillStyle = colours[i];
      steps.forEach(({ time, bytes }, at) => {
        if (bytes <= 0) return;
        const height = (bytes / this.peak) * (floor - 4);
        const left = Math.floor(xOf(time));
        // A peak gets a pixel, however briefly it lasted.
        context.fillRect(
          left,
          floor - height,
          Math.max(1, Math.floor(xOf(steps[at + 1].time)) - left),
          height,
        );
      });
    });
  }

  /** @param {number} time */
  describe(time) {
    /** @param {HeapStep[]} steps */
    const held = (steps) => formatBytes(steps.findLast((step) => step.time <= time)?.bytes ?? 0);
    return [
      element("strong", {}, `${held(this.all)} held`),
      element("p", {}, this.part.length ? `${held(this.part)} of that by ${this.partName}` : ""),
    ];
  }
}
