// A file's text, with the time of each line.

/** Longer files show only the lines near those that have time. */
const WHOLE_FILE_LINES = 400;
const CONTEXT_LINES = 8;
const PART_COLOURS = ["own", "native", "waiting"];

/**
 * The numbers of the lines to list, in order.
 * @param {number[]} wanted @param {number} lineCount 0 when the page lacks the text
 */
function listedLines(wanted, lineCount) {
  const reach = lineCount > WHOLE_FILE_LINES ? CONTEXT_LINES : lineCount;
  const listed = new Set(wanted);
  for (const line of wanted)
    for (let near = Math.max(1, line - reach); near <= Math.min(lineCount, line + reach); near++)
      listed.add(near);
  return [...listed].sort((a, b) => a - b);
}

/**
 * @param {SourceFile} file @param {Map<number, LineTime>} times @param {number} marked a line
 * @param {boolean} cpu whether the bars leave waiting out
 */
function sourceListing(file, times, marked, cpu) {
  const text = file.text?.replace(/(\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/) ?? [];
  /** @param {LineTime} time */
  const barParts = ({ vm, native, waiting }) => [vm, native, cpu ? 0 : waiting];
  /** @param {LineTime} time */
  const barLength = (time) => barParts(time).reduce((a, b) => a + b);
  const longest = [...times.values()].reduce((most, time) => Math.max(most, barLength(time)), 1);
  const body = element("tbody", {});
  let previous = 0;
  let hottest;
  for (const line of listedLines([...times.keys(), ...(marked ? [marked] : [])], text.length)) {
    if (text.length && line > previous + 1)
      body.append(element("tr", {}, element("td", { colSpan: 5, className: "line" }, "⋮")));
    previous = line;
    const time = times.get(line) ?? { vm: 0, native: 0, waiting: 0, until: 0 };
    const figures = [time.vm, time.native, time.waiting].map((part) =>
      element("td", { className: "number" }, part >= 0.5 ? formatTime(part) : ""),
    );
    const bar = element("div", { className: "bar" });
    for (const [i, part] of barParts(time).entries()) {
      if (part <= 0) continue;
      const { style } = bar.appendChild(element("span", {}));
      style.background = `var(--${PART_COLOURS[i]})`;
      style.width = `${(100 * part) / longest}%`;
    }
    const row = element(
      "tr",
      { className: line === marked ? "selected" : "" },
      ...figures,
      element("td", {}, bar),
      element("td", { className: "line" }, `${line}`),
      element("td", { className: times.has(line) ? "text" : "text cold" }, text[line - 1] ?? ""),
    );
    body.append(row);
    if (marked ? line === marked : barLength(time) === longest) hottest = row;
  }
  return { body, focus: hottest };
}

/**
 * The user's files first, by the time in which theirs was the innermost of the user's frames.
 * @param {Profile} profile @param {Weights} weights @param {Float64Array} times by file
 */
function filesToOffer({ nodes, functions }, weights, times) {
  const innermost = new Uint32Array(nodes.count);
  const own = new Float64Array(times.length);
  for (let n = 1; n < nodes.count; n++) {
    const { kind, file } = functions[nodes.func[n]];
    innermost[n] = kind === Kind.own ? file : innermost[nodes.parent[n]];
    own[innermost[n]] += weights.self[n];
  }
  return [...times.keys()]
    .filter((file) => times[file] > 0)
    .sort((a, b) => own[b] - own[a] || times[b] - times[a]);
}

/**
 * @param {Store} store @param {Profile} profile
 * @param {Weights} weights with the waits in them, even when the other views show CPU time
 * @param {number} chosenFile @param {number} selected a function @param {boolean} cpu
 */
function showSource(store, profile, weights, chosenFile, selected, cpu) {
  const view = byId("source-view");
  const times = fileTimes(profile, weights);
  const offered = filesToOffer(profile, weights, times);
  const func = profile.functions[selected];
  const file = [chosenFile, func.file, offered[0]].find((each) => times[each] > 0);
  if (!file)
    return refill(view, [element("p", { className: "notice" }, "No sample here has a line.")]);

  const menu = document.createElement("select");
  menu.ariaLabel = "File";
  for (const each of offered) {
    const { path } = profile.files[each];
    const title = [baseName(path), formatTime(times[each]), path].join(" · ");
    menu.append(new Option(title, `${each}`));
  }
  menu.value = `${file}`;
  menu.onchange = () => store.set({ file: +menu.value });

  const marked = func.file === file ? func.line : 0;
  const source = profile.files[file];
  const { body, focus } = sourceListing(source, lineTimes(profile, weights, file), marked, cpu);
  const language = source.language.replace(/^./, (letter) => letter.toUpperCase());
  const heads = [language || "VM", "Native", "Waiting"].map((title, i) =>
    element("th", { className: "number" }, swatch(PART_COLOURS[i]), title),
  );
  heads.push(element("th", { colSpan: 3 }, "Each line's time includes what it calls"));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  const listing = element("div", { className: "listing", tabIndex: 0 }, table);
  const missing = source.missing ? `No source text: ${source.missing}.` : "";
  refill(view, [
    element("div", { className: "card-head" }, menu),
    element("p", { className: "faint" }, missing),
    listing,
  ]);
  listing.scrollTop = (focus?.offsetTop ?? 0) - listing.clientHeight / 4;
}
