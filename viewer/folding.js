// Folds frames away, so that their time goes to their callers.

/**
 * 1 for each function of a library. That includes markers and native code from anywhere, if they
 * are only ever reached through libraries.
 * @param {Profile} profile
 */
function libraryFunctions({ nodes, functions }) {
  const kinds = Uint8Array.from(functions, (each) => each.kind);
  const underLibrary = new Uint8Array(nodes.count);
  const reachedDirectly = new Uint8Array(functions.length);
  for (let n = 1; n < nodes.count; n++) {
    const kind = kinds[nodes.func[n]];
    if (kind !== Kind.own)
      underLibrary[n] = +(kind === Kind.library) | underLibrary[nodes.parent[n]];
    if (!underLibrary[n]) reachedDirectly[nodes.func[n]] = 1;
  }
  return Uint8Array.from(functions, ({ kind, installed }, f) => {
    if (kind === Kind.native) return +(installed || !reachedDirectly[f]);
    return +(kind === Kind.library || (kind === Kind.marker && !reachedDirectly[f]));
  });
}

/**
 * The node that shows each node's time: itself, or the nearest caller that is not folded away, or 0
 * if there is none.
 * @param {Profile} profile @param {boolean} libraries @param {boolean} native
 */
function fold(profile, libraries, native) {
  const { count, parent, func, kind } = profile.nodes;
  const folded = libraries ? libraryFunctions(profile) : new Uint8Array(profile.functions.length);
  profile.functions.forEach((each, f) => (folded[f] |= +(native && each.kind === Kind.native)));
  const owner = new Uint32Array(count);
  for (let n = 1; n < count; n++) {
    const above = owner[parent[n]];
    owner[n] = folded[func[n]] || (kind[n] === Kind.waiting && !above) ? above : n;
  }
  return owner;
}
