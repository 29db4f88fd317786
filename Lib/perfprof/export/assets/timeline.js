// Activity over time, from which a range can be selected.

const COLUMNS_OF_TIME = 200;

const timeline = {
  canvas: byId("activity"),
  // For the running and for the other threads: their weight in each column.
  series: [],

  count(filters) {
    this.series = [0, 1].map(() => new Float64Array(COLUMNS_OF_TIME));
    const scale = COLUMNS_OF_TIME / data.duration;
    forEachSample({ ...filters, from: "", to: "" }, (entry, weight) => {
      const start = Math.min(columns.start[entry] * scale, COLUMNS_OF_TIME - 1e-6);
      const end = Math.min(Math.max(columns.end[entry] * scale, start + 1e-6), COLUMNS_OF_TIME);
      const series = this.series[columns.state[entry] === STATES.running ? 0 : 1];
      for (let column = Math.floor(start); column < end; column++) {
        series[column] += weight * (Math.min(end, column + 1) - Math.max(start, column)) / (end - start);
      }
    });
  },

  paint(from = +shown.state.from, to = +shown.state.to || data.duration) {
    const context = sized(this.canvas);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const [running, waiting] = this.series;
    const scale = height / Math.max(...running.map((weight, i) => weight + waiting[i]));
    const step = width / COLUMNS_OF_TIME;
    running.forEach((weight, i) => {
      const time = (i + 0.5) / COLUMNS_OF_TIME * data.duration;
      context.globalAlpha = from <= time && time <= to ? 1 : 0.25;
      context.fillStyle = `hsl(${HUES.python} 60% 55%)`;
      context.fillRect(i * step, height, step + 0.5, -weight * scale);
      context.fillStyle = `hsl(${HUES.wait} 45% 68%)`;
      context.fillRect(i * step, height - weight * scale, step + 0.5, -waiting[i] * scale);
    });
  },

  listen() {
    const { canvas } = this;
    let start = null;
    const rangeAt = ({ offsetX }) => {
      const time = Math.min(Math.max(offsetX / canvas.clientWidth, 0), 1) * data.duration;
      start ??= time;
      return [Math.min(start, time), Math.max(start, time)];
    };
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      start = null;
      rangeAt(event);
    });
    canvas.addEventListener("pointermove", (event) => start === null || this.paint(...rangeAt(event)));
    canvas.addEventListener("pointerup", (event) => {
      const [from, to] = rangeAt(event);
      const isClick = to - from < data.duration / COLUMNS_OF_TIME;
      start = null;
      update(isClick ? { from: "", to: "" } : { from: from.toFixed(3), to: to.toFixed(3) });
      this.paint();
    });
    byId("all-time").onclick = () => update({ from: "", to: "" });
  },
};
