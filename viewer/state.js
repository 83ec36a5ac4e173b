// All that the reader has chosen. It lives in the address, so the back button and links work.

const INITIAL_STATE = {
  view: "flame",
  /** A kind of time, or a view of the heap: a key of CLOCK_NAMES. */
  clock: "cpu",
  process: 0,
  thread: 0,
  label: "",
  /** The selected time, in microseconds; none while `to` is 0. */
  from: 0,
  to: 0,
  /** The time that the timeline spans, likewise. */
  spanFrom: 0,
  spanTo: 0,
  /** Whether wall time leaves out the waits that hold nothing up. */
  hideIdle: false,
  foldLibraries: false,
  foldNative: false,
  search: "",
  /** The frame zoomed in on: a node that runs through it, and its row. */
  zoomNode: 0,
  zoomDepth: 0,
  /** The selected function. */
  func: 0,
  /** The place that the source view was asked for. Without one it finds the costliest. */
  file: 0,
  line: 0,
  /** A column of the table, after a "-" when its order is reversed. */
  sort: "",
  /** "light", "dark", or "" to follow the system */
  theme: "",
};

/** @typedef {typeof INITIAL_STATE} State */

const NO_ZOOM = { zoomNode: 0, zoomDepth: 0 };
const NO_RANGE = { from: 0, to: 0 };
const NO_SPAN = { spanFrom: 0, spanTo: 0 };
const NO_PLACE = { file: 0, line: 0 };
const NO_FILTERS = { process: 0, thread: 0, label: "", ...NO_RANGE, ...NO_SPAN };

class Store {
  /** @param {Profile} profile @param {() => void} onChange */
  constructor(profile, onChange) {
    this.initial = { ...INITIAL_STATE, clock: profile.clock };
    /** @type {Record<string, number>} An address may outlive the profile that it was made for. */
    this.limits = {
      process: profile.processes.length,
      thread: profile.threads.length,
      zoomNode: profile.nodes.count,
      func: profile.functions.length,
      file: profile.files.length,
    };
    /** @type {Record<string, string[]>} */
    this.choices = { view: viewsOf(profile), clock: clocksOf(profile), theme: ["light", "dark"] };
    this.onChange = onChange;
    this.state = this.readAddress();
    /** What made the latest step in the history, if more of it can follow. */
    this.gesture = "";
    addEventListener("popstate", () => {
      this.gesture = "";
      this.state = this.readAddress();
      onChange();
    });
  }

  /** @returns {State} */
  readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    /** @type {Record<string, string | number | boolean>} */
    const state = { ...this.initial };
    for (const [key, text] of given) {
      const type = typeof state[key];
      if (type === "boolean") state[key] = text === "true";
      if (type === "string" && (this.choices[key]?.includes(text) ?? true)) state[key] = text;
      if (
        type === "number" &&
        /^\d+$/.test(text) &&
        +text < (this.limits[key] ?? Number.MAX_SAFE_INTEGER)
      )
        state[key] = +text;
    }
    return /** @type {State} */ (state);
  }

  /**
   * @param {Partial<State>} change
   * @param {string} [gesture] changes in a row with the same one, such as the letters of a search,
   *     are one step for the back button
   */
  set(change, gesture = "") {
    const old = this.address();
    this.state = { ...this.state, ...change };
    const address = this.address();
    if (address === old) return;
    const continues = gesture && gesture === this.gesture;
    this.gesture = gesture;
    this.onChange();
    // A frame made from text, as in a notebook, has no address of its own to keep the state in.
    if (location.protocol === "about:") return;
    history[continues ? "replaceState" : "pushState"](null, "", `#${address}`);
  }

  address() {
    const changed = Object.entries(this.state).filter(
      ([key, value]) => value !== this.initial[/** @type {keyof State} */ (key)],
    );
    return new URLSearchParams(changed.map(([key, value]) => [key, `${value}`])).toString();
  }
}
