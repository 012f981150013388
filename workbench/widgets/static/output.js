// The browser's half of outputs/viewer.py.
import { element } from "./element.js";
import { RAMP_STYLE, SIGN_STYLE, decoded, drawImage, drawLines, errorColour, range, valueColour } from "./pictures.js";

const HELP =
  "Pink is NaN or infinite. Hover for values, and drag to zoom. " +
  "With the focus here, the arrows move, Enter finds the " +
  "next wrong element, + and − zoom, and 0 shows all.";
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const [WRITTEN, EXPECTED] = ["#2f7de1", "#e8930c"];
/** Up to this many wrong cells of an image get a ring each, or they would be overlooked. */
const RINGED = 32;
const brief = (value) =>
  value && Math.abs(Math.log10(Math.abs(value))) >= 4
    ? value.toExponential(2)
    : String(Number(value.toPrecision(3)));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Viewer {
  constructor(model, el) {
    this.model = model;
    this.requests = model.get("view").answers ?? 0;
    this.cut = element("span", { className: "wb-output-cut" });
    this.shown = element("span", { className: "wb-aside" });
    this.whole = element("button", { className: "jupyter-button wb-copy" }, "Show all");
    this.whole.onclick = () => this.ask(this.view.cut, null);
    this.panes = element("div", { className: "wb-output-panes", tabIndex: 0, role: "application" });
    this.panes.ariaLabel = HELP;
    this.panes.onkeydown = (event) => this.press(event);
    this.readout = element("div", { className: "wb-output-readout", role: "status" });
    const bar = element("div", { className: "wb-output-bar" }, this.cut, this.shown, this.whole);
    el.classList.add("wb-output");
    el.append(bar, this.panes, this.readout, element("div", { className: "wb-output-caption" }, HELP));
  }

  ask(cut, zoom) {
    this.model.send({ request: ++this.requests, name: this.view.name, cut, zoom });
    this.shown.textContent = "Waiting for the kernel…";
  }

  draw() {
    const view = this.model.get("view");
    if (!view.cells) return;
    const kept = this.cursor && this.elementAt(this.cursor);
    const isSame = view.name === this.view?.name && `${view.shape}` === `${this.view?.shape}`;
    Object.assign(this, { view, cells: decoded(view.cells), marks: [] });
    this.isLine = view.cut.filter((index) => index === null).length < 2;
    if (!isSame) this.makeCut();
    // What is being typed stays.
    this.fields.forEach((field, axis) => field.isEdited || (field.value = view.cut[axis] ?? ":"));
    const [top, bottom, left, right] = view.zoom;
    const ends = (noun, start, end) => `${noun} ${start} to ${end - 1}`;
    const parts = this.isLine
      ? [ends("elements", left, right)]
      : [ends("rows", top, bottom), ends("columns", left, right)];
    const area = (bottom - top) * (right - left);
    if (area > view.size[0] * view.size[1]) parts.push("a sample that misses no error");
    if (view.answers >= this.requests) this.shown.textContent = parts.join(", ");
    this.whole.disabled = area === view.extent[0] * view.extent[1];
    this.panes.dataset.line = this.isLine;
    this.panes.replaceChildren();
    if (this.isLine) this.drawLines();
    else this.drawImages();
    this.point(isSame && kept ? this.cellOf(kept) : null);
  }

  /** A field for each axis, as in `y[3, :, :]`. */
  makeCut() {
    const { name, shape } = this.view;
    this.fields = shape.map((extent, axis) => {
      const title = `Axis ${axis}: an index from 0 to ${extent - 1}, or : for all`;
      const field = element("input", { title, ariaLabel: title, disabled: shape.length === 1 });
      field.oninput = () => (field.isEdited = true);
      field.onblur = () => field.isEdited && this.slice(axis);
      field.onkeydown = (event) => {
        if (event.key === "Enter") this.slice(axis);
        const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
        if (!step) return;
        event.preventDefault();
        field.value = field.value === ":" ? 0 : clamp((Number(field.value) || 0) + step, 0, extent - 1);
        this.slice(axis);
      };
      return field;
    });
    const listed = this.fields.flatMap((field) => [", ", field]).slice(1);
    this.cut.replaceChildren(`${name}[`, ...listed, `] of ${shape.join(" × ")}`);
  }

  /** One axis or two are shown, so a change to one field may have to change another. */
  slice(axis) {
    const { shape, cut: before, zoom } = this.view;
    const [field, cut] = [this.fields[axis], [...before]];
    const text = field.value.trim();
    const index = /^-?\d+$/.test(text) ? Number(text) + (text[0] === "-") * shape[axis] : NaN;
    const isWhole = text === ":" || text === "";
    field.setCustomValidity(isWhole || (index >= 0 && index < shape[axis]) ? "" : field.title);
    field.isEdited = false;
    if (!field.checkValidity()) return void (this.shown.textContent = `${field.title}.`);
    cut[axis] = isWhole ? null : index;
    const others = shape.map((_, other) => other).filter((other) => other !== axis);
    const open = others.filter((other) => cut[other] === null);
    if (isWhole && open.length > 1) cut[open[0]] = 0;
    if (!isWhole && !open.length) cut[others.at(-1)] = null;
    this.ask(cut, cut.every((each, n) => (each === null) === (before[n] === null)) ? zoom : null);
  }

  pane(...caption) {
    const canvas = element("canvas");
    const mark = element("div", { className: "wb-output-mark", hidden: true });
    const frame = element("div", { className: "wb-output-frame" }, canvas, mark);
    const heading = element("div", { className: "wb-output-caption" }, ...caption);
    this.panes.append(element("div", { className: "wb-output-pane" }, heading, frame));
    this.marks.push(mark);
    const cellAt = (event) => {
      const box = canvas.getBoundingClientRect();
      const shares = [(event.clientY - box.y) / box.height, (event.clientX - box.x) / box.width];
      return this.view.size.map((n, axis) => clamp(Math.floor(shares[axis] * n), 0, n - 1));
    };
    let from = null;
    frame.onpointerdown = (event) => {
      from = cellAt(event);
      frame.setPointerCapture(event.pointerId);
    };
    frame.onpointermove = (event) => this.point(cellAt(event), from);
    frame.onpointercancel = () => (from = null);
    frame.onpointerup = (event) => {
      if (from && `${from}` !== `${cellAt(event)}`) this.zoomTo(from, cellAt(event));
      from = null;
    };
    frame.ondblclick = () => this.whole.click();
    return canvas;
  }

  drawImages() {
    const { got, expected, difference, wrong } = this.cells;
    const scale = (style, [low, high]) => {
      const ramp = element("i", { className: "wb-output-ramp" });
      ramp.style.background = style;
      return element("span", {}, brief(low), ramp, brief(high));
    };
    // One scale serves both, unless either would be lost in it.
    const pictures = Object.entries({ Written: got, Expected: expected }).filter(([, v]) => v);
    const both = range(pictures.flatMap(([, values]) => range(values)));
    for (const [title, values] of pictures) {
      const own = range(values);
      const ends = own[1] > own[0] && both[1] - both[0] > 4 * (own[1] - own[0]) ? own : both;
      const canvas = this.pane(element("span", {}, title), scale(RAMP_STYLE, ends));
      drawImage(canvas, this.view.size, (cell) => valueColour(values[cell], ends));
    }
    if (!difference) return;
    const most = Math.max(...range(difference).map(Math.abs));
    const canvas = this.pane(element("span", {}, "Difference"), scale(SIGN_STYLE, [-most, most]));
    drawImage(canvas, this.view.size, (cell) => errorColour(difference[cell], wrong[cell], most));
    const [rows, columns] = this.view.size;
    const cells = [...wrong.keys()].filter((cell) => wrong[cell]);
    for (const cell of cells.length <= RINGED && rows * columns > 4096 ? cells : []) {
      const ring = element("i", { className: "wb-output-ring" });
      ring.style.top = `${(100 * (Math.floor(cell / columns) + 0.5)) / rows}%`;
      ring.style.left = `${(100 * ((cell % columns) + 0.5)) / columns}%`;
      canvas.after(ring);
    }
  }

  drawLines() {
    const { got, expected, difference, wrong } = this.cells;
    const plot = (...series) => {
      const lines = series.filter(({ values }) => values);
      const ends = range(lines.flatMap(({ values }) => range(values)));
      const keys = lines.flatMap(({ title, colour }) => {
        const key = element("i", { className: "wb-key wb-line" });
        key.style.color = colour;
        return [key, `${title}\u2003`];
      });
      const span = element("span", {}, `from ${ends.map(brief).join(" to ")}`);
      drawLines(this.pane(element("span", {}, ...keys), span), lines.toReversed(), ends, wrong);
    };
    plot(
      { title: "Written", values: got, colour: WRITTEN },
      { title: "Expected", values: expected, colour: EXPECTED },
    );
    if (difference) plot({ title: "Difference", values: difference, colour: "#e5484d" });
  }

  /** The first row and column that a cell covers. */
  cornerOf(cell) {
    const { zoom, size } = this.view;
    return cell.map((n, a) => zoom[2 * a] + Math.floor((n * (zoom[2 * a + 1] - zoom[2 * a])) / size[a]));
  }

  cellOf(place) {
    const { zoom, size } = this.view;
    return place.map((n, a) => {
      const cell = Math.ceil(((n - zoom[2 * a] + 1) * size[a]) / (zoom[2 * a + 1] - zoom[2 * a])) - 1;
      return clamp(cell, 0, size[a] - 1);
    });
  }

  /** The row and column of the element that a cell shows. */
  elementAt([row, column]) {
    const cell = row * this.view.size[1] + column;
    return [this.cells.rows[cell], this.cells.columns[cell]];
  }

  zoomTo(one, other) {
    const first = this.cornerOf(one.map((n, axis) => Math.min(n, other[axis])));
    const end = this.cornerOf(one.map((n, axis) => Math.max(n, other[axis]) + 1));
    this.ask(this.view.cut, [first[0], end[0], first[1], end[1]]);
  }

  /** Show `factor` times as much, around this element. */
  zoomAround(centre, factor) {
    const { zoom, extent, cut } = this.view;
    const edges = centre.flatMap((middle, axis) => {
      const length = Math.ceil((zoom[2 * axis + 1] - zoom[2 * axis]) * factor);
      const wanted = Math.min(Math.max(length, 4), extent[axis]);
      const start = clamp(middle - Math.floor(wanted / 2), 0, extent[axis] - wanted);
      return [start, start + wanted];
    });
    if (`${edges}` !== `${zoom}`) this.ask(cut, edges);
  }

  /** Mark a cell and give its values. During a drag, the mark reaches back to `from`. */
  point(cell, from) {
    const { size, cut, name } = this.view;
    this.cursor = cell;
    for (const mark of this.marks) mark.hidden = !cell;
    this.readout.textContent = "";
    if (!cell) return;
    const [[top, height], [left, width]] = cell.map((n, axis) => {
      const other = from?.[axis] ?? n;
      return [Math.min(n, other), Math.abs(n - other) + 1].map((m) => `${(100 * m) / size[axis]}%`);
    });
    for (const mark of this.marks) Object.assign(mark.style, { top, height, left, width });
    const { got, expected, difference, wrong } = this.cells;
    const [at, free] = [cell[0] * size[1] + cell[1], this.elementAt(cell).slice(this.isLine ? 1 : 0)];
    const text = (value) => (got instanceof Float32Array ? Number(value.toPrecision(8)) : value);
    const index = cut.map((fixed) => fixed ?? free.shift()).join(", ");
    const against = expected && `, expected ${text(expected[at])}, off by ${brief(difference[at])}`;
    const verdict = wrong ? (wrong[at] ? ": wrong" : ": right") : "";
    this.readout.textContent = `${name}[${index}] = ${text(got[at])}${against ?? ""}${verdict}`;
    this.readout.dataset.wrong = Boolean(wrong?.[at]);
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || !this.view) return;
    const { size } = this.view;
    const here = this.cursor ?? [0, 0];
    if (event.key in MOVES) {
      const step = this.cursor ? (event.shiftKey ? 16 : 1) : 0;
      const wanted = here.map((n, axis) => n + step * MOVES[event.key][axis]);
      this.point(wanted.map((n, axis) => clamp(n, 0, size[axis] - 1)));
      if (`${wanted}` !== `${this.cursor}`) this.zoomAround(this.elementAt(this.cursor), 1);
    } else if (event.key === "Enter") {
      const after = this.cursor ? here[0] * size[1] + here[1] + 1 : 0;
      const next = [after, 0].map((start) => this.cells.wrong?.indexOf(1, start)).find((n) => n >= 0);
      if (next >= 0) this.point([Math.floor(next / size[1]), next % size[1]]);
    } else if ("+=-".includes(event.key)) {
      this.point(here);
      this.zoomAround(this.elementAt(here), event.key === "-" ? 4 : 1 / 4);
    } else if (event.key === "0") {
      this.whole.click();
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  }
}

function render({ model, el }) {
  const viewer = new Viewer(model, el);
  let width = 0;
  const resized = new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width && contentRect.width !== width) viewer.draw();
    width = contentRect.width;
  });
  resized.observe(el);
  model.on("change:view", () => viewer.draw());
  viewer.draw();
  return () => resized.disconnect();
}

export default { render };
