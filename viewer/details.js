// The side panel: the selected function with its callers and callees, or else the top functions.

const DETAILS_ROWS = 12;

/**
 * @param {Store} store @param {Analysis} analysis @param {string} title
 * @param {Neighbour[]} entries
 */
function rankedList(store, { profile, weights }, title, entries) {
  if (!entries.length) return [];
  /** @param {Neighbour} entry */
  const row = ({ func, time, before }) =>
    element(
      "tr",
      {},
      functionCell(store, profile, func),
      profile.diff ? changeCell(changeOf(time, before)) : shareCell(time, weights.total[0]),
    );
  const body = element("tbody", {}, ...entries.slice(0, DETAILS_ROWS).map(row));
  const left = entries.length - DETAILS_ROWS;
  const more = element("button", { className: "plain faint", hidden: left <= 0 }, `${left} more`);
  more.onclick = () => {
    for (const entry of entries.slice(DETAILS_ROWS)) body.append(row(entry));
    more.hidden = true;
  };
  return [element("h3", {}, title), element("table", { ariaLabel: title }, body), more];
}

/** @param {Store} store @param {Analysis} analysis */
function topFunctions(store, analysis) {
  const { profile, totals } = analysis;
  /** @param {Neighbour} entry */
  const size = ({ time, before }) => Math.abs(changeOf(time, before));
  const entries = activeFunctions(analysis)
    .map((func) => ({ func, time: totals.self[func], before: totals.selfBefore[func] }))
    .filter((entry) => size(entry) >= 0.5)
    .sort((a, b) => size(b) - size(a));
  const title = profile.diff ? "Largest changes in self time" : "Most self time";
  return [
    ...rankedList(store, analysis, title, entries.slice(0, DETAILS_ROWS)),
    element("p", { className: "faint" }, "Select a function to see its callers and callees."),
  ];
}

/** @param {Store} store @param {Analysis} analysis @param {number} f */
function functionDetails(store, analysis, f) {
  const { profile, totals } = analysis;
  const func = profile.functions[f];
  const { callers, callees } = neighboursOf(analysis, f);
  /** @param {string} name @param {number} time @param {number} before */
  const figure = (name, time, before) =>
    element(
      "p",
      { hidden: func.kind === Kind.waiting },
      element("span", { className: "faint" }, `${name} `),
      describeTime(analysis, time, before),
    );
  const showSource = () => store.set({ view: "source", file: 0 });
  const hasLines = !profile.diff && (func.line > 0 || profile.files[func.file].language !== "");
  return [
    element("h2", {}, swatch(KIND_NAMES[func.kind][0]), func.name),
    element("p", { className: "faint" }, placeOf(profile, func)),
    figure("Self", totals.self[f], totals.selfBefore[f]),
    figure("Total", totals.total[f], totals.totalBefore[f]),
    element(
      "div",
      { className: "actions" },
      element("button", { onclick: showSource, hidden: !hasLines }, "Show source"),
      element("button", { onclick: () => store.set({ func: 0 }) }, "Deselect"),
    ),
    ...rankedList(store, analysis, "Callers", callers),
    ...rankedList(store, analysis, "Callees", callees),
  ];
}

/** @param {Store} store @param {Analysis} analysis @param {number} func */
function showDetails(store, analysis, func) {
  refill(
    byId("details"),
    func ? functionDetails(store, analysis, func) : topFunctions(store, analysis),
  );
}
