// The chosen function's callers, callees and lines.

const MOST_NEIGHBOURS = 12;

// A stack counts once for each caller, callee and line that it has.
function neighbours(chosen) {
  const { calls, frames, lines, starts } = columns;
  const { selection, state } = shown;
  // In the Python table, a caller is the Python function beyond any C between.
  const isShown = shownIn(data.functions[chosen].kind === "python" ? "python" : state.view);
  const found = { callers: new Map(), callees: new Map(), lines: new Map() };
  let row = 0;
  const add = (map, key) => {
    let tally = map.get(key);
    if (!tally) map.set(key, tally = { weight: 0, row: -1 });
    if (tally.row !== row) tally.weight += selection.weights[tally.row = row];
  };
  for (; row < selection.paths.length; row++) {
    const first = starts[selection.paths[row]];
    const end = starts[selection.paths[row] + 1];
    for (let i = first; i < end; i++) {
      if (calls[i] !== chosen) continue;
      let caller = i - 1;
      let callee = i + 1;
      while (caller >= first && !isShown[calls[caller]]) caller--;
      while (callee < end && !isShown[calls[callee]]) callee++;
      if (caller >= first) add(found.callers, calls[caller]);
      if (callee < end) add(found.callees, calls[callee]);
      if (lines[frames[i]]) add(found.lines, lines[frames[i]]);
    }
  }
  return found;
}

function neighbourTable(heading, weights) {
  const rows = [...weights].sort((a, b) => b[1].weight - a[1].weight).slice(0, MOST_NEIGHBOURS)
    .map(([f, { weight }]) => tableRow(
      [amount(weight), percent(weight, shown.selection.total), Object.assign(functionButton(f), { id: "" })]));
  const body = element("table", { id: heading.toLowerCase() }, element("tbody", {}, ...rows));
  return rows.length ? [element("h3", {}, heading), body] : [];
}

function sourceTable(chosen, weights) {
  const { source } = data.functions[chosen];
  const numbers = [...new Set([...Object.keys(source ?? {}).map(Number), ...weights.keys()])];
  const hottest = Math.max(0, ...[...weights.values()].map((tally) => tally.weight));
  const rows = numbers.sort((a, b) => a - b).map((line) => {
    const weight = weights.get(line)?.weight;
    const shares = weight ? [amount(weight), percent(weight, shown.selection.total)] : ["", ""];
    const row = tableRow([...shares, `${line}`, source?.[line] ?? ""]);
    if (weight) row.style.background = `rgb(var(--heat) / ${0.05 + 0.35 * weight / hottest})`;
    return row;
  });
  if (!rows.length) return [];
  const warning = "The file has changed since it ran, so its text is not shown.";
  return [
    element("h3", {}, "Lines, with what they called"),
    element("p", { className: "faint" }, source === null ? warning : ""),
    element("div", { className: "scrolls" },
      element("table", { id: "source", className: "source" }, element("tbody", {}, ...rows))),
  ];
}

function renderDetails() {
  const pane = byId("details");
  const hadFocus = pane.contains(document.activeElement);
  if (shown.state.chosen === "") {
    pane.replaceChildren(element("p", { className: "faint" }, "Pick a function to see its callers, callees and lines."));
    return;
  }
  const chosen = +shown.state.chosen;
  const { label, file, firstLine } = data.functions[chosen];
  const { callers, callees, lines } = neighbours(chosen);
  const heading = element("h2", { tabIndex: -1 }, label);
  pane.replaceChildren(
    heading,
    element("p", { className: "path faint" }, file + (firstLine ? `:${firstLine}` : "")),
    ...sourceTable(chosen, lines),
    ...neighbourTable("Callers", callers),
    ...neighbourTable("Callees", callees),
  );
  if (hadFocus) heading.focus({ preventScroll: true });
}
