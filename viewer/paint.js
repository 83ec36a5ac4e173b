// How a box of the flame graph looks.

/** Shades on each side of "no change". */
const CHANGE_SHADES = 8;

/** @param {Profile} profile @param {Box} box */
function kindOfBox(profile, box) {
  return box.jitTime > box.time / 2 ? Kind.jit : profile.functions[box.func].kind;
}

/** @param {Profile} profile */
function kindLegend(profile) {
  if (!profile.diff) {
    const present = new Uint8Array(KIND_NAMES.length);
    for (let n = 1; n < profile.nodes.count; n++) present[profile.nodes.kind[n]] = 1;
    return legendItems(KIND_NAMES.filter((_, kind) => present[kind]));
  }
  const inBytes = isHeapView(profile.clock);
  const shades = legendItems([
    ["faster", inBytes ? "Smaller" : "Faster"],
    ["same", "Same"],
    ["slower", inBytes ? "Larger" : "Slower"],
  ]);
  return [...shades, element("li", {}, "Width is before and after together")];
}

class FlamePainter {
  /** @param {Analysis} analysis @param {Matches | undefined} matches */
  constructor({ profile, weights, totals }, matches) {
    this.profile = profile;
    this.weights = weights;
    this.matches = matches;
    this.kinds = themeColours(KIND_NAMES.map(([colour]) => colour));
    const [ink, faint, muted, text] = themeColours(["ink", "faint", "muted", "text"]);
    this.theme = { ink, faint, muted, text };
    /** @type {string[]} */
    this.shades = [];
    /** The change that gets the deepest shade. */
    this.largestChange = 1;
    if (!profile.diff) return;
    for (let shade = -CHANGE_SHADES; shade <= CHANGE_SHADES; shade++) {
      const end = `var(--${shade < 0 ? "faster" : "slower"})`;
      const share = (100 * Math.abs(shade)) / CHANGE_SHADES;
      this.shades.push(`color-mix(in oklab, ${end} ${share}%, var(--same))`);
    }
    this.shades = resolveColours(this.shades);
    totals.total.forEach((time, f) => {
      // With a floor of a twentieth of the time, two runs that differ only by noise stay pale.
      const change = Math.max(Math.abs(changeOf(time, totals.totalBefore[f])), time / 40);
      this.largestChange = Math.max(this.largestChange, change);
    });
  }

  /** @param {Box} box */
  colourOf(box) {
    if (!this.profile.diff) return this.kinds[kindOfBox(this.profile, box)];
    const change = Math.max(-1, Math.min(1, changeOf(box.time, box.before) / this.largestChange));
    return this.shades[CHANGE_SHADES + Math.round(change * CHANGE_SHADES)];
  }

  /** @param {CanvasRenderingContext2D} context @param {Placed} placed @param {boolean} aboveZoom */
  paint(context, { box, x, width, narrowFrom, narrowTo = 0 }, aboveZoom) {
    const y = box.depth * FLAME_ROW;
    const muted = this.matches ? !isMatch(this.matches, box) : aboveZoom || !box.parent;
    if (narrowFrom !== undefined) {
      context.fillStyle = this.theme.muted;
      context.fillRect(narrowFrom, y + FLAME_ROW, narrowTo - narrowFrom, FLAME_ROW - 1);
    }
    context.fillStyle = muted ? this.theme.muted : this.colourOf(box);
    const left = Math.round(x);
    const inside = Math.round(x + width) - left;
    context.fillRect(left, y, inside > 2 ? inside - 1 : inside, FLAME_ROW - 1);
    if (width < 28) return;
    context.fillStyle = muted ? this.theme.faint : this.theme.ink;
    const name = functionName(this.profile, box.func);
    const full =
      this.profile.diff && `${name}  ${formatChange(this.weights, changeOf(box.time, box.before))}`;
    // A figure is shown whole or not at all: without its unit it would mislead.
    const fits = full && context.measureText(full).width <= width - 9;
    context.fillText(
      fits ? full : shortened(context, name, width - 9),
      left + 4,
      y + FLAME_ROW / 2,
    );
  }

  /** @param {CanvasRenderingContext2D} context @param {Placed} placed */
  outline(context, { box, x, width }) {
    context.strokeStyle = this.theme.text;
    context.lineWidth = 2;
    context.strokeRect(x + 1, box.depth * FLAME_ROW + 1, Math.max(width - 3, 1), FLAME_ROW - 3);
  }
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} room */
function shortened(context, text, room) {
  let label = text;
  for (
    let length = text.length, width;
    length && (width = context.measureText(label).width) > room;
  ) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    label = `${text.slice(0, length)}…`;
  }
  return label;
}
