// Draws what the timeline holds: an axis, memory for each process, and states for each thread.

/** These two agree with #lane-names in views.css. */
const AXIS_HEIGHT = 18;
const LANE_HEIGHT = 20;
const COLUMN_WIDTH = 2;
/** While one thread is chosen, the others are drawn this thin. Paler colours would mean other states. */
const DIMMED_HEIGHT = 3;

/**
 * @param {CanvasRenderingContext2D} context @param {number} from @param {number} to
 * @param {number} width
 */
function drawAxis(context, from, to, width) {
  const [textColour, lineColour] = themeColours(["faint", "line"]);
  const least = ((to - from) * 80) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  context.font = "11px system-ui, sans-serif";
  for (let mark = Math.ceil(from / step); mark * step < to; mark++) {
    const x = Math.round(((mark * step - from) / (to - from)) * width);
    context.fillStyle = lineColour;
    context.fillRect(x, 0, 1, context.canvas.height);
    context.fillStyle = textColour;
    if (x + 44 < width)
      context.fillText(formatMoment(mark * step, step), x + 4, AXIS_HEIGHT / 2 - 1);
  }
}

/**
 * Stacks the states of each column. A full lane is one thread's whole time, or with `scaled`, as
 * when it holds many threads or tasks, its own highest column.
 * @param {CanvasRenderingContext2D} context @param {{colour: string, values: Float32Array}[]} series
 * @param {number} width @param {number} fullHeight @param {boolean} scaled
 */
function drawStates(context, series, width, fullHeight, scaled) {
  const sums = new Float32Array(series[0].values.length);
  for (const { values } of series) values.forEach((value, column) => (sums[column] += value));
  const full = scaled ? Math.max(1, ...sums) : 1;
  const step = width / sums.length;
  const stacked = new Float32Array(sums.length);
  for (const { colour, values } of series) {
    context.fillStyle = colour;
    values.forEach((value, column) => {
      if (!value) return;
      const height = (value / Math.max(full, sums[column])) * fullHeight;
      const x = Math.round(column * step);
      stacked[column] += height;
      context.fillRect(
        x,
        Math.round((LANE_HEIGHT + fullHeight) / 2) - stacked[column],
        Math.round((column + 1) * step) - x,
        height,
      );
    });
  }
}

/**
 * @param {CanvasRenderingContext2D} context @param {ReturnType<typeof memoryByProcess>[0]} memory
 * @param {number} peak of all lanes, which share one scale
 * @param {(time: number) => number} x @param {string} colour
 */
function drawMemory(context, { points, end }, peak, x, colour) {
  if (!points.length || !peak) return;
  const floor = LANE_HEIGHT - 1;
  context.beginPath();
  // A reading holds until the next: none is recorded while memory stays the same.
  points.forEach(({ time, bytes }, i) => {
    const y = floor - (bytes / peak) * (LANE_HEIGHT - 3);
    context.lineTo(x(time), y);
    context.lineTo(x(points[i + 1]?.time ?? end), y);
  });
  context.strokeStyle = context.fillStyle = colour;
  context.stroke();
  context.lineTo(x(end), floor);
  context.lineTo(x(points[0].time), floor);
  context.globalAlpha = 0.14;
  context.fill();
  context.globalAlpha = 1;
}

/** @param {CanvasRenderingContext2D} context @param {number} x @param {string} colour */
function drawCross(context, x, colour) {
  context.beginPath();
  for (const side of [-4, 4]) {
    context.moveTo(x - side, LANE_HEIGHT / 2 - 4);
    context.lineTo(x + side, LANE_HEIGHT / 2 + 4);
  }
  context.strokeStyle = colour;
  context.lineWidth = 3;
  context.stroke();
  context.lineWidth = 1;
}
