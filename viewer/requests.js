// The tables of routes and of the slowest requests.

/**
 * @typedef {object} RequestRow The requests of one route, or just one request.
 * @property {string} route
 * @property {number} count
 * @property {number} p50
 * @property {number} p95
 * @property {number} longest
 * @property {number} cpu
 * @property {number} wall their durations, added up
 * @property {number} from when the longest began
 * @property {number} to
 * @property {{frame?: string, state: number, time: number}} [largest] the line with most of that;
 *     it is not named if it has too few samples
 */

/** The label of the samples of one of the slowest requests. @param {number} rank from 1 */
function requestLabel(rank) {
  return `slowest request #${rank}`;
}

/** @param {Profile} profile @param {string} label */
function requestWith({ slowest }, label) {
  return slowest.find((_, i) => requestLabel(i + 1) === label);
}

/**
 * Gives each of the slowest requests a label, so that it can be selected as any label can.
 * @param {Header} header @param {Samples} samples @param {Uint32Array} ranks by sample; 0 for others
 */
function labelSlowestRequests({ labelSets }, samples, ranks) {
  /** @type {Map<string, number>} */
  const made = new Map();
  ranks.forEach((rank, s) => {
    if (!rank) return;
    const key = `${samples.labels[s]} ${rank}`;
    const set =
      made.get(key) ?? labelSets.push([...labelSets[samples.labels[s]], requestLabel(rank)]) - 1;
    made.set(key, (samples.labels[s] = set));
  });
}

/**
 * @param {string} title @param {RequestRow[]} rows
 * @param {Record<string, (row: RequestRow) => string>} figures by their headings
 * @param {(row: RequestRow, rank: number) => void} choose
 */
function requestTable(title, rows, figures, choose) {
  const heads = Object.keys(figures).map((name) => element("th", { className: "number" }, name));
  const head = element(
    "tr",
    {},
    element("th", {}, title),
    ...heads,
    element("th", {}, "Largest part"),
  );
  const body = element("tbody", {});
  rows.forEach((row, i) => {
    const { route, largest, wall } = row;
    // A request that no sample fell in has no stacks to show.
    const properties = { className: "plain", title: route, disabled: !largest };
    const name = element("button", { ...properties, onclick: () => choose(row, i + 1) }, route);
    const cells = Object.values(figures).map((figure) =>
      element("td", { className: "number" }, figure(row)),
    );
    const part = element("td", { className: "faint" }, "Too few samples");
    if (largest?.frame) {
      const [colour, state] = STATE_NAMES[largest.state];
      part.replaceChildren(swatch(colour), `${formatShare(largest.time, wall)} ${largest.frame}`);
      Object.assign(part, { className: "", title: `${largest.frame}\nMostly: ${state}` });
    }
    body.append(element("tr", {}, element("td", {}, name), ...cells, part));
  });
  return element("table", { ariaLabel: title }, element("thead", {}, head), body);
}

/** @param {Store} store @param {Profile} profile */
function showRequests(store, profile) {
  /** Opens on the kind of time that holds the row's largest part. @param {RequestRow} row @param {string} label */
  const choice = ({ largest }, label) => {
    const hasWaits = clocksOf(profile).includes("wall");
    const clock = largest?.state === ThreadState.awaiting ? "awaiting" : hasWaits ? "wall" : "cpu";
    return { ...NO_FILTERS, ...NO_ZOOM, view: "flame", clock, label };
  };
  const routes = requestTable(
    "Route",
    profile.routes,
    {
      Count: (row) => formatInteger(row.count),
      p50: (row) => formatTime(row.p50),
      p95: (row) => formatTime(row.p95),
      Longest: (row) => formatTime(row.longest),
      CPU: (row) => formatTime(row.cpu),
      Wall: (row) => formatTime(row.wall),
    },
    (row) => store.set(choice(row, `route=${row.route}`)),
  );
  const slowest = requestTable(
    "Slowest requests",
    profile.slowest,
    {
      Took: (row) => formatTime(row.wall),
      CPU: (row) => formatTime(row.cpu),
      Began: (row) => formatMoment(row.from, 1000),
    },
    (row, rank) => {
      const span = { spanFrom: row.from, spanTo: row.to };
      store.set({ ...choice(row, requestLabel(rank)), ...span, view: "chart" });
    },
  );
  const note =
    "These tables cover the whole profile. Click a route or a request to see its stacks.";
  byId("requests-view").append(element("p", { className: "faint" }, note), routes, slowest);
}
