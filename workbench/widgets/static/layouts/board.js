// Grids of coloured cells on a Bokeh figure, and which cell is under the pointer.
//
// A drawing is {width, height, grids, captions}. A grid is {name, x, y, rows, cols, cw, ch}, and
//   colour(row, col)  a pixel. A grid without it is only there to be hovered over
//   group(row, col)   neighbours with equal values form a region, with one border and one label
//   label(region)     that label
//   detail            {width, height, text(row, col)}: a label for each cell, where cells are as large
//   relabel(row, col) the label of one cell, while it is under the pointer
//   part(row, col)    like `group`, for larger regions with a dark border
//   marked(row, col)  whether to draw a dashed line round it
import { Figure } from "../figure.js";

const [SMALLEST_FONT, MOST_ZOOM] = [7, 64];

/** The rectangles in which `key` is constant and not null. */
function regionsOf(grid, key) {
  const found = [];
  let above = new Map();
  for (let row = 0; row < grid.rows; row++) {
    const keys = Array.from({ length: grid.cols }, (_, col) => key(row, col));
    const open = new Map();
    for (let col = 0, end = 1; col < grid.cols; col = end++) {
      while (end < grid.cols && keys[end] === keys[col]) end++;
      if (keys[col] === null) continue;
      let region = above.get(col);
      if (region?.key === keys[col] && region.cols === end - col) region.rows++;
      else found.push((region = { key: keys[col], row, col, rows: 1, cols: end - col }));
      open.set(col, region);
    }
    above = open;
  }
  return found;
}

function boxOf({ x, y, cw, ch }, { row, col, rows = 1, cols = 1 }) {
  const [left, top] = [x + col * cw, y + row * ch];
  return { left, top, right: left + cols * cw, bottom: top + rows * ch };
}

/** The largest font in which a text fits a box, with a margin where there is room for one. */
function fontFor(text, width, height) {
  const lines = text.split("\n");
  const narrow = (line) => line.match(/[,:|[\]-]/g)?.length ?? 0;
  const ems = Math.max(...lines.map((line) => line.length * 0.63 - narrow(line) * 0.29));
  const fitting = (margin) =>
    Math.min((width - margin) / ems, (height - margin / 4) / lines.length);
  return Math.floor(Math.min(12, Math.max(fitting(5), Math.min(fitting(0), SMALLEST_FONT))));
}

export class Board {
  /** `onPoint(cell, clicked)` gets {grid, row, col}, or null away from every grid. */
  static async embed(Bokeh, el, item, onPoint) {
    return new Board(Bokeh, el, await Figure.embed(Bokeh, el, item, {}), onPoint);
  }

  constructor(Bokeh, el, figure, onPoint) {
    Object.assign(this, { el, figure, plot: figure.plot });
    this.Pixels = Bokeh.require("core/util/ndarray").Uint32NDArray;
    let pressed;
    el.addEventListener("pointermove", (event) => event.buttons || onPoint(this.at(event), false));
    el.addEventListener("pointerleave", () => onPoint(null, false));
    el.addEventListener("pointerdown", (event) => (pressed = event), true);
    el.addEventListener("click", (event) => {
      const dragged = Math.hypot(event.x - pressed?.x, event.y - pressed?.y) > 4;
      if (!dragged) onPoint(this.at(event), true);
    });
    el.addEventListener("dblclick", () => this.unzoom());
    for (const axis of [this.plot.x_range, this.plot.y_range]) {
      axis.change.connect(() => {
        cancelAnimationFrame(this.lettering);
        this.lettering = requestAnimationFrame(() => this.letter());
      });
    }
  }

  fill(name, rows) {
    const source = this.figure.sources.get(name);
    const columns = Object.keys(source.data).map((key) => [key, rows.map((row) => row[key])]);
    source.data = Object.fromEntries(columns);
  }

  image(grid, pixels) {
    const { x, y, rows, cols, cw, ch } = grid;
    return { image: new this.Pixels(pixels, [rows, cols]), x, y, dw: cols * cw, dh: rows * ch };
  }

  unzoom() {
    this.plot.x_range.setv({ start: 0, end: this.drawing.width });
    this.plot.y_range.setv({ start: this.drawing.height, end: 0 });
  }

