// Brings the page in line with its URL, redoing only what a change affects.

const FILTERS = ["process", "thread", "state", "by", "side", "from", "to"];
const shown = { state: {} };

function matchesFor({ search, paths }) {
  // A name pasted from a table may end in a line number.
  const wanted = search.trim().toLowerCase().replace(/:\d+\)$/, ")");
  if (!wanted) return null;
  const isMatch = new Uint8Array(data.functions.length + shown.selection.groupLabels.length);
  data.functions.forEach((f, i) => {
    isMatch[i] = f.searchLabel.includes(wanted) || (paths && f.searchPath.includes(wanted));
  });
  return isMatch;
}

function describeMatches() {
  const { tree, zoomed, isMatch, matchedWeight, step } = shown;
  const parts = [];
  if (isMatch) {
    parts.push(`Matches: ${amount(matchedWeight)}, ${percent(matchedWeight, tree.root.weight)} of all`);
    if (zoomed.parent) {
      const weight = tree.matchedWeight(zoomed, isMatch);
      parts.push(`${amount(weight)}, ${percent(weight, zoomed.weight)} of the zoomed box`);
    }
    if (step >= 0) parts.push(`box ${step + 1} of ${shown.matchingPaths.length}`);
  }
  byId("matches").textContent = parts.join(" · ");
}

function stepToMatch(direction) {
  const { tree, isMatch } = shown;
  const paths = isMatch && (shown.matchingPaths ??= tree.matchingPaths(isMatch));
  if (!paths?.length) return;
  shown.step = (Math.max(shown.step + direction, -1) + paths.length) % paths.length;
  graph.zoomTo(tree.find(paths.at(shown.step)));
  describeMatches();
}

function render() {
  const old = shown.state;
  const state = shown.state = readState();
  const changed = (...names) => names.some((name) => old[name] !== state[name]);
  const samples = changed(...FILTERS);
  const ranks = samples || changed("view");
  const tree = ranks || changed("inverted", "unfolded");
  const search = tree || changed("search", "paths");
  const zoom = tree || changed("zoom");
  showState(state);
  if (samples) {
    shown.selection = select(state);
    if (data.duration) timeline.count(state);
  }
  if (ranks) {
    shown.ranks = rank(shown.selection, state.view, shown.selection.weights);
    shown.otherRanks = data.before && rank(shown.selection, state.view, shown.selection.other);
  }
  if (tree) shown.tree = new Tree(shown.selection, state);
  if (search) {
    const isMatch = matchesFor(state);
    const matchedWeight = isMatch && shown.tree.matchedWeight(shown.tree.root, isMatch);
    Object.assign(shown, { isMatch, matchedWeight, matchingPaths: null, step: -1 });
  }
  if (zoom) {
    shown.zoomed = shown.tree.find(state.zoom.split(".").filter(Boolean).map(Number));
    graph.layOut();
    graph.moveTo(shown.zoomed);
    byId("reset").disabled = !state.zoom;
  }
  else graph.paint();
  if (samples && data.duration) timeline.paint();
  if (search || zoom) describeMatches();
  if (search || changed("chosen", "kinds", "sort")) table.render();
  if (ranks || changed("chosen")) renderDetails();
}

function fillControls() {
  const choices = {
    process: new Map(data.threads.map(([pid]) => [pid, `${pid}`])),
    thread: new Map(data.threads.map(([, tid, name]) => [tid, `${name} (${tid})`])),
  };
  const hide = (id, isUseless) => { byId(id).parentElement.hidden = isUseless; };
  for (const [id, names] of Object.entries(choices)) {
    byId(id).append(new Option("all", ""));
    for (const [number, name] of names) byId(id).append(new Option(name, number));
    hide(id, names.size < 2);
  }
  hide("by", choices.thread.size < 2);
  hide("state", !columns.state.some(Boolean));
  hide("side", !data.before);
  byId("timeline").hidden = !data.duration;
  byId("from").placeholder = "0";
  byId("to").placeholder = data.duration.toFixed(2);
  byId("headline").textContent = data.headline;
  byId("notes").append(...data.notes.map((note) => element("li", {}, note)));
  byId("holds-source").hidden = !data.functions.some((f) => f.source);
  if (data.before) DEFAULTS.sort = "self-change";
}

function listen() {
  for (const name of Object.keys(DEFAULTS)) {
    const control = byId(name);
    control?.addEventListener(name === "search" ? "input" : "change", () => {
      const value = control.type === "checkbox" ? (control.checked ? "1" : "") : control.value;
      // A path from the root means nothing once the tree is turned over.
      const zoom = name === "inverted" ? { zoom: "" } : {};
      update({ [name]: value, ...zoom }, { replace: name === "search" && shown.state.search !== "" });
    });
  }
  byId("search").addEventListener("keydown", (event) => {
    if (event.key === "Enter") stepToMatch(event.shiftKey ? -1 : 1);
  });
  byId("next").onclick = () => stepToMatch(1);
  byId("previous").onclick = () => stepToMatch(-1);
  byId("reset").onclick = () => update({ zoom: "" });
  byId("more").onclick = () => {
    table.limit *= 4;
    table.render();
  };
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && shown.state.zoom) {
      event.preventDefault();
      update({ zoom: "" });
    }
    else if (event.key === "/" && event.target !== byId("search")) {
      event.preventDefault();
      byId("search").focus();
    }
  });
  const repaint = () => {
    graph.layOut();
    graph.paint();
    if (data.duration) timeline.paint();
  };
  addEventListener("resize", repaint);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
  addEventListener("popstate", render);
  // A browser puts back what the controls held, which may be out of date.
  addEventListener("pageshow", () => showState(shown.state));
  graph.listen();
  timeline.listen();
}

const ready = unpack().then(() => {
  fillControls();
  render();
  listen();
});
