// Keys that work anywhere on the page, and the theme.

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

/** Undoes the narrowest choice first. @param {Store} store */
function stepOut(store) {
  const { search, zoomNode, to } = store.state;
  store.set(search ? { search: "" } : zoomNode ? NO_ZOOM : to ? NO_RANGE : NO_SPAN);
}

/** @param {Store} store @param {string[]} views @param {string[]} clocks */
function listenToKeys(store, views, clocks) {
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => byId("search").focus(),
    "?": () => byId("show-help").click(),
    Escape: () => stepOut(store),
    f: () => {
      if (!GRAPH_VIEWS.includes(store.state.view)) switchView(store, "flame");
      byId("flame-canvas").focus();
    },
    w: () => store.set({ clock: clocks[(clocks.indexOf(store.state.clock) + 1) % clocks.length] }),
    l: () => byId("fold-libraries").click(),
    n: () => byId("fold-native").click(),
    t: () => byId("theme").click(),
  };
  views.forEach((view, i) => (actions[i + 1] = () => switchView(store, view)));
  addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    if (byId("help").hasAttribute("open")) return;
    const { target } = event;
    if (target === byId("search") && event.key !== "Escape") return;
    // A menu would take the key as the first letter of a choice.
    if (target === byId("search") || target instanceof HTMLSelectElement)
      /** @type {HTMLElement} */ (target).blur();
    event.preventDefault();
    action();
  });
}
