// Starts the page, and brings every part up to date after each change of state.

/** Findings quote source in backquotes. @param {string} finding */
function findingItem(finding) {
  const parts = finding.split(/`([^`]+)`/);
  return element("li", {}, ...parts.map((part, i) => (i % 2 ? element("code", {}, part) : part)));
}

/** @param {Profile} profile */
function showSummary(profile) {
  document.title = `${profile.title} · vmprof`;
  byId("title").textContent = byId("title").title = profile.title;
  byId("findings").append(...profile.findings.filter(Boolean).map(findingItem));
  byId("warning").textContent = profile.warning;
  byId("trust").textContent = profile.trust;
  const sources = profile.files.filter((file) => file.text !== undefined).length;
  byId("source-notice").hidden = !sources;
  byId("source-notice").append(
    `This page holds the source text of ${formatCount(sources, "file")}. To share it without, make it with `,
    element("code", {}, "--no-source"),
    ".",
  );
}

/** @param {string} problem */
function showProblem(problem) {
  byId("problem").textContent = problem;
  byId("problem").hidden = false;
}

/** @param {Profile} profile @returns {() => void} what draws the page */
function startViews(profile) {
  const store = new Store(profile, render);
  const threads = rankThreads(profile);
  const controls = new Controls(store, profile, threads);
  const timeline = profile.ticks ? new Timeline(store, profile, threads) : undefined;
  const flame = new FlameGraph(store);
  const table = new FunctionTable(store);
  const latest = {
    weigh: remembered(weigh),
    weighWaits: remembered(weigh),
    fold: remembered(fold),
    analyse: remembered(analyse),
    matchesOf: remembered(matchesOf),
    showDetails: remembered(showDetails),
    showSource: remembered(showSource),
    boxTree: remembered(
      /** @param {Analysis} analysis @param {boolean} inverted */
      (analysis, inverted) => new BoxTree(analysis, inverted),
    ),
  };

  function render() {
    const { state } = store;
    const { view, clock, process, thread, label, from, to } = state;
    const weights = latest.weigh(profile, clock, process, thread, label, from, to);
    const owner = latest.fold(profile, state.foldLibraries, state.foldNative);
    const analysis = latest.analyse(profile, weights, owner);
    const matches = latest.matchesOf(analysis, state.search);
    const isFlame = view === "flame" || view === "inverted";
    const isEmpty = view !== "source" && !weights.total[0];

    hideTooltip();
    byId("nothing").hidden = !isEmpty;
    byId("flame-view").hidden = isEmpty || !isFlame;
    byId("table-view").hidden = isEmpty || view !== "table";
    byId("source-view").hidden = view !== "source";
    controls.show(analysis, matches);
    latest.showDetails(store, analysis, state.func);
    timeline?.show(`${isDark()} ${innerWidth} ${devicePixelRatio}`);
    if (isFlame)
      flame.show(
        latest.boxTree(analysis, view === "inverted"),
        new FlamePainter(analysis, matches),
      );
    if (view === "table") table.show(analysis, matches);
    if (view === "source") {
      const cpu = clock === "cpu";
      const all = cpu
        ? latest.weighWaits(profile, "wall", process, thread, label, from, to)
        : weights;
      latest.showSource(store, profile, all, state.file, state.func, cpu);
    }
  }

  byId("main").hidden = false;
  byId("timeline").hidden = !timeline;
  byId("kind-legend").append(...kindLegend(profile));
  listenToKeys(store, viewsOf(profile), controls.clocks);
  return render;
}

async function start() {
  byId("show-help").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  byId("theme").onclick = switchTheme;
  let profile;
  try {
    profile = await unpackProfile(byId("profile").dataset.packed ?? "");
  } catch {
    return showProblem("This page was cut short or damaged, so its profile cannot be read.");
  }
  showSummary(profile);
  if (!profile.samples.node.length) return showProblem("This profile has no samples.");
  const render = startViews(profile);
  render();
  addEventListener("resize", render);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
  byId("theme").addEventListener("click", render);
}

addEventListener("DOMContentLoaded", start);
