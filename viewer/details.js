// The side panel: the selected function with its callers and callees, or else what costs most.

const DETAILS_ROWS = 12;

/**
 * A table of the first entries, and a button for more.
 * @template Entry
 * @param {string} title @param {Entry[]} entries @param {(entry: Entry) => HTMLElement[]} cellsOf
 */
function rankedList(title, entries, cellsOf) {
  if (!entries.length) return [];
  const body = element("tbody", {});
  const more = element("button", { className: "plain faint" });
  /** @param {number} count */
  const extend = (count) => {
    for (const entry of entries.slice(body.rows.length, count))
      body.append(element("tr", {}, ...cellsOf(entry)));
    more.hidden = count >= entries.length;
    more.textContent = `${formatInteger(entries.length - count)} more`;
    more.onclick = () => extend(count * 8);
  };
  extend(DETAILS_ROWS);
  return [element("h3", {}, title), element("table", { ariaLabel: title }, body), more];
}

/** @param {Store} store @param {Analysis} analysis @param {string} title @param {Neighbour[]} entries
 * @param {boolean} [areSelfTimes] */
function functionList(store, analysis, title, entries, areSelfTimes) {
  return rankedList(title, entries, ({ func, time, before }) => {
    const { profile, weights } = analysis;
    const cell = profile.diff
      ? changeCell(changeOf(time, before), weights)
      : shareCell(time, weights);
    if (areSelfTimes) withFunctionTooltip(cell, analysis, func, "self");
    return [functionCell(store, analysis, func), cell];
  });
}

/** The panel stays in sight as the page scrolls, but the view may not have.
 * @param {Store} store @param {Partial<State>} place */
function goToSource(store, place) {
  store.set({ view: "source", ...NO_ZOOM, ...place });
  byId("views").scrollIntoView({ block: "nearest" });
}

/** @param {Store} store @param {Analysis} analysis @param {string} title @param {LineCost[]} lines */
function lineList(store, { profile, weights }, title, lines) {
  return rankedList(title, lines, ({ file, line, time }) => {
    const source = profile.files[file];
    const text = linesOfText(source)[line - 1]?.trim() ?? "";
    const onclick = () => goToSource(store, { file, line });
    const title = `${source.path}:${line}\n${text}`;
    const button = numberedButton(baseName(source.shortPath), `:${line}`, title, onclick);
    return [twoLineCell(button, text), shareCell(time, weights)];
  });
}

/** @param {HTMLElement} button @param {string} detail */
function twoLineCell(button, detail) {
  return element("td", {}, button, element("small", { className: "faint" }, detail));
}

/** @param {Store} store @param {Analysis} analysis @param {number} f */
function holderLists(store, analysis, f) {
  const { profile, weights } = analysis;
  if (weights.clock !== "wall") return [];
  const portion = portionOfFunction(analysis, f, "total");
  return HELD_THINGS.flatMap(([state, thing]) =>
    rankedList(
      `Holders of ${thing}`,
      holdersOf(profile, portion, state),
      ({ node, threads, time }) => {
        const func = profile.nodes.func[node];
        const place = { file: profile.functions[func].file, line: profile.nodes.line[node] };
        const onclick = () => store.set({ func, ...place, thread: 0 });
        const button = numberedButton(
          functionName(profile, func),
          place.line ? `:${place.line}` : "",
          frameName(profile, node),
          onclick,
        );
        return [twoLineCell(button, threadsName(profile, threads)), shareCell(time, weights)];
      },
    ),
  );
}

/** @param {Analysis} analysis @param {number} f 0 for the whole profile */
function keeperList(analysis, f) {
  const { profile, weights } = analysis;
  if (weights.clock !== "live" || profile.diff) return [];
  const inside = f
    ? portionOfFunction(analysis, f, "total").inside
    : nodesUnder(profile.nodes, () => true);
  return rankedList("Kept alive by", keepersOf(profile, { weights, inside }), ([path, bytes]) => [
    element("td", { className: "wrapped" }, path),
    shareCell(bytes, weights),
  ]);
}

/** @param {Store} store @param {Analysis} analysis */
function topFunctions(store, analysis) {
  const { profile, totals, weights } = analysis;
  const entries = listedFunctions(analysis)
    .map((func) => ({ func, time: totals.self[func], before: totals.selfBefore[func] }))
    .filter((entry) => importanceOf(profile, entry) >= 0.5)
    .sort((a, b) => importanceOf(profile, b) - importanceOf(profile, a));
  const what = isHeapView(weights.clock) ? "self bytes" : "self time";
  const title = `${profile.diff ? "Largest changes in" : "Most"} ${what}`;
  return [
    ...functionList(store, analysis, title, entries.slice(0, DETAILS_ROWS), true),
    ...keeperList(analysis, 0),
    element("p", { className: "faint" }, "Select a function to see its callers and callees."),
  ];
}

/** @param {Store} store @param {Analysis} analysis @param {RankedLines} lines */
function topLines(store, analysis, { own, other }) {
  return [
    ...lineList(store, analysis, "Your costliest lines", own),
    ...lineList(
      store,
      analysis,
      own.length ? "Costliest lines of libraries" : "Costliest lines",
      other,
    ),
  ];
}

/** @param {Store} store @param {Analysis} analysis @param {number} f @param {boolean} inSource */
function functionDetails(store, analysis, f, inSource) {
  const { profile, totals, folded } = analysis;
  const func = profile.functions[f];
  const { callers, callees } = neighboursOf(analysis, f);
  /** @param {string} name @param {"self" | "total"} which */
  const figure = (name, which) => {
    const text = describeTime(analysis, totals[which][f], totals[`${which}Before`][f]);
    const label = element("span", { className: "faint" }, `${name} `);
    const line = element("p", { hidden: func.kind === Kind.waiting }, label, text);
    return withFunctionTooltip(line, analysis, f, which);
  };
  /** @param {Neighbour} callee */
  const isWait = (callee) => profile.functions[callee.func].kind === Kind.waiting;
  const onclick = () => goToSource(store, {});
  const hasLines = !profile.diff && (func.line > 0 || profile.files[func.file].language !== "");
  return [
    element("h2", {}, swatch(KIND_NAMES[func.kind][0]), functionName(profile, f)),
    element("p", { className: "faint" }, placeOf(profile, func)),
    figure("Self", "self"),
    figure("Total", "total"),
    element("p", {}, folded[f] ? "Folded: this time is shown in its callers." : ""),
    element(
      "div",
      { className: "actions" },
      element("button", { onclick, hidden: inSource || !hasLines }, "Show source"),
      element("button", { onclick: () => store.set({ func: 0, ...NO_PLACE }) }, "Deselect"),
    ),
    ...lineList(store, analysis, "Its lines", inSource ? linesOfFunction(analysis, f) : []),
    ...holderLists(store, analysis, f),
    ...keeperList(analysis, f),
    ...functionList(store, analysis, "Callers", callers),
    ...functionList(
      store,
      analysis,
      "Callees",
      callees.filter((each) => !isWait(each)),
    ),
    // These overlap the callees, through which the function waited.
    ...functionList(store, analysis, "Waits in its self time", callees.filter(isWait)),
  ];
}

/**
 * @param {Store} store @param {Analysis} analysis @param {number} func
 * @param {RankedLines} [lines] in the source view
 */
function showDetails(store, analysis, func, lines) {
  const panel = byId("details");
  if (func) refill(panel, functionDetails(store, analysis, func, !!lines));
  else refill(panel, lines ? topLines(store, analysis, lines) : topFunctions(store, analysis));
}
