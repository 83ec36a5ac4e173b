// A file's text, with the time of each line.

/** Longer files show only the lines near those that have time. */
const WHOLE_FILE_LINES = 400;
const CONTEXT_LINES = 8;
const PART_COLOURS = ["own", "native", "waiting"];

/**
 * The numbers of the lines to list, in order.
 * @param {number[]} wanted @param {number} lineCount 0 when the page lacks the text
 */
function listedLines(wanted, lineCount) {
  const reach = lineCount > WHOLE_FILE_LINES ? CONTEXT_LINES : lineCount;
  const listed = new Set(wanted);
  for (const line of wanted)
    for (let near = Math.max(1, line - reach); near <= Math.min(lineCount, line + reach); near++)
      listed.add(near);
  return [...listed].sort((a, b) => a - b);
}

/** @param {number[]} parts in the order of PART_COLOURS @param {number} longest */
function lineBar(parts, longest) {
  const bar = element("div", { className: "bar" });
  for (const [i, part] of parts.entries()) {
    if (part <= 0) continue;
    const { style } = bar.appendChild(element("span", {}));
    style.background = `var(--${PART_COLOURS[i]})`;
    style.width = `${(100 * part) / longest}%`;
  }
  return bar;
}

/**
 * @param {Analysis} analysis @param {Weights} withWaits
 * @param {{file: number, line: number}} place @param {Set<number>} matched lines
 */
function sourceRows(analysis, withWaits, place, matched) {
  const { profile, weights } = analysis;
  const { nodes, functions } = profile;
  const text = linesOfText(profile.files[place.file]);
  const times = lineTimes(profile, withWaits, place.file);
  /** Beside CPU time, waits are listed but do not count. @param {LineTime} time */
  const counted = ({ vm, native, waiting }) => [vm, native, withWaits === weights ? waiting : 0];
  /** @param {LineTime} time */
  const sum = (time) => counted(time).reduce((a, b) => a + b);
  const longest = [...times.values()].reduce((most, time) => Math.max(most, sum(time)), 1);
  const body = element("tbody", {});
  let previous = 0;
  for (const line of listedLines([...times.keys(), place.line].filter(Boolean), text.length)) {
    if (text.length && line > previous + 1)
      body.append(element("tr", {}, element("td", { colSpan: 6, className: "line" }, "⋮")));
    previous = line;
    const time = times.get(line) ?? { vm: 0, native: 0, waiting: 0, until: 0 };
    const figures = [time.vm, time.native, time.waiting].map((part) =>
      element("td", { className: "number" }, part >= 0.5 ? formatAmount(weights, part) : ""),
    );
    const share = element("td", { className: "number" });
    if (sum(time) >= 0.5) {
      /** @param {number} n */
      const isHere = (n) => nodes.line[n] === line && functions[nodes.func[n]].file === place.file;
      share.append(formatShare(sum(time), weights.total[0]));
      withTooltip(share, () =>
        describePortion(analysis, { weights, inside: nodesUnder(nodes, isHere) }),
      );
    }
    const code = element(matched.has(line) ? "mark" : "span", {}, text[line - 1] ?? "");
    body.append(
      element(
        "tr",
        { className: line === place.line ? "selected" : "" },
        ...figures,
        share,
        element("td", {}, lineBar(counted(time), longest)),
        element("td", { className: "line" }, `${line}`),
        element("td", { className: times.has(line) ? "text" : "text cold" }, code),
      ),
    );
  }
  return body;
}

/**
 * The files that have time, in the order of their costliest lines.
 * @param {Store} store @param {Analysis} analysis @param {LineCost[]} lines @param {number} shown
 */
function fileMenu(store, analysis, lines, shown) {
  const times = fileTimes(analysis);
  const others = [...times.keys()]
    .filter((file) => times[file])
    .sort((a, b) => times[b] - times[a]);
  const menu = document.createElement("select");
  menu.ariaLabel = "File";
  for (const file of new Set([...lines.map((line) => line.file), ...others, shown])) {
    const { path, shortPath } = analysis.profile.files[file];
    const time = times[file] ? [formatAmount(analysis.weights, times[file])] : [];
    menu.append(new Option([shortPath, ...time, path].join(" · "), `${file}`));
  }
  menu.value = `${shown}`;
  menu.onchange = () => store.set({ file: +menu.value, line: 0 });
  return menu;
}

/**
 * @param {Store} store @param {Analysis} analysis
 * @param {Weights} withWaits the same samples with their waits, when the others show CPU time
 * @param {RankedLines} lines @param {number} func @param {number} file @param {number} line
 */
function showSource(store, analysis, withWaits, lines, func, file, line) {
  const { profile } = analysis;
  const { clock, heap } = analysis.weights;
  const view = byId("source-view");
  const { own, other, searched } = lines;
  const ranked = [...own, ...other];
  const candidates = [...(func ? linesOfFunction(analysis, func) : []), ...ranked];
  const costliest = candidates.find((each) => !file || each.file === file);
  const place = file && (line || !costliest) ? { file, line } : costliest;
  if (!place) {
    const notice = searched ? "No line leads to what matches." : "No sample here has a line.";
    return refill(view, [element("p", { className: "notice" }, notice)]);
  }

  const source = profile.files[place.file];
  const matched = searched ? ranked.filter((each) => each.file === place.file) : [];
  const body = sourceRows(analysis, withWaits, place, new Set(matched.map((each) => each.line)));
  const language = source.language.replace(/^./, (letter) => letter.toUpperCase());
  const heads = [language || "VM", "Native", "Waiting"].map((title, i) =>
    element("th", { className: "number" }, swatch(PART_COLOURS[i]), title),
  );
  heads.push(
    element("th", { className: "number" }, clock === "cpu" ? "Of CPU" : "Share"),
    element("th", { colSpan: 3 }, "Each line includes what it calls"),
  );
  const table = element(
    "table",
    { className: heap ? "no-waits" : "" },
    element("thead", {}, element("tr", {}, ...heads)),
    body,
  );
  const listing = element("div", { className: "listing", tabIndex: 0 }, table);
  const missing = source.missing ? `No source text: ${source.missing}.` : "";
  refill(view, [
    element("div", { className: "card-head" }, fileMenu(store, analysis, ranked, place.file)),
    element("p", { className: "faint" }, missing),
    listing,
  ]);
  const selected = /** @type {HTMLElement | null} */ (body.querySelector(".selected"));
  listing.scrollTop = (selected?.offsetTop ?? 0) - Math.min(listing.clientHeight / 4, 100);
}
