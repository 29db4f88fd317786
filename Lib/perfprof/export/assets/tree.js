// The call tree. A node's children are worked out when they are first drawn,
// so the cost follows what is on the screen and not the size of the profile.

// Recursion through up to this many functions is folded into one round.
const LONGEST_CYCLE = 12;

class Tree {
  constructor(selection, { view, inverted, unfolded }) {
    const { calls, starts } = columns;
    const isShown = shownIn(view);
    const count = selection.paths.length;
    const size = selection.paths.reduce((sum, p) => sum + starts[p + 1] - starts[p] + 1, 0);
    // Each row's stack, as shown. Groups are numbered after the functions.
    const stacks = this.stacks = new Uint32Array(size);
    this.starts = new Uint32Array(count + 1);
    this.selection = selection;
    const lastAt = new Uint32Array(data.functions.length);
    let end = 0;
    for (let row = 0; row < count; row++) {
      const group = selection.groups[row];
      if (group >= 0) stacks[end++] = data.functions.length + group;
      const first = end;
      const path = selection.paths[row];
      for (let i = starts[path]; i < starts[path + 1]; i++) {
        const f = calls[i];
        if (!isShown[f]) continue;
        const cycle = end - lastAt[f];
        lastAt[f] = end;
        stacks[end++] = f;
        if (!unfolded && cycle > 0 && cycle <= LONGEST_CYCLE && end - 2 * cycle >= first) {
          let same = 0;
          while (same < cycle && stacks[end - 1 - same] === stacks[end - 1 - same - cycle]) same++;
          if (same === cycle) {
            end -= cycle;
            for (let at = end - cycle; at < end; at++) lastAt[stacks[at]] = at;
          }
        }
      }
      if (inverted) stacks.subarray(first, end).reverse();
      this.starts[row + 1] = end;
    }
    // Each node owns a range of this, which its children share out.
    this.rows = Uint32Array.from(selection.paths.keys());
    this.scratch = new Uint32Array(count);
    this.childOf = new Array(data.functions.length + selection.groupLabels.length);
    const other = selection.other.reduce((a, b) => a + b, 0);
    this.root = { f: -1, depth: 0, parent: null, low: 0, high: count, weight: selection.total, other };
  }

  label(f) {
    if (f < 0) return "all";
    return data.functions[f]?.label ?? this.selection.groupLabels[f - data.functions.length];
  }

  // In order of their labels.
  children(node) {
    if (node.children) return node.children;
    const { stacks, starts, rows, scratch, childOf } = this;
    const { weights, other } = this.selection;
    const children = node.children = [];
    const depth = node.depth;
    let ended = node.low;
    let going = 0;
    for (let i = node.low; i < node.high; i++) {
      const row = rows[i];
      const at = starts[row] + depth;
      if (at >= starts[row + 1]) {
        rows[ended++] = row;
        continue;
      }
      const f = stacks[at];
      let child = childOf[f];
      if (child?.parent !== node) {
        child = childOf[f] = { f, depth: depth + 1, parent: node, low: 0, high: 0, weight: 0, other: 0, children: null };
        children.push(child);
      }
      child.high++;
      child.weight += weights[row];
      child.other += other[row];
      scratch[going++] = row;
    }
    children.sort((a, b) => (this.label(a.f) < this.label(b.f) ? -1 : 1));
    for (const child of children) {
      child.low = ended;
      ended += child.high;
      child.high = child.low;
    }
    for (let i = 0; i < going; i++) {
      const row = scratch[i];
      rows[childOf[stacks[starts[row] + depth]].high++] = row;
    }
    return children;
  }

  pathTo(node) {
    const path = [];
    for (; node.parent; node = node.parent) path.push(node.f);
    return path.reverse();
  }

  // Follows a path that may come from another view: functions that this view
  // hides are passed over, and those that it adds are looked through.
  find(path) {
    let node = this.root;
    for (const f of path) {
      node = this.children(node).find((child) => child.f === f) ?? this.below(node, f, path) ?? node;
    }
    return node;
  }

  below(node, f, path) {
    const passable = (n) => this.children(n).filter((child) =>
      !path.includes(child.f) && data.functions[child.f]?.kind !== "python");
    for (let level = passable(node); level.length; level = level.flatMap(passable)) {
      const found = level.flatMap((n) => this.children(n)).filter((child) => child.f === f);
      if (found.length) return found.reduce((a, b) => (b.weight > a.weight ? b : a));
    }
    return null;
  }

  // Calls visit(row, depth) for each of a node's stacks that has a match.
  forEachMatch(node, isMatch, visit) {
    const { stacks, starts, rows } = this;
    for (let i = node.low; i < node.high; i++) {
      const row = rows[i];
      for (let at = starts[row], end = starts[row + 1]; at < end; at++) {
        if (isMatch[stacks[at]]) {
          visit(row, at - starts[row] + 1);
          break;
        }
      }
    }
  }

  matchedWeight(node, isMatch) {
    let weight = 0;
    this.forEachMatch(node, isMatch, (row) => { weight += this.selection.weights[row]; });
    return weight;
  }

  // The path to each outermost matching box, widest first.
  matchingPaths(isMatch) {
    const { stacks, starts } = this;
    const found = new Map();
    this.forEachMatch(this.root, isMatch, (row, depth) => {
      let hash = depth;
      for (let at = starts[row], end = at + depth; at < end; at++) hash = Math.imul(hash ^ stacks[at], 0x9e3779b1) + 1 | 0;
      let match = found.get(hash >> 1);
      if (!match) found.set(hash >> 1, match = { row, depth, weight: 0 });
      match.weight += this.selection.weights[row];
    });
    const matches = [...found.values()].filter((m) => m.weight).sort((a, b) => b.weight - a.weight);
    return {
      length: matches.length,
      at: (i) => [...stacks.subarray(starts[matches[i].row], starts[matches[i].row] + matches[i].depth)],
    };
  }
}
