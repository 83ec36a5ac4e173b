// The filters and the tabs.

/** @type {Record<string, string>} */
const VIEW_NAMES = {
  flame: "Flame graph",
  inverted: "Inverted",
  table: "Functions",
  source: "Source",
  chart: "Time order",
  requests: "Requests",
};
/** The views that draw boxes. */
const GRAPH_VIEWS = ["flame", "inverted", "chart"];
/** Menus of this many choices are filled only once they are used. */
const LONG_MENU = 1000;

/** @param {Profile} profile */
function viewsOf(profile) {
  /** @type {Record<string, boolean>} */
  const lacking = {
    source: !!profile.diff,
    chart: !profile.duration,
    requests: !profile.routes.length,
  };
  return Object.keys(VIEW_NAMES).filter((view) => !lacking[view]);
}

/** The kinds of time that the profile tells apart, and its views of the heap. @param {Profile} profile */
function clocksOf({ nodes, heap, diff, clock: first }) {
  // A comparison of heaps is made for one view of them.
  if (diff && isHeapView(first)) return [first];
  let states = 0;
  for (let n = 1; n < nodes.count; n++) if (nodes.state[n]) states |= 1 << nodes.state[n];
  return Object.keys(CLOCK_NAMES).filter((clock) => {
    if (clock === first || clock === "cpu") return true;
    return isHeapView(clock) ? heap.time.length : states & statesOf(clock);
  });
}

/** Each view has a tree of its own, so a zoom does not carry over. @param {Store} store @param {string} view */
function switchView(store, view) {
  if (view !== store.state.view) store.set({ view, ...NO_ZOOM });
}

/** A chosen thread stays chosen, unless it is of another process.
 * @param {Store} store @param {Profile} profile @param {number} process */
function chooseProcess(store, profile, process) {
  const { thread } = store.state;
  store.set({
    process,
    thread: !process || profile.threads[thread].process === process ? thread : 0,
  });
}

/** @param {Analysis} analysis */
function describeTotal(analysis) {
  const { total, before, clock, heap } = analysis.weights;
  const name = CLOCK_NAMES[clock] + (isHeapView(clock) ? "" : " time");
  if (analysis.profile.diff) return `${name} ${describeTime(analysis, total[0], before)}`;
  if (!heap) return `${name} ${formatTime(total[0])}`;
  if (clock === "allocated") return `${formatBytes(total[0])} allocated`;
  const held = `${formatBytes(total[0])} held at`;
  if (clock === "peak" || heap.moment < analysis.profile.duration)
    return `${held} ${formatMoment(heap.moment, 1000)}`;
  // Processes end at different times, so their sum can be more than the peak.
  const ended = analysis.profile.heapRecordings.filter(({ isLive }) => isLive);
  return `${held} the end${ended.length > 1 ? " of each process" : ""}`;
}

class Controls {
  /** @param {Store} store @param {Profile} profile @param {number[]} threads see rankThreads() */
  constructor(store, profile, threads) {
    this.store = store;
    this.profile = profile;
    /** @type {((state: State) => void)[]} */
    this.updates = [];
    this.clocks = clocksOf(profile);
    this.addButtons("clock", "clock", this.clocks, CLOCK_NAMES, (clock) => store.set({ clock }));
    this.addButtons("views", "view", viewsOf(profile), VIEW_NAMES, (view) =>
      switchView(store, view),
    );

    const processes = [...new Set(threads.map((t) => profile.threads[t].process))];
    const labels = [...new Set(profile.labelSets.flat())];
    /** @param {number} t */
    const processOf = (t) => profile.threads[t].process;
    this.addMenu("process", "All processes", processes.length > 1, () =>
      processes.map((p) => [p, processName(profile, p)]),
    );
    this.addMenu("thread", "All threads", threads.length > 1, (process) =>
      threads
        .filter((t) => !process || processOf(t) === process)
        .map((t) => {
          const owner =
            processes.length > 1 && !process ? ` in ${processName(profile, processOf(t))}` : "";
          return [t, threadTitle(profile, t) + owner];
        }),
    );
    this.addMenu("label", "All labels", labels.length > 0, () =>
      labels.sort(inNaturalOrder).map((label) => [label, label]),
    );

    /** @param {number} kind */
    const has = (kind) => profile.functions.some((func) => func.kind === kind);
    const [hasLibraries, hasNative] = [has(Kind.library), has(Kind.native)];
    this.addCheckbox("fold-libraries", "foldLibraries", () => hasLibraries || hasNative);
    this.addCheckbox("fold-native", "foldNative", () => hasNative);
    this.addCheckbox("hide-idle", "hideIdle", ({ clock }) => clock === "wall" && !!profile.idle);
    byId("clear-filters").onclick = () => store.set(NO_FILTERS);
    byId("theme").onclick = () => store.set({ theme: isDark() ? "light" : "dark" });
    this.updates.push((state) => (document.documentElement.dataset.theme = state.theme));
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
   * @param {(process: number) => [value: string | number, name: string][]} list the choices, given
   *     the process that is chosen
   */
  addMenu(key, all, useful, list) {
    const { store, profile } = this;
    const menu = /** @type {HTMLSelectElement} */ (byId(key));
    const choicesFor = remembered(list);
    const choices = () => choicesFor(key === "thread" ? store.state.process : 0);
    const fill = remembered((/** @type {ReturnType<typeof list>} */ listed) => {
      menu.replaceChildren(new Option(all, ""));
      for (const [value, name] of listed) menu.append(new Option(name, `${value}`));
    });
    menu.hidden = !useful;
    menu.onfocus = menu.onpointerdown = () => fill(choices());
    menu.onchange = () => {
      if (key === "process") chooseProcess(store, profile, +menu.value);
      else store.set({ [key]: key === "label" ? menu.value : +menu.value });
    };
    this.updates.push((state) => {
      const isNeeded =
        state[key] || menu === document.activeElement || choices().length < LONG_MENU;
      fill(isNeeded ? choices() : []);
      menu.value = `${state[key] || ""}`;
    });
  }

  /** @param {string} id @param {"foldLibraries" | "foldNative" | "hideIdle"} key
   * @param {(state: State) => boolean} isUseful */
  addCheckbox(id, key, isUseful) {
    const box = /** @type {HTMLInputElement} */ (byId(id));
    box.onchange = () => this.store.set({ [key]: box.checked });
    this.updates.push((state) => {
      box.checked = state[key];
      /** @type {HTMLElement} */ (box.parentElement).hidden = !isUseful(state);
    });
  }

  /** @param {Analysis} analysis */
  show(analysis) {
    const { state } = this.store;
    for (const update of this.updates) update(state);
    byId("clear-filters").hidden = !(
      state.process ||
      state.thread ||
      state.label ||
      state.to ||
      state.spanTo
    );
    byId("total").textContent = describeTotal(analysis);
  }
}
