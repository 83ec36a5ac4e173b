// The head of the page: the findings, and how far to trust the profile.

/** Findings quote source in backquotes. @param {string} text */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? element("code", {}, part) : part));
}

/** The node of a line that has most time, or 0. @param {Profile} profile @param {Link} link */
function heaviestNode(profile, link) {
  const { func, line } = link;
  const { total } = weigh(profile, { ...INITIAL_STATE, ...link });
  let heaviest = 0;
  for (let n = 1, most = 0; n < profile.nodes.count; n++)
    if (profile.nodes.func[n] === func && profile.nodes.line[n] === line && total[n] > most)
      [heaviest, most] = [n, total[n]];
  return heaviest;
}

/** @param {Store} store @param {Profile} profile @param {Link} link */
function followLink(store, profile, link) {
  // A line that waited may have done so in a suspended task, which wall time leaves out.
  const places = [link.clock, "awaiting"].map((clock) => ({
    clock,
    zoomNode: heaviestNode(profile, { ...link, clock }),
  }));
  store.set({
    ...NO_FILTERS,
    ...NO_ZOOM,
    ...link,
    ...places.find(({ zoomNode }) => zoomNode),
    file: profile.functions[link.func].file,
    search: "",
    view: store.state.view === "source" ? "source" : "flame",
  });
}

/** @param {Profile} profile @param {(link: Link) => void} follow */
function showFindings(profile, follow) {
  for (const { text, link } of profile.findings) {
    if (!text) continue;
    const item = byId("findings").appendChild(element("li", {}, ...withCode(text)));
    if (!link) continue;
    /** @param {Event} event */
    const onclick = (event) => {
      event.preventDefault();
      follow(link);
    };
    item.append(element("a", { href: "#", draggable: false, onclick }, ...item.childNodes));
  }
}

/** @param {Profile} profile */
function showSummary(profile) {
  document.title = `${profile.title} · vmprof`;
  byId("title").textContent = byId("title").title = profile.title;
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
