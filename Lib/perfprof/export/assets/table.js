// The table of functions. It counts as model/ranking.py does.

const PAGE_OF_ROWS = 60;

// Each function's own and total weight. A Python function's own includes the
// native code that it called.
function rank(selection, view, weights) {
  const { calls, starts } = columns;
  const count = data.functions.length;
  const own = new Float64Array(count);
  const total = new Float64Array(count);
  const seenIn = new Int32Array(count).fill(-1);
  const isShown = shownIn(view);
  const ownsCallees = Uint8Array.from(data.functions, isPythonOrGap);
  selection.paths.forEach((path, row) => {
    const weight = weights[row];
    let python = -1;
    let innermost = -1;
    for (let i = starts[path], end = starts[path + 1]; weight && i < end; i++) {
      const f = calls[i];
      if (ownsCallees[f]) python = f;
      if (isShown[f]) innermost = f;
      if (seenIn[f] !== row) {
        seenIn[f] = row;
        total[f] += weight;
      }
    }
    if (python >= 0) own[python] += weight;
    if (innermost >= 0 && innermost !== python) own[innermost] += weight;
  });
  return { self: own, total };
}

function functionButton(f) {
  const { label, file } = data.functions[f];
  const choose = () => update({ chosen: shown.state.chosen === `${f}` ? "" : `${f}` });
  return element("button", { type: "button", title: file, id: `function-${f}`, onclick: choose }, label);
}

const tableRow = (cells, properties = {}) =>
  element("tr", properties, ...cells.map((cell) => element("td", {}, cell)));

const table = {
  limit: PAGE_OF_ROWS,

  // Each has a heading, a key to sort by, the largest first, and a cell.
  columns() {
    const { ranks, otherRanks, selection, state } = shown;
    const share = (name) => [`${name} %`, name, (f) => percent(ranks[name][f], selection.total)];
    const gain = (name) => [`change in ${name}`, `${name}-change`, (f) => {
      const pair = [ranks[name][f], otherRanks[name][f], state.side];
      return signed(change(...pair)) + (isNoise(...pair) ? " (noise)" : "");
    }];
    return [
      ...["self", "total"].map((name) => [name, name, (f) => amount(ranks[name][f])]),
      ...["self", "total"].map(data.before ? gain : share),
      ["function", "name", functionButton],
    ];
  },

  order(sort) {
    const { ranks, otherRanks } = shown;
    const [name, isChange] = sort.split("-");
    if (!ranks[name]) return (a, b) => (data.functions[a].label < data.functions[b].label ? -1 : 1);
    const key = (f) => Math.abs(ranks[name][f] - (isChange && otherRanks ? otherRanks[name][f] : 0));
    return (a, b) => key(b) - key(a) || ranks.total[b] - ranks.total[a];
  },

  render() {
    const { ranks, otherRanks, state, isMatch } = shown;
    const isListed = state.kinds ? isNative : isPythonOrGap;
    const listed = [...data.functions.keys()].filter((f) =>
      (ranks.total[f] || otherRanks?.total[f]) && isListed(data.functions[f])
      && data.functions[f].views.includes(state.view) && (!isMatch || isMatch[f]));
    const sort = state.sort.replace(/^-/, "");
    listed.sort(this.order(sort));
    const isReversed = sort !== state.sort;
    if (isReversed) listed.reverse();
    const parts = this.columns();
    const headings = parts.map(([heading, key], index) => {
      const onclick = () => update({ sort: state.sort === key ? `-${key}` : key });
      const ariaSort = key !== sort ? null : isReversed === (key === "name") ? "descending" : "ascending";
      return element("th", { ariaSort }, element("button", { type: "button", id: `sort-${index}`, onclick }, heading));
    });
    const focused = document.activeElement.id;
    const { tHead, tBodies } = byId("functions");
    tHead.replaceChildren(element("tr", {}, ...headings));
    tBodies[0].replaceChildren(...listed.slice(0, this.limit).map((f) =>
      tableRow(parts.map(([, , cell]) => cell(f)), { className: `${f}` === state.chosen ? "chosen" : "" })));
    if (/^(function|sort)-/.test(focused)) byId(focused)?.focus({ preventScroll: true });
    byId("listed").textContent = `${listed.length.toLocaleString("en")} ${isMatch ? "match the search" : "in all"}`;
    byId("more").hidden = listed.length <= this.limit;
  },
};
