// The sortable table of functions.

const TABLE_PAGE = 100;

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(func: number) => number | string} value numbers sort downwards, texts upwards
 * @property {(func: number) => HTMLElement} cell
 */

/** @param {number} time @param {number} whole */
function shareCell(time, whole) {
  const share = formatShare(time, whole);
  const cell = element("td", { className: "share" }, formatTime(time), element("span", {}, share));
  cell.style.setProperty("--share", share);
  return cell;
}

/** @param {number} change */
function changeCell(change) {
  const direction = Math.abs(change) < 0.5 ? "faint" : change > 0 ? "slower" : "faster";
  return element("td", { className: `number ${direction}` }, formatChange(change));
}

/** @param {Store} store @param {Profile} profile @param {number} f */
function functionCell(store, profile, f) {
  const func = profile.functions[f];
  const title = `${func.name}\n${placeOf(profile, func)}`;
  const onclick = () => store.set({ func: f, file: 0 });
  const kind = swatch(KIND_NAMES[func.kind][0]);
  return element(
    "td",
    {},
    element("button", { className: "plain", title, onclick }, kind, func.name),
  );
}

/** The functions that have any time. @param {Analysis} analysis */
function activeFunctions({ totals }) {
  return [...totals.total.keys()].filter((f) => totals.total[f] > 0);
}

/** The first is the one to sort by at the start. @param {Analysis} analysis @returns {Column[]} */
function timeColumns({ profile, totals, weights }) {
  /**
   * @param {string} title @param {(func: number) => number} value
   * @param {(time: number) => HTMLElement} cell
   */
  const column = (title, value, cell) => {
    const className = profile.diff ? "number" : "share";
    return { title, className, value, cell: (/** @type {number} */ f) => cell(value(f)) };
  };
  /** @param {number} time */
  const share = (time) => shareCell(time, weights.total[0]);
  /** @param {number} time */
  const plain = (time) => element("td", { className: "number" }, formatTime(time));
  const { self, total, selfBefore, totalBefore } = totals;
  if (!profile.diff)
    return [column("Self", (f) => self[f], share), column("Total", (f) => total[f], share)];
  return [
    column("Self Δ", (f) => changeOf(self[f], selfBefore[f]), changeCell),
    column("Total Δ", (f) => changeOf(total[f], totalBefore[f]), changeCell),
    column("Before", (f) => totalBefore[f], plain),
    column("After", (f) => total[f] - totalBefore[f], plain),
  ];
}

/** @param {Store} store @param {Profile} profile @returns {Column[]} */
function nameColumns(store, profile) {
  /** @param {number} f */
  const place = (f) => placeOf(profile, profile.functions[f]);
  return [
    {
      title: "Function",
      className: "name",
      value: (f) => profile.functions[f].name.toLowerCase(),
      cell: (f) => functionCell(store, profile, f),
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
      /** @param {Analysis} analysis @param {string} sort */
      (analysis, sort) => {
        const columns = [...timeColumns(analysis), ...nameColumns(store, analysis.profile)];
        const by = columns.find((each) => each.title === sort.replace(/^-/, "")) ?? columns[0];
        const descending = (typeof by.value(0) === "number") !== sort.startsWith("-");
        const values = analysis.profile.functions.map((_, f) => by.value(f));
        const functions = activeFunctions(analysis).sort(
          (a, b) => (+(values[a] > values[b]) - +(values[a] < values[b])) * (descending ? -1 : 1),
        );
        return { columns, by, descending, functions };
      },
    );
  }

  /** @param {Analysis} analysis @param {Matches | undefined} matches */
  show(analysis, matches) {
    const { sort, func } = this.store.state;
    const { columns, by, descending, functions } = this.order(analysis, sort);
    const listed = matches ? functions.filter((f) => matches.functions[f]) : functions;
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
