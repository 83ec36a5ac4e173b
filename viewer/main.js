// Starts the page, and brings every part up to date after each change of state.

/** @param {string} problem */
function showProblem(problem) {
  byId("problem").textContent = problem;
  byId("problem").hidden = false;
}

/** What is said in place of a view that has nothing to show; "" if it has.
 * @param {string} view @param {Weights} weights @param {boolean} ofRequest */
function whyEmpty(view, { total, clock, heap }, ofRequest) {
  if (view === "requests" || (view === "chart" && ofRequest && !heap)) return "";
  if (!total[0]) return `No ${heap ? "memory" : "time"} of this kind passes the filters.`;
  if (view === "chart" && heap)
    return "Only time has an order. The timeline shows the heap over time.";
  if (view === "chart" && clock === "awaiting")
    return "Tasks await side by side, so they have no one order. Choose CPU or wall time.";
  return "";
}

/** @param {Profile} profile @returns {() => void} what draws the page */
function startViews(profile) {
  const store = new Store(profile, render);
  const threads = rankThreads(profile);
  const controls = new Controls(store, profile, threads);
  const timeline = profile.duration ? new Timeline(store, profile, threads) : undefined;
  const flame = new FlameGraph(store);
  const table = new FunctionTable(store);
  const search = new SearchField(store);
  const latest = {
    filters: remembered((/** @type {string} */ text) => /** @type {Filters} */ (JSON.parse(text))),
    weigh: remembered(weigh),
    weighWaits: remembered((/** @type {Filters} */ filters) =>
      weigh(profile, { ...filters, clock: "wall" }),
    ),
    fold: remembered(fold),
    analyse: remembered(analyse),
    matchingFunctions: remembered(matchingFunctions),
    matchesOf: remembered(matchesOf),
    costliestLines: remembered(costliestLines),
    showDetails: remembered(showDetails),
    showSource: remembered(showSource),
    boxTree: rememberedNew(BoxTree),
    timeChart: rememberedNew(TimeChart),
    requestChart: rememberedNew(RequestChart),
  };

  /** @param {Analysis} analysis @param {Filters} filters @returns {Graph} */
  function graphOf(analysis, filters) {
    const { state } = store;
    if (state.view !== "chart") return latest.boxTree(analysis, state.view === "inverted");
    const { from, to } = state.to > state.from ? state : spanOf(profile, state);
    const make = requestWith(profile, state.label) ? latest.requestChart : latest.timeChart;
    return make(analysis, filters, from, to);
  }

  function render() {
    const { state } = store;
    const { view, clock, label, func } = state;
    // The object stays the same one while the filters do, so that nothing is worked out twice.
    const filters = latest.filters(JSON.stringify(state, FILTER_KEYS));
    const weights = latest.weigh(profile, filters);
    const owner = latest.fold(profile, state.foldLibraries, state.foldNative);
    const analysis = latest.analyse(profile, weights, owner);
    const matches = state.search
      ? latest.matchesOf(analysis, latest.matchingFunctions(profile, state.search))
      : undefined;
    const notice = whyEmpty(view, weights, !!requestWith(profile, label));
    const shown = notice ? "" : view;
    const graph = GRAPH_VIEWS.includes(shown) ? graphOf(analysis, filters) : undefined;

    hideTooltip();
    byId("nothing").textContent = notice;
    byId("flame-view").hidden = !graph;
    byId("chart-heading").hidden = shown !== "chart";
    byId("table-view").hidden = shown !== "table";
    byId("source-view").hidden = shown !== "source";
    byId("requests-view").hidden = shown !== "requests";
    controls.show(analysis);
    search.show(analysis, matches, graph instanceof BoxTree ? graph : undefined);
    const lines = view === "source" ? latest.costliestLines(analysis, matches) : undefined;
    latest.showDetails(store, analysis, func, lines);
    timeline?.show(`${isDark()} ${innerWidth} ${devicePixelRatio}`);
    if (graph instanceof TimeChart) graph.showHeading();
    if (graph) flame.show(graph, new FlamePainter(analysis, matches));
    if (shown === "table") table.show(analysis, matches);
    if (lines && !notice) {
      const withWaits = clock === "cpu" ? latest.weighWaits(filters) : weights;
      latest.showSource(store, analysis, withWaits, lines, func, state.file, state.line);
    }
  }

  byId("main").hidden = byId("theme").hidden = false;
  byId("timeline").hidden = !timeline;
  byId("kind-legend").append(...kindLegend(profile));
  showFindings(profile, (link) => followLink(store, profile, link));
  showRequests(store, profile);
  listenToKeys(store, viewsOf(profile), controls.clocks);
  return render;
}

async function start() {
  byId("show-help").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  let profile;
  try {
    profile = await unpackProfile(byId("profile").dataset.packed ?? "");
  } catch {
    return showProblem("This page was cut short or damaged, so its profile cannot be read.");
  }
  showSummary(profile);
  if (!profile.samples.node.length && !profile.heap.time.length)
    return showProblem("This profile has no samples.");
  const render = startViews(profile);
  render();
  addEventListener("resize", render);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
}

addEventListener("DOMContentLoaded", start);
