// The filters, the tabs and the search field.

/** @type {Record<string, string>} */
const VIEW_NAMES = {
  flame: "Flame graph",
  inverted: "Inverted",
  table: "Functions",
  source: "Source",
};
/** Menus of this many choices are filled only once they are used. */
const LONG_MENU = 1000;

/** @param {Profile} profile */
function viewsOf(profile) {
  return Object.keys(VIEW_NAMES).filter((view) => view !== "source" || !profile.diff);
}

/** The kinds of time that the profile tells apart. @param {Profile} profile */
function clocksOf({ nodes, wall }) {
  let states = 0;
  for (let n = 1; n < nodes.count; n++) if (nodes.state[n]) states |= 1 << nodes.state[n];
  return Object.keys(CLOCK_NAMES).filter(
    (clock) => clock === "cpu" || (clock === "wall" && wall) || states & statesOf(clock),
  );
}

/** Each view has a tree of its own, so a zoom does not carry over. @param {Store} store @param {string} view */
function switchView(store, view) {
  if (view !== store.state.view) store.set({ view, ...NO_ZOOM });
}

class Controls {
  /** @param {Store} store @param {Profile} profile @param {number[]} threads see rankThreads() */
  constructor(store, profile, threads) {
    this.store = store;
    /** @type {((state: State) => void)[]} */
    this.updates = [];
    this.clocks = clocksOf(profile);
    this.addButtons("clock", "clock", this.clocks, CLOCK_NAMES, (clock) => store.set({ clock }));
    this.addButtons("views", "view", viewsOf(profile), VIEW_NAMES, (view) =>
      switchView(store, view),
    );

    const processes = [...new Set(threads.map((t) => profile.threads[t].process))];
    const labels = [...new Set(profile.labelSets.flat())].sort();
    /** @param {number} t */
    const threadTitle = (t) => {
      const { process, name, tid } = profile.threads[t];
      const owner = processes.length > 1 ? ` in ${processName(profile, process)}` : "";
      return threadName(profile, t) + (name ? ` (${tid})` : "") + owner;
    };
    this.addMenu(
      "process",
      "All processes",
      processes.length > 1,
      processes.map((p) => [p, processName(profile, p)]),
      (value) => ({ process: +value, thread: 0 }),
    );
    this.addMenu(
      "thread",
      "All threads",
      threads.length > 1,
      threads.map((t) => [t, threadTitle(t)]),
      (value) => ({ thread: +value, process: 0 }),
    );
    this.addMenu(
      "label",
      "All labels",
      labels.length > 0,
      labels.map((label) => [label, label]),
      (label) => ({ label }),
    );

    /** @param {number} kind */
    const has = (kind) => profile.functions.some((func) => func.kind === kind);
    this.addCheckbox("fold-libraries", "foldLibraries", has(Kind.library));
    this.addCheckbox("fold-native", "foldNative", has(Kind.native));
    byId("clear-filters").onclick = () => store.set(NO_FILTERS);

    const search = /** @type {HTMLInputElement} */ (byId("search"));
    search.oninput = () =>
      store.set({ search: search.value }, !!store.state.search && !!search.value);
    this.updates.push((state) => (search.value = state.search));
  }

  /**
   * @param {string} id @param {"clock" | "view"} key @param {string[]} values
   * @param {Record<string, string>} names @param {(value: string) => void} choose
   */
  addButtons(id, key, values, names, choose) {
    for (const value of values) {
      const button = element("button", { onclick: () => choose(value) }, names[value]);
      byId(id).append(button);
      this.updates.push((state) => (button.ariaPressed = `${state[key] === value}`));
    }
  }

  /**
   * @param {"process" | "thread" | "label"} key @param {string} all @param {boolean} useful
   * @param {[value: string | number, name: string][]} choices
   * @param {(value: string) => Partial<State>} change
   */
  addMenu(key, all, useful, choices, change) {
    const menu = /** @type {HTMLSelectElement} */ (byId(key));
    const fill = () => {
      if (menu.length > 1) return;
      const options = document.createDocumentFragment();
      for (const [value, name] of choices) options.append(new Option(name, `${value}`));
      menu.append(options);
    };
    menu.append(new Option(all, ""));
    menu.hidden = !useful;
    menu.onfocus = menu.onpointerdown = fill;
    menu.onchange = () => this.store.set(change(menu.value));
    this.updates.push((state) => {
      if (state[key] || choices.length < LONG_MENU) fill();
      menu.value = `${state[key] || ""}`;
    });
  }

  /** @param {string} id @param {"foldLibraries" | "foldNative"} key @param {boolean} useful */
  addCheckbox(id, key, useful) {
    const box = /** @type {HTMLInputElement} */ (byId(id));
    /** @type {HTMLElement} */ (box.parentElement).hidden = !useful;
    box.onchange = () => this.store.set({ [key]: box.checked });
    this.updates.push((state) => (box.checked = state[key]));
  }

  /** @param {Analysis} analysis @param {Matches | undefined} matches */
  show(analysis, matches) {
    const { state } = this.store;
    const { profile, weights } = analysis;
    for (const update of this.updates) update(state);
    byId("clear-filters").hidden = !(state.process || state.thread || state.label || state.to);
    const total = profile.diff
      ? describeTime(analysis, weights.total[0], weights.before)
      : formatTime(weights.total[0]);
    byId("total").textContent = `${CLOCK_NAMES[state.clock]} time ${total}`;
    byId("matched").textContent = matches
      ? `${describeTime(analysis, matches.time, matches.before)} in ${formatCount(matches.count, "function")}`
      : "";
  }
}
