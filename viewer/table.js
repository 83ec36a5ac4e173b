// The sortable table of functions.

const TABLE_PAGE = 100;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(func: number) => number | string} value numbers sort downwards, texts upwards
 * @property {(func: number) => HTMLElement} cell
 */

/** @param {number} time @param {Weights} weights */
function shareCell(time, weights) {
  const share = formatShare(time, weights.total[0]);
  const cell = element(
    "td",
    { className: "share" },
    formatAmount(weights, time),
    element("span", {}, share),
  );
  cell.style.setProperty("--share", share);
  return cell;
}

/** @param {number} change @param {Weights} weights */
function changeCell(change, weights) {
  const direction = Math.abs(change) < 0.5 ? "faint" : change > 0 ? "slower" : "faster";
  return element("td", { className: `number ${direction}` }, formatChange(weights, change));
}

/** @param {Store} store @param {Analysis} analysis @param {number} f */
function functionCell(store, { profile, folded }, f) {
  const func = profile.functions[f];
  const title = `${func.name}\n${placeOf(profile, func)}`;
  const onclick = () => store.set({ func: f, ...NO_PLACE });
  const kind = swatch(KIND_NAMES[func.kind][0]);
  const button = element(
    "button",
    { className: "plain", title, onclick },
    kind,
    functionName(profile, f),
  );
  if (folded[f]) button.append(element("span", { className: "faint" }, " (folded)"));
  return element("td", {}, button);
}

/** The functions that have time and are not folded, or those that match, folded or not.
 * @param {Analysis} analysis @param {Matches} [matches] */
function listedFunctions({ totals, folded }, matches) {
  return [...totals.total.keys()].filter(
    (f) => totals.total[f] > 0 && (matches ? matches.functions[f] : !folded[f]),
  );
}

/** The first is the one to sort by at the start. @param {Analysis} analysis @returns {Column[]} */
function timeColumns(analysis) {
  const { profile, totals, weights } = analysis;
  /** @param {string} title @param {"self" | "total"} which @returns {Column} */
  const share = (title, which) => ({
    title,
    className: "share",
    value: (f) => totals[which][f],
    cell: (f) => withFunctionTooltip(shareCell(totals[which][f], weights), analysis, f, which),
  });
  /** A gain matters as much as a loss. @param {string} title @param {"self" | "total"} which @returns {Column} */
  const change = (title, which) => {
    /** @param {number} f */
    const of = (f) => changeOf(totals[which][f], totals[`${which}Before`][f]);
    return {
      title,
      className: "number",
      value: (f) => Math.abs(of(f)),
      cell: (f) => changeCell(of(f), weights),
    };
  };
  /** @param {string} title @param {(f: number) => number} value @returns {Column} */
  const plain = (title, value) => ({
    title,
    className: "number",
    value,
    cell: (f) => element("td", { className: "number" }, formatAmount(weights, value(f))),
  });
  if (!profile.diff) return [share("Self", "self"), share("Total", "total")];
  return [
    change("Self Δ", "self"),
    change("Total Δ", "total"),
    plain("Before", (f) => totals.totalBefore[f]),
    plain("After", (f) => totals.total[f] - totals.totalBefore[f]),
  ];
}

/** @param {Store} store @param {Analysis} analysis @returns {Column[]} */
function nameColumns(store, analysis) {
  const { profile } = analysis;
  /** @param {number} f */
  const place = (f) => placeOf(profile, profile.functions[f]);
  return [
    {
      title: "Function",
      className: "name",
      value: (f) => functionName(profile, f).toLowerCase(),
      cell: (f) => functionCell(store, analysis, f),
    },
    {
      title: "Place",
      className: "place",
      value: (f) => baseName(place(f)).toLowerCase(),
      cell: (f) => element("td", { className: "place faint", title: place(f) }, baseName(place(f))),
    },
  ];
}

class FunctionTable {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.rowCount = TABLE_PAGE;
    this.order = remembered(
      /** @param {Analysis} analysis @param {string} sort @param {Matches | undefined} matches */
      (analysis, sort, matches) => {
        const columns = [...timeColumns(analysis), ...nameColumns(store, analysis)];
        const by = columns.find((each) => each.title === sort.replace(/^-/, "")) ?? columns[0];
        const descending = (typeof by.value(0) === "number") !== sort.startsWith("-");
        const values = analysis.profile.functions.map((_, f) => by.value(f));
        const functions = listedFunctions(analysis, matches).sort(
          (a, b) => (+(values[a] > values[b]) - +(values[a] < values[b])) * (descending ? -1 : 1),
        );
        return { columns, by, descending, functions };
      },
    );
  }

  /** @param {Analysis} analysis @param {Matches | undefined} matches */
  show(analysis, matches) {
    const { sort, func } = this.store.state;
    const { columns, by, descending, functions: listed } = this.order(analysis, sort, matches);
    const heads = columns.map((column) => {
      const { title, className } = column;
      const reverse = column === by && !sort.startsWith("-");
      const onclick = () => this.store.set({ sort: (reverse ? "-" : "") + title });
      const ariaSort = column !== by ? null : descending ? "descending" : "ascending";
      const button = element("button", { className: "plain", onclick }, title);
      return element("th", { className, ariaSort }, button);
    });
    const body = element("tbody", {});
    for (const f of listed.slice(0, this.rowCount)) {
      const cells = columns.map((column) => column.cell(f));
      body.append(element("tr", { className: f === func ? "selected" : "" }, ...cells));
    }
    const onclick = () => {
      this.rowCount *= 4;
      this.show(analysis, matches);
    };
    const left = listed.length - this.rowCount;
    refill(byId("table-view"), [
      element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body),
      element("button", { onclick, hidden: left <= 0 }, `Show more (${left} left)`),
      element("p", { className: "notice", hidden: listed.length > 0 }, "No function matches."),
    ]);
  }
}
