// The flame graph: where its boxes go, and what pointer and keys do to them.

const FLAME_ROW = 20;
/** Rows laid out past the window's edge, so that the page can scroll on to them. */
const FLAME_SPARE_ROWS = 12;

/** @typedef {BoxTree | TimeChart} Graph */

class FlameGraph {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.area = byId("flame");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
    /** @type {{graph: Graph, zoomed: Box, painter: FlamePainter} | undefined} */
    this.shown = undefined;
    /** @type {Placed[][]} */
    this.rows = [];
    /** @type {Box | undefined} Where the keyboard is. */
    this.cursor = undefined;
    this.drawnAt = 0;
    this.zoomNode = 0;
    this.descriptionOf = remembered(describeBox);

    this.canvas.onpointermove = (event) => this.describe(this.at(event), event.x, event.y);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onclick = (event) => this.zoom(this.at(event)?.box);
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onfocus = () => this.canvas.matches(":focus-visible") && this.draw();
    this.canvas.onblur = () => {
      hideTooltip();
      this.draw();
    };
    // After a reload the page goes to the zoomed frame, and the browser must not scroll it away.
    history.scrollRestoration = "manual";
    addEventListener("scroll", () => this.scrolled() !== this.drawnAt && this.draw());
    byId("unzoom").onclick = () => store.set(NO_ZOOM);
  }

  /** @param {Graph} graph @param {FlamePainter} painter */
  show(graph, painter) {
    const { zoomNode, zoomDepth } = this.store.state;
    const zoomed = graph.find(zoomNode, zoomDepth);
    if (zoomed !== this.shown?.zoomed) this.cursor = zoomed;
    const hasMoved = zoomed.depth !== (this.shown?.zoomed.depth ?? 0) || zoomNode !== this.zoomNode;
    this.zoomNode = zoomNode;
    this.shown = { graph, zoomed, painter };
    byId("unzoom").hidden = !zoomed.parent;
    this.draw();
    if (hasMoved) this.reveal(zoomed, zoomed.parent ? 2 : 0);
  }

  /** How much of the graph is above the window. */
  scrolled() {
    return Math.max(0, -this.area.getBoundingClientRect().top);
  }

  /** Scrolls to a box's row, unless that and a few more are in view. @param {Box} box @param {number} below in rows */
  reveal(box, below) {
    const y = this.middleOf(box);
    // In a narrow window the side panel lies over the foot of the graph.
    const panel = byId("details").getBoundingClientRect();
    const foot = Math.min(innerHeight, panel.left < this.area.clientWidth ? panel.top : Infinity);
    if (y < FLAME_ROW || y > foot - (below + 1) * FLAME_ROW) scrollBy(0, y - innerHeight / 3);
    this.draw();
  }

  /** In the window. @param {Box} box */
  middleOf(box) {
    return this.area.getBoundingClientRect().top + (box.depth + 0.5) * FLAME_ROW;
  }

  draw() {
    const width = this.area.clientWidth;
    if (!this.shown || !width) return;
    const { graph, zoomed, painter } = this.shown;
    const lowest = Math.max((this.scrolled() + innerHeight) / FLAME_ROW, zoomed.depth);
    this.rows = graph.layOut(zoomed, width, lowest + FLAME_SPARE_ROWS);
    const fullHeight = (this.rows.length + 1) * FLAME_ROW;
    const height = Math.min(fullHeight, innerHeight);
    this.area.style.height = `${fullHeight}px`;
    const context = startDrawing(this.canvas, width, height);
    this.drawnAt = this.scrolled();
    const top = Math.min(this.drawnAt, fullHeight - height);
    context.translate(0, -top);
    const first = Math.max(0, Math.floor(top / FLAME_ROW) - 1);
    for (const row of this.rows.slice(first, Math.ceil((top + height) / FLAME_ROW)))
      for (const placed of row) painter.paint(context, placed, placed.box.depth < zoomed.depth);
    const cursor = this.canvas.matches(":focus-visible") && this.placed(this.cursor);
    if (cursor) painter.outline(context, cursor);
  }

  /** @param {MouseEvent} event */
  at(event) {
    const { left, top } = this.area.getBoundingClientRect();
    const x = event.x - left;
    const row = this.rows[Math.floor((event.y - top) / FLAME_ROW)];
    return row?.find((placed) => x >= placed.x && x < placed.x + placed.width);
  }

  /** @param {Box | undefined} box */
  placed(box) {
    return box && this.rows[box.depth]?.find((placed) => placed.box === box);
  }

  /** @param {Box | undefined} box */
  zoom(box) {
    if (box && this.shown)
      this.store.set({ ...this.shown.graph.addressOf(box), func: box.func, ...NO_PLACE });
  }

  /** @param {Placed | undefined} placed @param {number} x @param {number} y */
  describe(placed, x, y) {
    if (!placed || !this.shown) return hideTooltip();
    const { box } = placed;
    showTooltip(x, y, this.descriptionOf(this.shown.graph, box));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const here = this.placed(this.cursor) ?? this.rows[0]?.[0];
    if (!here || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") return this.zoom(here.box);
    const row = this.rows[here.box.depth];
    /** @type {Record<string, Placed | undefined>} */
    const moves = {
      ArrowLeft: row[row.indexOf(here) - 1],
      ArrowRight: row[row.indexOf(here) + 1],
      ArrowUp: this.placed(here.box.parent),
      ArrowDown: this.rows[here.box.depth + 1]?.find(({ box }) => box.parent === here.box),
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    const next = moves[event.key] ?? here;
    this.cursor = next.box;
    this.reveal(next.box, 0);
    this.describe(next, this.area.getBoundingClientRect().left + next.x, this.middleOf(next.box));
  }
}

/** What a box's tooltip says. @param {Graph} graph @param {Box} box */
function describeBox(graph, box) {
  const { profile } = graph.analysis;
  const func = profile.functions[box.func];
  const kind = swatch(KIND_NAMES[kindOfBox(profile, box)][0]);
  return [
    element("strong", {}, kind, func.name),
    element("p", { className: "faint" }, placeOf(profile, func)),
    ...graph.describe(box),
  ];
}
