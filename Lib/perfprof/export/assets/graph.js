// The flame graph: d3-hierarchy lays it out, and the rows in sight are painted.

const ROW = 18;
const NARROWEST = 1.5; // in pixels
const HUES = { python: 205, interpreter: 45, library: 120, kernel: 20, wait: 265 };

const graph = {
  canvas: byId("graph"),
  scroller: byId("scroller"),
  rows: [], // of boxes: {node, x0, x1}
  cursor: null, // the node that the keyboard is on

  layOut() {
    const { tree, zoomed } = shown;
    const width = this.canvas.clientWidth;
    const least = zoomed.weight * NARROWEST / width;
    const wide = (node) => tree.children(node).filter((child) => child.weight >= least && child.weight > 0);
    const root = d3.hierarchy(zoomed, wide).each((box) => { box.value = box.data.weight; });
    this.rows = [];
    for (let node = zoomed.parent; node; node = node.parent) {
      this.rows[node.depth] = [{ node, x0: 0, x1: width }];
    }
    d3.partition().size([width, 1])(root).each(({ data: node, x0, x1 }) => {
      (this.rows[node.depth] ??= []).push({ node, x0, x1 });
    });
    const full = this.rows.length * ROW;
    const height = Math.min(full, Math.floor(innerHeight * 0.48) - 2);
    this.canvas.style.height = `${height}px`;
    byId("spacer").style.height = `${full - height}px`;
    if (!this.boxOf(this.cursor)) this.cursor = zoomed;
  },

  boxOf(node) {
    return this.rows[node?.depth]?.find((box) => box.node === node);
  },

  colour(node, isDark) {
    const light = isDark ? 32 : 80;
    if (shown.isMatch?.[node.f] || `${node.f}` === shown.state.chosen) return `hsl(300 75% ${light}%)`;
    if (data.before) {
      const { side } = shown.state;
      const gain = change(node.weight, node.other, side);
      const strength = isNoise(node.weight, node.other, side) ? 0 : Math.abs(gain) / Math.max(node.weight, node.other);
      return `hsl(${gain > 0 ? 5 : 215} ${100 * Math.sqrt(strength)}% ${light}%)`;
    }
    const hue = HUES[data.functions[node.f]?.kind];
    return hue === undefined ? `hsl(0 0% ${light + 2}%)` : `hsl(${hue} ${isDark ? 42 : 70}% ${light + node.f % 4 * 2 - 3}%)`;
  },

  paint() {
    const context = sized(this.canvas);
    const top = this.scroller.scrollTop;
    const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
    const ink = getComputedStyle(document.body).color;
    context.font = "12px ui-monospace, monospace";
    const letter = context.measureText("n").width;
    const last = Math.min((top + this.canvas.clientHeight) / ROW, this.rows.length - 1);
    for (let depth = Math.floor(top / ROW); depth <= last; depth++) {
      const y = depth * ROW - top;
      context.globalAlpha = depth < shown.zoomed.depth ? 0.6 : 1;
      for (const { node, x0, x1 } of this.rows[depth]) {
        context.fillStyle = this.colour(node, isDark);
        context.fillRect(x0, y, x1 - x0 - (x1 - x0 > 3 ? 1 : 0.4), ROW - 1);
        const room = Math.floor((x1 - x0 - 6) / letter);
        if (room >= 3) {
          const label = [...shown.tree.label(node.f)];
          context.fillStyle = ink;
          const text = label.length > room ? `${label.slice(0, room - 1).join("")}…` : label.join("");
          context.fillText(text, x0 + 3, y + 13, x1 - x0 - 5);
        }
      }
    }
    const box = document.activeElement === this.canvas && this.boxOf(this.cursor);
    if (box) {
      Object.assign(context, { globalAlpha: 1, strokeStyle: ink, lineWidth: 2 });
      context.strokeRect(box.x0 + 1, box.node.depth * ROW - top + 1, box.x1 - box.x0 - 2, ROW - 3);
    }
  },

  describe(node) {
    const { tree, zoomed, state } = shown;
    const parts = [tree.label(node.f), amount(node.weight), `${percent(node.weight, tree.root.weight)} of all`];
    if (node.depth > zoomed.depth && zoomed.parent) parts.push(`${percent(node.weight, zoomed.weight)} of the zoomed box`);
    if (data.before) parts.push(`change ${signed(change(node.weight, node.other, state.side))}`);
    if (data.functions[node.f]?.file) parts.push(data.functions[node.f].file);
    byId("status").textContent = parts.join(" · ");
  },

  moveTo(node) {
    if (!this.boxOf(node)) return;
    this.cursor = node;
    const { scroller } = this;
    const lowest = (node.depth + 1) * ROW - this.canvas.clientHeight;
    scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, node.depth * ROW), lowest);
    this.describe(node);
    this.paint();
  },

  zoomTo(node) {
    this.cursor = node;
    update({ zoom: shown.tree.pathTo(node).join("."), chosen: data.functions[node.f] ? `${node.f}` : "" });
  },

  nodeAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW)];
    return row?.find((box) => box.x0 <= offsetX && offsetX < box.x1)?.node;
  },

  press(event) {
    const { cursor, rows } = this;
    const row = rows[cursor.depth];
    const index = row.findIndex((box) => box.node === cursor);
    const widestChild = () => (rows[cursor.depth + 1] ?? []).map((box) => box.node)
      .filter((node) => node.parent === cursor).sort((a, b) => b.weight - a.weight)[0];
    const action = {
      ArrowUp: () => this.moveTo(cursor.parent),
      ArrowDown: () => this.moveTo(widestChild()),
      ArrowLeft: () => this.moveTo(row[index - 1]?.node),
      ArrowRight: () => this.moveTo(row[index + 1]?.node),
      Enter: () => this.zoomTo(cursor),
    }[event.key];
    if (action && !event.altKey) {
      event.preventDefault();
      action();
    }
  },

  listen() {
    const { canvas } = this;
    canvas.addEventListener("mousemove", (event) => {
      const node = this.nodeAt(event);
      if (node) this.describe(node);
    });
    canvas.addEventListener("click", (event) => {
      const node = this.nodeAt(event);
      if (node) this.zoomTo(node);
    });
    canvas.addEventListener("keydown", (event) => this.press(event));
    for (const name of ["focus", "blur"]) canvas.addEventListener(name, () => this.paint());
    this.scroller.addEventListener("scroll", () => this.paint());
  },
};

// Clears a canvas, and returns a context that counts in CSS pixels.
function sized(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
