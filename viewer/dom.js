// Small helpers for elements and canvases. Text only ever enters the page as text nodes.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Replaces an element's children, and keeps the keyboard's place among its buttons and menus: on
 * the one with the same title, or else at the same position.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
function refill(parent, children) {
  const controls = () =>
    /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("button, select")]);
  const focused = /** @type {HTMLElement} */ (document.activeElement);
  const place = parent.contains(focused) ? controls().indexOf(focused) : -1;
  parent.replaceChildren();
  for (const child of children) parent.append(child);
  if (place < 0) return;
  const now = controls();
  const same = now.find(({ title }) => title && title === focused.title);
  (same ?? now[place] ?? now[0])?.focus({ preventScroll: true });
}

/**
 * A button whose name may be cut short, but not the number that tells it from its like.
 * @param {string} name @param {string} number @param {string} title @param {() => void} onclick
 */
function numberedButton(name, number, title, onclick) {
  const parts = [element("span", {}, name), element("small", {}, number)];
  return element("button", { className: "plain numbered", title, onclick }, ...parts);
}

/** @param {string} colour the name of a variable in theme.css */
function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = `var(--${colour})`;
  return made;
}

/** @param {[colour: string, name: string][]} entries */
function legendItems(entries) {
  return entries.map(([colour, name]) => element("li", {}, swatch(colour), name));
}

/** @param {string[]} colours as CSS writes them @returns {string[]} as a canvas needs them */
function resolveColours(colours) {
  const probes = colours.map((colour) => {
    const probe = document.body.appendChild(element("span", { hidden: true }));
    probe.style.color = colour;
    return probe;
  });
  const resolved = probes.map((probe) => getComputedStyle(probe).color);
  for (const probe of probes) probe.remove();
  return resolved;
}

/** @param {string[]} names of variables in theme.css */
function themeColours(names) {
  return resolveColours(names.map((name) => `var(--${name})`));
}

/**
 * Clears a canvas and sizes it for the screen's density.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
function startDrawing(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @param {number} x @param {number} y @param {Node[]} content */
function showTooltip(x, y, content) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const room = document.documentElement.offsetWidth - width - 6;
  tooltip.style.left = `${Math.max(6, Math.min(x + 12, room))}px`;
  tooltip.style.top = `${y + height + 24 > innerHeight ? y - height - 14 : y + 18}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Gives an element a tooltip that is worked out only when the pointer comes to it.
 * @template {HTMLElement} Target
 * @param {Target} target @param {() => Node[]} content
 */
function withTooltip(target, content) {
  target.onpointerenter = (event) => showTooltip(event.x, event.y, content());
  target.onpointerleave = hideTooltip;
  return target;
}

/**
 * Wraps `compute` so that it runs again only when an argument differs from last time.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
function remembered(compute) {
  /** @type {{values: Arguments, result: Result} | undefined} */
  let last;
  return (...values) => {
    if (!last || last.values.some((value, i) => value !== values[i]))
      last = { values, result: compute(...values) };
    return last.result;
  };
}

/**
 * As remembered(), for making an object.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {new (...values: Arguments) => Result} Class
 */
function rememberedNew(Class) {
  return remembered((/** @type {Arguments} */ ...values) => new Class(...values));
}
