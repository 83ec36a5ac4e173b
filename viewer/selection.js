// Choosing a stretch of time on the timeline, by dragging or with the keys.

/** A shorter drag is a click, which clears the selection. */
const DRAG_PIXELS = 3;

class TimeSelection {
  /**
   * @param {Store} store @param {Profile} profile
   * @param {(time: number, y: number) => string} describe
   */
  constructor(store, profile, describe) {
    this.store = store;
    this.profile = profile;
    this.tracks = byId("tracks");
    /** @type {number | undefined} Where the drag began. */
    this.anchor = undefined;

    this.tracks.onpointerdown = (event) => {
      if (event.button) return;
      this.anchor = event.x;
      this.tracks.setPointerCapture(event.pointerId);
    };
    this.tracks.onpointermove = (event) => {
      const text = describe(
        this.timeAt(event.x),
        event.y - this.tracks.getBoundingClientRect().top,
      );
      showTooltip(event.x, event.y, [element("p", {}, text)]);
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
    byId("magnify").onclick = () => {
      const { from, to } = this.canMagnify(store.state) ? store.state : NO_RANGE;
      store.set({ spanFrom: from, spanTo: to });
    };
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
    const least = event.shiftKey ? from + 1 - to : span.from - from;
    const shift = Math.max(least, Math.min(direction * step, span.to - to));
    this.store.set({ from: event.shiftKey ? from : from + shift, to: to + shift }, true);
  }

  /** @param {{from: number, to: number}} range */
  canMagnify({ from, to }) {
    const span = spanOf(this.profile, this.store.state);
    return to > 0 && (from !== span.from || to !== span.to);
  }

  /** @param {{from: number, to: number}} range */
  show(range) {
    const { from, to } = range;
    const { tick } = this.profile;
    const span = spanOf(this.profile, this.store.state);
    const marker = byId("selection");
    marker.hidden = !to;
    marker.style.left = `${(100 * (from - span.from)) / (span.to - span.from)}%`;
    marker.style.width = `${(100 * (to - from)) / (span.to - span.from)}%`;
    /** @param {number} time */
    const moment = (time) => formatMoment(time * tick, (Math.max(1, to - from) * tick) / 1000);
    byId("range").textContent = to ? `${moment(from)} to ${moment(to)}` : "Drag to select a time";
    byId("range").className = to ? "" : "faint";
    byId("magnify").hidden = !this.canMagnify(range) && !this.store.state.spanTo;
    byId("magnify").textContent = this.canMagnify(range) ? "Magnify" : "Show the whole run";
  }
}
