// The profile that the page holds, and the samples that the filters select.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const STATES = { running: 0, waiting: 1, idle: 2 };
// Typed arrays, by their names in export/page.py. `calls` is `frames` with each
// frame replaced by its function, and `starts` has where each path begins.
const columns = {};

async function unpack() {
  await Promise.all(Object.entries(data.arrays).map(async ([name, [type, text]]) => {
    const binary = atob(text);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    columns[name] = new window[`${type}Array`](await new Response(stream).arrayBuffer());
  }));
  const { frames, owners, ends } = columns;
  const calls = columns.calls = new frames.constructor(frames.length);
  for (let i = 0; i < frames.length; i++) calls[i] = owners[frames[i]];
  columns.starts = new Uint32Array(ends.length + 1);
  columns.starts.set(ends, 1);
  for (const f of data.functions) {
    f.searchLabel = f.label.toLowerCase();
    f.searchPath = f.file.toLowerCase();
  }
}

// Calls visit(entry, weight) for the samples that pass the filters. A sample
// that lies partly in the range of time counts for that part.
function forEachSample(filters, visit) {
  const { thread, state, start, end, weight } = columns;
  const wanted = data.threads.map(([pid, tid]) =>
    (!filters.process || pid === +filters.process) && (!filters.thread || tid === +filters.thread));
  const from = filters.from ? +filters.from : -Infinity;
  const to = filters.to ? +filters.to : Infinity;
  const only = STATES[filters.state];
  for (let i = 0; i < weight.length; i++) {
    if (!wanted[thread[i]] || (only === undefined ? state[i] === STATES.idle : state[i] !== only)) continue;
    const length = end[i] - start[i];
    const share = length > 0 ? (Math.min(end[i], to) - Math.max(start[i], from)) / length : 1;
    if (share > 0) visit(i, weight[i] * share);
  }
}

// The selected samples, added up by path and by the group that they are split
// into. `other` is for a difference: the weights of the side that is not drawn.
function select(filters) {
  const selection = { paths: [], groups: [], weights: [], other: [], groupLabels: [], total: 0 };
  const labels = new Map();
  const groupOf = data.threads.map(([pid, tid, name]) => {
    const label = { process: `process ${pid}`, thread: `thread ${name} (${tid})` }[filters.by];
    if (label && !labels.has(label)) labels.set(label, selection.groupLabels.push(label) - 1);
    return label ? labels.get(label) : -1;
  });
  const pathCount = columns.ends.length;
  const rows = new Map();
  forEachSample(filters, (entry, weight) => {
    const path = columns.path[entry];
    const group = groupOf[columns.thread[entry]];
    const key = (group + 1) * pathCount + path;
    let row = rows.get(key);
    if (row === undefined) {
      rows.set(key, row = selection.paths.push(path) - 1);
      selection.groups.push(group);
      selection.weights.push(0);
      selection.other.push(0);
    }
    const isDrawn = !data.before || (path >= data.before.firstPath) === (filters.side === "before");
    selection[isDrawn ? "weights" : "other"][row] += weight;
    if (isDrawn) selection.total += weight;
  });
  return selection;
}

const shownIn = (view) => Uint8Array.from(data.functions, (f) => f.views.includes(view));
const isPythonOrGap = (f) => f.kind === "python" || f.kind === "gap";
const isNative = (f) => ["interpreter", "library", "kernel"].includes(f.kind);

const amount = (seconds) => data.isTimed
  ? `${seconds.toFixed(3)} s`
  : Math.round(seconds / data.period).toLocaleString("en");
const signed = (seconds) => (seconds > 0 ? "+" : "") + amount(seconds);
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;

// How much a function gained from before to after, given the drawn side first.
const change = (drawn, other, side) => (side === "before" ? other - drawn : drawn - other);

// The same test as in model/comparison.py.
function isNoise(drawn, other, side) {
  const [before, after] = side === "before" ? [drawn, other] : [other, drawn];
  return Math.abs(after - before) <= 2.58 * Math.sqrt(before * data.before.period + after * data.period);
}

const byId = (id) => document.getElementById(id);

// Text only ever enters the page through here, and so stays text.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
