// The boxes of a flame graph. A box's children are worked out only when it is about to be drawn, so
// the cost follows the size of the window, not that of the profile.

/** A graph is laid out to its full depth, unless that takes going through more nodes than this.
 * The rest then follows as the page scrolls. */
const LAYOUT_BUDGET = 2e6;

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {number} [narrowFrom] where its children start that are too narrow to draw
 * @property {number} [narrowTo]
 */

class Box {
  /** @param {number} func @param {Box} [parent] */
  constructor(func, parent) {
    this.func = func;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.time = 0;
    this.before = 0;
    this.jitTime = 0;
    /** @type {number[]} The nodes that it stands for. */
    this.nodes = [];
    /** @type {number[]} If it has only some of their stacks, as when inverted: the end of each. */
    this.leaves = [];
    /** @type {Box[] | undefined} Widest first. */
    this.children = undefined;
  }
}

class BoxTree {
  /** @param {Analysis} analysis @param {boolean} inverted */
  constructor(analysis, inverted) {
    this.analysis = analysis;
    this.inverted = inverted;
    this.root = new Box(0);
    this.root.time = analysis.weights.total[0];
    this.root.before = analysis.weights.before;
    this.root.nodes.push(0);
    /** @type {(Box | undefined)[]} The children being gathered, by function. */
    this.gathered = new Array(analysis.profile.functions.length).fill(undefined);
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    box.children = [];
    if (!box.parent) this.gatherLeaves(box);
    if (this.inverted) this.gatherCallers(box);
    else this.gatherCallees(box);
    for (const child of box.children) this.gathered[child.func] = undefined;
    return box.children.sort((a, b) => b.time - a.time || a.func - b.func);
  }

  /** @param {Box} parent @param {number} n @param {number} time */
  gather(parent, n, time) {
    const { profile, owner } = this.analysis;
    const { nodes, split } = profile;
    const func = shownFunction(profile, owner, n);
    let child = this.gathered[func];
    if (!child) {
      child = this.gathered[func] = new Box(func, parent);
      parent.children?.push(child);
    }
    if (owner[n]) child.nodes.push(owner[n]);
    child.time += time;
    if (n < split) child.before += time;
    if (nodes.kind[owner[n]] === Kind.jit) child.jitTime += time;
    return child;
  }

  /** @param {Box} box */
  gatherCallees(box) {
    const { profile, weights, owner } = this.analysis;
    const { end } = profile.nodes;
    for (const caller of box.nodes) {
      for (let n = caller + 1; n < end[caller];) {
        const time = weights.total[n];
        if (time && owner[n] === n) this.gather(box, n, time);
        n = time && owner[n] !== n ? n + 1 : end[n];
      }
    }
  }

  /** Upright, only the stacks with no frame left to show need this. @param {Box} root */
  gatherLeaves(root) {
    const { weights, owner } = this.analysis;
    for (let n = 1; n < owner.length; n++)
      if (weights.self[n] && (this.inverted || !owner[n]))
        this.gather(root, n, weights.self[n]).leaves.push(n);
  }

  /** @param {Box} box */
  gatherCallers(box) {
    const { profile, weights, owner } = this.analysis;
    for (let i = 0; i < box.nodes.length; i++) {
      const caller = owner[profile.nodes.caller[box.nodes[i]]];
      const leaf = box.leaves[i];
      if (caller) this.gather(box, caller, weights.self[leaf]).leaves.push(leaf);
    }
  }

  /** What names a box in the page's address, whatever the filters. @param {Box} box */
  addressOf(box) {
    if (!box.parent || !box.nodes.length) return NO_ZOOM;
    return { zoomNode: (this.inverted ? box.leaves : box.nodes)[0], zoomDepth: box.depth };
  }

  /**
   * The box at an address, or the nearest above it that the filters have left.
   * @param {number} node @param {number} depth
   */
  find(node, depth) {
    const { profile, owner } = this.analysis;
    /** @type {number[]} */
    const path = [];
    const above = this.inverted ? profile.nodes.caller : profile.nodes.parent;
    for (let n = owner[node]; n; n = owner[above[n]]) path.push(profile.nodes.func[n]);
    let box = this.root;
    for (const func of this.inverted ? path.slice(0, depth) : path.reverse()) {
      const child = this.childrenOf(box).find((each) => each.func === func);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /** @param {Box} zoomed @param {number} width @param {number} least how many rows are needed */
  layOut(zoomed, width, least) {
    /** @type {Placed[][]} */
    const rows = [];
    for (let box = /** @type {Box | undefined} */ (zoomed); box; box = box.parent)
      rows.push([{ box, x: 0, width }]);
    rows.reverse();
    const scale = width / zoomed.time;
    for (let work = 0; rows.length < least || work < LAYOUT_BUDGET;) {
      /** @type {Placed[]} */
      const row = [];
      for (const parent of rows[rows.length - 1]) {
        let x = parent.x;
        work += parent.box.nodes.length;
        for (const box of this.childrenOf(parent.box)) {
          if (box.time * scale >= 1) row.push({ box, x, width: box.time * scale });
          else parent.narrowFrom ??= x;
          x += box.time * scale;
        }
        parent.narrowTo = x;
      }
      if (!row.length) break;
      rows.push(row);
    }
    return rows;
  }

  /** The figures of its tooltip. @param {Box} box */
  describe(box) {
    const { profile, weights } = this.analysis;
    const inside = new Uint8Array(profile.nodes.count);
    for (const n of box.leaves) inside[n] = 1;
    if (!box.leaves.length) for (const n of box.nodes) inside.fill(1, n, profile.nodes.end[n]);
    return describePortion(this.analysis, { weights, inside });
  }
}
