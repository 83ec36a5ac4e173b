// The boxes of a flame graph. A box's children are worked out only when it is about to be drawn, so
// the cost follows the size of the window, not that of the profile.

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
    /** @type {number[]} When inverted, the innermost node of the stack that each of those is in. */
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
    if (!this.inverted) this.gatherCallees(box);
    else if (box.parent) this.gatherCallers(box);
    else this.gatherLeaves(box);
    for (const child of box.children) this.gathered[child.func] = undefined;
    return box.children.sort((a, b) => b.time - a.time || a.func - b.func);
  }

  /** @param {Box} parent @param {number} n @param {number} time */
  gather(parent, n, time) {
    const { nodes, split } = this.analysis.profile;
    let child = this.gathered[nodes.func[n]];
    if (!child) {
      child = this.gathered[nodes.func[n]] = new Box(nodes.func[n], parent);
      parent.children?.push(child);
    }
    child.nodes.push(n);
    child.time += time;
    if (n < split) child.before += time;
    if (nodes.kind[n] === Kind.jit) child.jitTime += time;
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

  /** @param {Box} root */
  gatherLeaves(root) {
    const { weights, owner } = this.analysis;
    for (let n = 1; n < owner.length; n++)
      if (weights.self[n] && owner[n]) this.gather(root, owner[n], weights.self[n]).leaves.push(n);
  }

  /** @param {Box} box */
  gatherCallers(box) {
    const { profile, weights, owner } = this.analysis;
    for (let i = 0; i < box.nodes.length; i++) {
      const caller = owner[profile.nodes.parent[box.nodes[i]]];
      const leaf = box.leaves[i];
      if (caller) this.gather(box, caller, weights.self[leaf]).leaves.push(leaf);
    }
  }

  /** What names a box in the page's address, whatever the filters. @param {Box} box */
  addressOf(box) {
    if (!box.parent) return NO_ZOOM;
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
    for (let n = owner[node]; n; n = owner[profile.nodes.parent[n]])
      path.push(profile.nodes.func[n]);
    let box = this.root;
    for (const func of this.inverted ? path.slice(0, depth) : path.reverse()) {
      const child = this.childrenOf(box).find((each) => each.func === func);
      if (!child) break;
      box = child;
    }
    return box;
  }
}
