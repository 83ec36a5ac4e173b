// Choosing a stretch of time on the timeline, by dragging or with the keys.

/** A shorter drag is a click, which clears the selection. */
const DRAG_PIXELS = 3;

class TimeSelection {
  /**
   * @param {Store} store @param {Profile} profile
   * @param {(time: number, y: number) => Node[]} describe
   */
  constructor(store, profile, describe) {
    this.store = store;
    this.profile = profile;
    this.tracks = byId("tracks");
    /** @type {number | undefined} Where the drag began. */
    this.anchor = undefined;
    this.presses = 0;

    this.tracks.onpointerdown = (event) => {
      if (event.button) return;
      this.anchor = event.x;
      this.tracks.setPointerCapture(event.pointerId);
    };
    this.tracks.onpointermove = (event) => {
      const y = event.y - this.tracks.getBoundingClientRect().top;
      showTooltip(event.x, event.y, describe(this.timeAt(event.x), y));
      if (this.anchor !== undefined) this.show(this.dragged(this.anchor, event.x));
    };
    this.tracks.onpointerup = (event) => {
      if (this.anchor !== undefined) store.set(this.dragged(this.anchor, event.x));
    };
    this.tracks.onlostpointercapture = () => {
      this.anchor = undefined;
      this.show(store.state);
    };
    this.tracks.onpointerleave = hideTooltip;
    this.tracks.onkeydown = (event) => this.press(event);
    byId("magnify").onclick = () =>
      store.set({ spanFrom: store.state.from, spanTo: store.state.to });
    byId("unmagnify").onclick = () => store.set(NO_SPAN);
  }

  /** @param {number} x */
  timeAt(x) {
    const { left, width } = this.tracks.getBoundingClientRect();
    const { from, to } = spanOf(this.profile, this.store.state);
    return Math.round(from + Math.max(0, Math.min(1, (x - left) / width)) * (to - from));
  }

  /** @param {number} start @param {number} end */
  dragged(start, end) {
    const from = this.timeAt(Math.min(start, end));
    const to = this.timeAt(Math.max(start, end));
    return Math.abs(end - start) < DRAG_PIXELS || to === from ? NO_RANGE : { from, to };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const span = spanOf(this.profile, this.store.state);
    const step = Math.ceil((span.to - span.from) / 20);
    const { from, to } = this.store.state;
    if (!to) return this.store.set({ from: span.from, to: span.from + step });
    // A selection that is narrower than two steps shrinks by half, while it can still be seen.
    const slack = to - from > step / 10 ? Math.floor((to - from) / 2) : 0;
    const least = event.shiftKey ? -slack : span.from - from;
    const shift = Math.max(least, Math.min(direction * step, span.to - to));
    // Each press is a step for the back button, however long the key is held.
    this.presses += +!event.repeat;
    const change = { from: event.shiftKey ? from : from + shift, to: to + shift };
    this.store.set(change, `press ${this.presses}`);
  }

  /** @param {{from: number, to: number}} range */
  canMagnify({ from, to }) {
    const span = spanOf(this.profile, this.store.state);
    return to > 0 && (from !== span.from || to !== span.to);
  }

  /** @param {{from: number, to: number}} range */
  show(range) {
    const { from, to } = range;
    const span = spanOf(this.profile, this.store.state);
    const marker = byId("selection");
    marker.hidden = !to;
    marker.style.left = `${(100 * (from - span.from)) / (span.to - span.from)}%`;
    marker.style.width = `${(100 * (to - from)) / (span.to - span.from)}%`;
    byId("range").textContent = to ? formatRange(range) : "Drag to select a time";
    byId("range").className = to ? "" : "faint";
    byId("magnify").hidden = !this.canMagnify(range);
    byId("unmagnify").hidden = !this.store.state.spanTo;
  }
}