  /** Change the zoom by a factor, and keep a cell in sight. */
  zoomAt(cell, factor) {
    const { x_range: xs, y_range: ys } = this.plot;
    const { left, top, right, bottom } = boxOf(this.grid(cell.name), cell);
    const seen = left >= xs.start && right <= xs.end && top >= ys.end && bottom <= ys.start;
    if (seen && factor === 1) return;
    const { width, height } = this.drawing;
    const zoom = Math.min(Math.max((factor * width) / (xs.end - xs.start), 1), MOST_ZOOM);
    const around = (centre, whole) => {
      const low = Math.min(Math.max(centre - whole / zoom / 2, 0), whole - whole / zoom);
      return [low, low + whole / zoom];
    };
    const [x, y] = [around((left + right) / 2, width), around((top + bottom) / 2, height)];
    xs.setv({ start: x[0], end: x[1] });
    ys.setv({ start: y[1], end: y[0] });
  }

  /** `fresh` says that it is a picture of something else, to which the zoom doesn't carry over. */
  show(drawing, theme, fresh = false) {
    const [width, height] = [Math.ceil(drawing.width), Math.ceil(drawing.height)];
    const resized = width !== this.drawing?.width || height !== this.drawing?.height;
    this.drawing = { ...drawing, width, height };
    this.theme = theme;
    this.painted = drawing.grids.filter((grid) => grid.colour);
    if (resized) {
      Object.assign(this.el.style, { width: `${width}px`, height: `${height}px` });
      this.plot.setv({ width, height });
    }
    if (resized || fresh) this.unzoom();
    const [cells, dashes] = [[], []];
    for (const grid of this.painted) {
      const colour = (_, index) => grid.colour(Math.floor(index / grid.cols), index % grid.cols);
      cells.push(this.image(grid, Uint32Array.from({ length: grid.rows * grid.cols }, colour)));
      grid.regions = regionsOf(grid, grid.group);
      grid.parts = grid.part ? regionsOf(grid, grid.part) : [];
      const marked = grid.marked
        ? regionsOf(grid, (row, col) => grid.marked(row, col) || null)
        : [];
      dashes.push(...marked.map((region) => ({ ...boxOf(grid, region), colour: theme.ink })));
    }
    this.fill("cells", cells);
    this.fill("dashes", dashes);
    const caption = ({ size = 10, strong, ...rest }) => ({
      align: "center",
      colour: strong ? theme.ink : theme.quiet,
      style: strong ? "bold" : "normal",
      size: `${size}px`,
      ...rest,
    });
    this.fill("captions", drawing.captions.map(caption));
    this.letter();
  }

  /** Draw the borders and labels that are in sight and large enough to be read. */
  letter() {
    const { x_range: xs, y_range: ys } = this.plot;
    const zoom = (this.zoom = this.drawing.width / (xs.end - xs.start));
    const seen = (b) =>
      b.right > xs.start && b.left < xs.end && b.bottom > ys.end && b.top < ys.start;
    const [lines, borders, labels] = [[], [], []];
    const colour = this.theme.paper;
    const label = (grid, cell, text) => {
      const box = boxOf(grid, cell);
      if (!text || !seen(box)) return [];
      const [width, height] = [(box.right - box.left) * zoom, (box.bottom - box.top) * zoom];
      // The labels of tall, thin neighbours would run together, so they go up and down in turn.
      const thin = width >= 7.5 && width < 15 && height >= 22 && cell.cols === 1;
      const size = fontFor(text, thin ? width + 6 : width, height);
      const shift = 0.5 + (thin ? (cell.col % 2 ? 5 : -5) : 0);
      const [x, y] = [(box.left + box.right) / 2, (box.top + box.bottom) / 2 + shift / zoom];
      const solid = grid.colour(cell.row, cell.col) >>> 24 === 255;
      return [{ x, y, text, size, colour: solid ? this.theme.onColour : this.theme.quiet }];
    };
    for (const grid of this.painted) {
      const [cw, ch] = [grid.cw * zoom, grid.ch * zoom];
      const all = boxOf(grid, { row: 0, col: 0, rows: grid.rows, cols: grid.cols });
      for (let col = 1; cw >= 4 && col < grid.cols; col++) {
        const x = grid.x + col * grid.cw;
        lines.push({ x0: x, x1: x, y0: all.top, y1: all.bottom, colour });
      }
      for (let row = 1; ch >= 4 && row < grid.rows; row++) {
        const y = grid.y + row * grid.ch;
        lines.push({ x0: all.left, x1: all.right, y0: y, y1: y, colour });
      }
      const detailed = (grid.detailed = cw >= grid.detail?.width && ch >= grid.detail?.height);
      const own = [];
      for (const region of grid.regions) {
        const box = boxOf(grid, region);
        if (Math.min(region.cols * cw, region.rows * ch) < 5 || !seen(box)) continue;
        borders.push({ ...box, colour });
        if (!detailed) own.push(...label(grid, region, grid.label(region)));
        for (let i = 0; detailed && i < region.rows * region.cols; i++) {
          const [row, col] = [
            region.row + Math.floor(i / region.cols),
            region.col + (i % region.cols),
          ];
          own.push(...label(grid, { row, col }, grid.detail.text(row, col)));
        }
      }
      borders.push(
        ...grid.parts.map((part) => ({ ...boxOf(grid, part), colour: this.theme.border })),
      );
      const size = own.reduce((least, each) => Math.min(least, each.size), Infinity);
      if (size >= SMALLEST_FONT) own.forEach((each) => labels.push({ ...each, size: `${size}px` }));
    }
    this.fill("lines", lines);
    this.fill("regions", borders);
    this.fill("labels", labels);
    Object.assign(this.el.dataset, { numbered: labels.length > 0, zoomed: zoom > 1.001 });
  }

