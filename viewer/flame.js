// The flame graph: where its boxes go, and what pointer and keys do to them.

const FLAME_ROW = 20;
/** Rows laid out past the window's edge, so that the page can scroll on to them. */
const FLAME_SPARE_ROWS = 12;

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {number} [narrowFrom] where its children start that are too narrow to draw
 * @property {number} [narrowTo]
 */

class FlameGraph {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.area = byId("flame");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
    /** @type {{tree: BoxTree, zoomed: Box, painter: FlamePainter} | undefined} */
    this.shown = undefined;
    /** @type {Placed[][]} */
    this.rows = [];
    /** @type {Box | undefined} Where the keyboard is. */
    this.cursor = undefined;
    this.drawnAt = 0;

    this.canvas.onpointermove = (event) => this.describe(this.at(event), event.x, event.y);
    this.canvas.onpointerleave = hideTooltip;
    this.canvas.onclick = (event) => this.zoom(this.at(event)?.box);
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onfocus = () => this.canvas.matches(":focus-visible") && this.draw();
    this.canvas.onblur = () => {
      hideTooltip();
      this.draw();
    };
    addEventListener("scroll", () => this.scrolled() !== this.drawnAt && this.draw());
    byId("unzoom").onclick = () => store.set(NO_ZOOM);
  }

  /** @param {BoxTree} tree @param {FlamePainter} painter */
  show(tree, painter) {
    const zoomed = tree.find(this.store.state.zoomNode, this.store.state.zoomDepth);
    if (zoomed !== this.shown?.zoomed) this.cursor = zoomed;
    this.shown = { tree, zoomed, painter };
    byId("unzoom").hidden = !zoomed.parent;
    this.draw();
  }

  /** How much of the graph is above the window. */
  scrolled() {
    return Math.max(0, -this.area.getBoundingClientRect().top);
  }

  /** @param {BoxTree} tree @param {Box} zoomed @param {number} width @param {number} limit in rows */
  layOut(tree, zoomed, width, limit) {
    /** @type {Placed[][]} */
    const rows = [];
    for (let box = /** @type {Box | undefined} */ (zoomed); box; box = box.parent)
      rows.push([{ box, x: 0, width }]);
    rows.reverse();
    const scale = width / zoomed.time;
    while (rows.length < Math.max(limit, zoomed.depth + FLAME_SPARE_ROWS)) {
      /** @type {Placed[]} */
      const row = [];
      for (const parent of rows[rows.length - 1]) {
        let x = parent.x;
        for (const box of tree.childrenOf(parent.box)) {
          if (box.time * scale >= 1) row.push({ box, x, width: box.time * scale });
          else parent.narrowFrom ??= x;
          x += box.time * scale;
        }
        parent.narrowTo = x;
      }
      if (!row.length) break;
      rows.push(row);
    }
    return rows;
  }

  draw() {
    const width = this.area.clientWidth;
    if (!this.shown || !width) return;
    const { tree, zoomed, painter } = this.shown;
    const limit = (this.scrolled() + innerHeight) / FLAME_ROW + FLAME_SPARE_ROWS;
    this.rows = this.layOut(tree, zoomed, width, limit);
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
    const cursor = this.canvas.matches(":focus-visible") && this.placeOf(this.cursor);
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
  placeOf(box) {
    return box && this.rows[box.depth]?.find((placed) => placed.box === box);
  }

  /** @param {Box | undefined} box */
  zoom(box) {
    if (box && this.shown) this.store.set({ ...this.shown.tree.addressOf(box), func: box.func });
  }

  /** @param {Placed | undefined} placed @param {number} x @param {number} y */
  describe(placed, x, y) {
    if (!placed || !this.shown) return hideTooltip();
    const { box } = placed;
    const { analysis } = this.shown.tree;
    const func = analysis.profile.functions[box.func];
    const kind = swatch(KIND_NAMES[kindOfBox(analysis.profile, box)][0]);
    showTooltip(x, y, [
      element("strong", {}, kind, func.name),
      element("p", { className: "faint" }, placeOf(analysis.profile, func)),
      element("p", {}, describeTime(analysis, box.time, box.before)),
    ]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const here = this.placeOf(this.cursor) ?? this.rows[0]?.[0];
    if (!here || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") return this.zoom(here.box);
    const row = this.rows[here.box.depth];
    /** @type {Record<string, Placed | undefined>} */
    const moves = {
      ArrowLeft: row[row.indexOf(here) - 1],
      ArrowRight: row[row.indexOf(here) + 1],
      ArrowUp: this.placeOf(here.box.parent),
      ArrowDown: this.placeOf(here.box.children?.[0]),
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    const next = moves[event.key] ?? here;
    this.cursor = next.box;
    const middle = () => this.area.getBoundingClientRect().top + (next.box.depth + 0.5) * FLAME_ROW;
    if (middle() < FLAME_ROW || middle() > innerHeight - FLAME_ROW)
      scrollBy(0, middle() - innerHeight / 2);
    this.draw();
    this.describe(next, this.area.getBoundingClientRect().left + next.x, middle());
  }
}
