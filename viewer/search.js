// Finds the functions that a search names, their time, and their boxes.

/**
 * @typedef {object} Matches
 * @property {Uint8Array} functions 1 for each that matches
 * @property {Uint8Array} showing by node: 1 if it matches, or has the time of a folded match
 * @property {number} count of the functions that match and have time
 * @property {number} folded how many of those are folded away
 * @property {number} time of the stacks that hold any
 * @property {number} before
 * @property {string} problem what is wrong with the search; "" if nothing
 */

/**
 * Each file's path from the root of its package. For the user's files, that is the folder which
 * they have in common. The rest of a path says only where the code happens to be installed.
 * @param {Profile} profile
 */
function pathsFromRoots({ functions, files }) {
  const own = new Set(
    functions
      .filter(({ kind, installed }) => kind === Kind.own && !installed)
      .map(({ file }) => file),
  );
  /** @param {string} path */
  const isAbsolute = (path) => /^(\w:)?[/\\]/.test(path);
  const paths = [...own]
    .map((file) => files[file].path)
    .filter(isAbsolute)
    .sort();
  const [first = "", last = ""] = [paths[0], paths.at(-1)];
  let shared = 0;
  while (shared < first.length && first[shared] === last[shared]) shared++;
  const root = shared - baseName(first.slice(0, shared)).length;
  return files.map(({ path, shortPath }, file) => {
    if (!own.has(file)) return shortPath;
    if (!isAbsolute(path)) return path;
    return root > "C:/".length ? path.slice(root) : shortPath;
  });
}

/**
 * Tests a name or a path for plain text, or for a regular expression between slashes.
 * @param {string} search @returns {{test: (text: string) => boolean, wholePaths: boolean}}
 */
function matcherFor(search) {
  const source = /^\/(.+)\/[gi]*$/.exec(search)?.[1];
  const wholePaths = (source ?? search).includes("/");
  const pattern = source ? new Pattern(source) : undefined;
  const wanted = search.toLowerCase();
  return { test: (text) => pattern?.test(text) ?? text.toLowerCase().includes(wanted), wholePaths };
}

/** @param {Profile} profile @param {string} search */
function matchingFunctions(profile, search) {
  const functions = new Uint8Array(profile.functions.length);
  let matcher;
  try {
    matcher = matcherFor(search);
  } catch (error) {
    return { functions, problem: /** @type {Error} */ (error).message };
  }
  const { test, wholePaths } = matcher;
  const files = pathsFromRoots(profile).map(
    (path, file) => file > 0 && (test(path) || (wholePaths && test(profile.files[file].path))),
  );
  for (let f = 1; f < profile.foldedFunc; f++) {
    const { name, file } = profile.functions[f];
    functions[f] = +(files[file] || test(name));
  }
  return { functions, problem: "" };
}

/**
 * @param {Analysis} analysis @param {ReturnType<typeof matchingFunctions>} matching
 * @returns {Matches}
 */
function matchesOf({ profile, weights, owner, folded }, { functions, problem }) {
  const { nodes, split } = profile;
  const showing = new Uint8Array(nodes.count);
  const matches = { functions, problem, showing, count: 0, folded: 0, time: 0, before: 0 };
  const counted = new Uint8Array(functions.length);
  for (let n = 1, until = 0; n < nodes.count; n++) {
    const func = nodes.func[n];
    if (!functions[func] || !weights.total[n]) continue;
    showing[owner[n]] = 1;
    if (!counted[func]) {
      counted[func] = 1;
      matches.count++;
      matches.folded += folded[func];
    }
    if (n < until) continue;
    until = nodes.end[n];
    matches.time += weights.total[n];
    if (n < split) matches.before += weights.total[n];
  }
  return matches;
}

/** @param {Matches} matches @param {Box} box */
function isMatch({ functions, showing, folded }, box) {
  if (functions[box.func]) return true;
  if (!folded || !box.parent) return false;
  return box.nodes.length ? box.nodes.some((n) => showing[n]) : showing[0] > 0;
}

/** The boxes that match and are not below another that does, widest first.
 * @param {BoxTree} tree @param {Matches} matches */
function matchingBoxes(tree, matches) {
  const { count, parent } = tree.analysis.profile.nodes;
  // Only the boxes that lead to a match are opened: those above one, or when inverted, below one.
  const leads = matches.showing.slice().fill(0, 0, 1);
  if (tree.inverted) for (let n = 1; n < count; n++) leads[n] |= leads[parent[n]];
  else for (let n = count - 1; n > 0; n--) leads[parent[n]] |= leads[n];
  const found = [];
  for (let pending = [tree.root], box; (box = pending.pop());) {
    for (const child of tree.childrenOf(box)) {
      if (isMatch(matches, child)) found.push(child);
      else if (child.nodes.some((n) => leads[n])) pending.push(child);
    }
  }
  return found.sort((a, b) => b.time - a.time);
}

/** The search field, and the steps from one match to the next. */
class SearchField {
  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.field = /** @type {HTMLInputElement} */ (byId("search"));
    /** @type {{tree: BoxTree, matches: Matches} | undefined} */
    this.searched = undefined;
    this.matchingBoxes = remembered(matchingBoxes);
    this.field.oninput = () => {
      const search = this.field.value;
      store.set({ search, ...NO_PLACE }, search && "search");
    };
    this.field.onkeydown = (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    };
    byId("next-match").onclick = () => this.step(1);
  }

  /** Zooms in on the next match, or the one before. @param {number} direction */
  step(direction) {
    if (!this.searched) return;
    const { tree, matches } = this.searched;
    const boxes = this.matchingBoxes(tree, matches);
    const here = boxes.indexOf(tree.find(this.store.state.zoomNode, this.store.state.zoomDepth));
    const box = boxes.at((here < 0 ? Math.min(0, direction) : here + direction) % boxes.length);
    if (box) this.store.set({ ...tree.addressOf(box), func: box.func, ...NO_PLACE });
  }

  /** @param {Analysis} analysis @param {Matches | undefined} matches @param {BoxTree} [tree] if one is in view */
  show(analysis, matches, tree) {
    this.field.value = this.store.state.search;
    this.field.ariaInvalid = `${!!matches?.problem}`;
    this.searched = tree && matches?.count ? { tree, matches } : undefined;
    byId("next-match").hidden = !this.searched;
    byId("matched").className = matches?.problem ? "slower" : "";
    byId("matched").textContent = matches ? describeMatches(analysis, matches) : "";
  }
}

/** @param {Analysis} analysis @param {Matches} matches */
function describeMatches(analysis, { problem, time, before, count, folded }) {
  if (!count) return problem || "No function matches.";
  const functions = formatCount(count, "function") + (folded ? `, ${folded} folded` : "");
  return `${describeTime(analysis, time, before)} in ${functions}`;
}