  /** Dim all but the cells in `lit`, and ring `focus`. Both list {grid: name, row, col}. */
  light(lit, focus = []) {
    const grids = new Map(this.drawing.grids.map((grid) => [grid.name, grid]));
    const veil = (grid) => new Uint32Array(grid.rows * grid.cols).fill(this.theme.veil);
    const veils = new Map(lit ? this.painted.map((grid) => [grid.name, veil(grid)]) : []);
    for (const { grid, row, col } of lit ?? [])
      veils.get(grid)[row * grids.get(grid).cols + col] = 0;
    this.fill(
      "veil",
      [...veils].map(([name, pixels]) => this.image(grids.get(name), pixels)),
    );
    const outline = (grid, cell, width) => ({
      ...boxOf(grid, cell),
      width,
      fill: null,
      colour: this.theme.ink,
    });
    const edges = [...veils].flatMap(([name, pixels]) => {
      const grid = grids.get(name);
      const regions = regionsOf(grid, (row, col) => (pixels[row * grid.cols + col] ? null : true));
      return regions.map((region) => outline(grid, region, 0.75));
    });
    const rings = focus.map((cell) => outline(grids.get(cell.grid), cell, cell.guide ? 0.25 : 2));
    // A region's label may be cut by the ring, so a lone cell is painted over and labelled afresh.
    const cells = focus.filter((cell) => !cell.guide);
    const grid = cells.length === 1 && grids.get(cells[0].grid);
    const labels = [];
    if (grid?.relabel && !grid.detailed) {
      const [{ row, col }] = cells;
      const ring = rings[focus.indexOf(cells[0])];
      const [text, pixel] = [grid.relabel(row, col), grid.colour(row, col)];
      const size = fontFor(text, grid.cw * this.zoom - 2, grid.ch * this.zoom - 2);
      const [x, y] = [(ring.left + ring.right) / 2, (ring.top + ring.bottom) / 2];
      ring.fill = `rgb(${[0, 8, 16].map((shift) => (pixel >>> shift) & 255)})`;
      if (size >= SMALLEST_FONT)
        labels.push({ x, y, text, size: `${size}px`, colour: this.theme.onColour });
    }
    this.fill("focus", [...edges, ...rings]);
    this.fill("focus_labels", labels);
  }

  grid(name) {
    return this.drawing.grids.find((grid) => grid.name === name);
  }

  at({ clientX, clientY }) {
    const { x_range: xs, y_range: ys } = this.plot;
    const frame = this.el.getBoundingClientRect();
    const x = xs.start + ((clientX - frame.left) / frame.width) * (xs.end - xs.start);
    const y = ys.end + ((clientY - frame.top) / frame.height) * (ys.start - ys.end);
    for (const grid of this.drawing?.grids ?? []) {
      const [row, col] = [Math.floor((y - grid.y) / grid.ch), Math.floor((x - grid.x) / grid.cw)];
      if (row >= 0 && row < grid.rows && col >= 0 && col < grid.cols) return { grid, row, col };
    }
    return null;
  }

  remove() {
    cancelAnimationFrame(this.lettering);
    this.figure.remove();
  }
}

/** Numbers along a grid's top or left edge, as many as fit. */
export function ticks(grid, edge, text = String, lineHeight = 13) {
  const [count, pitch] = edge === "top" ? [grid.cols, grid.cw] : [grid.rows, grid.ch];
  const room = edge === "top" ? Math.max(20, 6 * text(count - 1).length + 2) : lineHeight;
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(room / pitch)));
  return Array.from({ length: Math.ceil(count / step) }, (_, i) => {
    const along = (i * step + 0.5) * pitch;
    const at =
      edge === "top"
        ? { x: grid.x + along, y: grid.y - 7 }
        : { x: grid.x - 4, y: grid.y + along, align: "right" };
    return { ...at, text: text(i * step), size: 9 };
  });
}
