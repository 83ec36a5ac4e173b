// Keys that work anywhere on the page, and the theme.

function isDark() {
  const chosen = document.documentElement.dataset.theme;
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function switchTheme() {
  document.documentElement.dataset.theme = isDark() ? "light" : "dark";
}

/** Undoes the narrowest choice first. @param {Store} store */
function stepOut(store) {
  const { search, zoomNode } = store.state;
  store.set(search ? { search: "" } : zoomNode ? NO_ZOOM : NO_RANGE);
}

/** @param {Store} store @param {string[]} views @param {string[]} clocks */
function listenToKeys(store, views, clocks) {
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => byId("search").focus(),
    "?": () => byId("show-help").click(),
    Escape: () => stepOut(store),
    f: () => {
      if (store.state.view !== "inverted") switchView(store, "flame");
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
    if (event.target === byId("search") || event.target instanceof HTMLSelectElement) {
      if (event.key !== "Escape") return;
      byId("search").blur();
    }
    event.preventDefault();
    action();
  });
}
