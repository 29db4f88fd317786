// Draws the profile. Names reach the document as text nodes only.
(() => {
  "use strict";

  const element = (id) => document.getElementById(id);
  const data = JSON.parse(element("data").textContent);

  // Hue and saturation of each kind of frame.
  const COLOURS = {
    python: [210, 80],
    interpreter: [48, 85],
    library: [135, 45],
    kernel: [16, 90],
    gap: [0, 0],
  };
  const MATCH_COLOUR = "hsl(300 85% 72%)";

  function colour(kind, name) {
    let hash = 0;
    for (const letter of name) {
      hash = (hash * 31 + letter.codePointAt(0)) % 1009;
    }
    const [hue, saturation] = COLOURS[kind];
    return `hsl(${hue} ${saturation}% ${72 + (hash % 11)}%)`;
  }

  function share(count) {
    const percent = ((100 * count) / data.samples).toFixed(1);
    const unit = count === 1 ? "sample" : "samples";
    return `${count.toLocaleString("en")} ${unit}, ${percent}%`;
  }

  function buildTree(flat) {
    const root = { kind: "gap", name: "all", file: "", value: data.samples };
    const nodes = [root];
    for (let at = 0; at < flat.length; at += 3) {
      const [kind, name, file] = data.frames[flat[at + 1]];
      const node = { kind, name, file, value: flat[at + 2] };
      (nodes[flat[at]].children ??= []).push(node);
      nodes.push(node);
    }
    return root;
  }

  function matches(frame, term) {
    return (
      term !== "" &&
      frame !== tree &&
      `${frame.name}\n${frame.file}`.toLowerCase().includes(term)
    );
  }

  // Counts a sample once, however many of its frames match.
  function countMatches(term) {
    let count = 0;
    const pending = [tree];
    for (const frame of pending) {
      if (matches(frame, term)) {
        count += frame.value;
      } else {
        frame.children?.forEach((child) => pending.push(child));
      }
    }
    return count;
  }

  let tree;
  let chart;

  function search() {
    const term = element("search").value.trim().toLowerCase();
    chart.search(term);
    element("matches").textContent = term && share(countMatches(term));
  }

  function draw() {
    chart?.destroy();
    tree = buildTree(data.trees[element("view").value]);
    chart = flamegraph()
      .width(element("graph").clientWidth)
      .inverted(true)
      .minFrameSize(1)
      .transitionDuration(0)
      .resetHeightOnZoom(true)
      .sort((a, b) => b.data.value - a.data.value)
      .setDetailsElement(element("details"))
      .setSearchHandler(() => {})
      .setSearchMatch((node, term) => matches(node.data, term))
      .setLabelHandler(({ data: { name, file, value } }) =>
        [name, share(value), file].filter(Boolean).join(" \u00b7 "),
      )
      .setColorMapper((node) =>
        node.highlight ? MATCH_COLOUR : colour(node.data.kind, node.data.name),
      );
    d3.select(element("graph")).datum(tree).call(chart);
    search();
  }

  element("samples").textContent =
    `${data.samples.toLocaleString("en")} samples`;
  for (const note of data.notes) {
    const item = document.createElement("li");
    item.textContent = note;
    element("notes").append(item);
  }
  for (const item of element("legend").children) {
    item.style.background = colour(item.dataset.kind, "");
  }
  element("view").value = data.view;
  element("view").addEventListener("change", draw);
  element("search").addEventListener("input", search);
  element("reset").addEventListener("click", () => chart.resetZoom());
  addEventListener("resize", () =>
    chart.width(element("graph").clientWidth).update(),
  );
  draw();
})();
