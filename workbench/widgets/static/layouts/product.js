// The view of A, B and D laid out as their product, beside the register file.
import { ticks } from "./board.js";
import { Issues } from "./issues.js";
import { range, spans } from "./operand.js";
import { Selector } from "./selector.js";

const TALLEST = 690;
/** Room for the numbers along a product's edges, and between its matrices. */
const [EDGE, HEAD, GAP] = [24, 16, 7];
const SHORT = { index: "idx", scale_a: "sA", scale_b: "sB" };

export class ProductView {
  /** `plain` has the same operands with no modifiers. */
  constructor(spec, operands, plain, colouring, issue, theme) {
    Object.assign(this, { spec, operands, plain, colouring, theme });
    this.issues = spec.issues && new Issues(spec.issues, operands);
    this.selector = new Selector(operands, this.issues, issue);
    const { A, D } = operands;
    const along = spec.issues?.along;
    const most = Math.max(...Object.values(operands).map((operand) => operand.registers));
    this.palette = {
      lane: () => theme.lanes(D.laneCount),
      register: () => theme.scale(most),
      block: () => theme.scale(A.blocks),
      wave: () => theme.scale(D.waveCount),
      fragment: () =>
        theme.scale(Math.max(along.m[0], along.n[0]) * Math.max(along.n[0], along.k[0]), 1),
    }[colouring]();
  }

  static colourings(spec, { D }) {
    const more = [spec.issues ? "fragment" : "block", ...(D.waveCount > 1 ? ["wave"] : [])];
    return ["lane", "register", ...more];
  }

  /** What a place is coloured by. Under a broadcast, a block is the one that owns the place. */
  value(operand, place) {
    if (this.colouring === "register") return operand.register(place.slot);
    if (this.colouring === "block") return this.plain[operand.name].element(place)?.block ?? 0;
    if (this.colouring !== "fragment") return place[this.colouring];
    const { row, col } = operand.element(place);
    const [[rows, tall], [cols, wide]] = operand.axes.map((axis) => this.spec.issues.along[axis]);
    const [down, across] = [Math.floor(row / tall) % rows, Math.floor(col / wide) % cols];
    return operand.axes[0] === "k" ? across * rows + down : down * cols + across;
  }

  /** A tile is ruled into its waves' parts, or into its instructions' if it has one wave. */
  partOf(operand, row, col) {
    const [tall, wide] = operand.axes.map((axis) => {
      const [count, step] = this.spec.issues.along[axis];
      return operand.waveCount > 1 ? count * step : step;
    });
    return Math.floor(row / tall) * operand.cols + Math.floor(col / wide);
  }

  matrixGrid(operand, block, frame) {
    if (operand.inMemory) return operand.grid(this.theme, frame);
    const { name, rows, cols } = operand;
    const place = (row, col) => operand.place({ block, row, col });
    const cell = (_, i) => this.value(operand, place(Math.floor(i / cols), i % cols));
    const values = Int32Array.from({ length: rows * cols }, cell);
    const value = (row, col) => values[row * cols + col];
    const prefix = { register: "v", block: "block ", wave: "wave " }[this.colouring] ?? "";
    const narrow = ({ cols: count }) => count * frame.cw < 50 && this.colouring !== "register";
    const moved = (row, col) =>
      place(row, col).lane !== this.plain[name].place({ block, row, col }).lane;
    return {
      ...{ name: `${name}${block}`, operand, block, rows, cols, ...frame },
      colour: (row, col) => this.palette[value(row, col)],
      group: value,
      relabel: (row, col) => `${prefix === "v" ? "v" : ""}${value(row, col)}`,
      label: (region) => `${narrow(region) ? "" : prefix}${region.key}`,
      detail: {
        ...{ width: operand.bits < 32 ? 50 : 28, height: 26 },
        text: (row, col) => `${place(row, col).lane}\n${operand.field(place(row, col).slot)}`,
      },
      part: this.spec.issues && ((row, col) => this.partOf(operand, row, col)),
      marked: !this.spec.issues && operand.effect && !this.operands.scale_a && moved,
    };
  }

  /** The largest cells with which all blocks fit. A long k gets thin ones, and a short k wide. */
  arrangement(width) {
    const { A, D } = this.operands;
    const head = HEAD + (D.blocks > 1 ? 16 : 0);
    const fits = [1, 2, 4]
      .filter((across) => across <= D.blocks)
      .map((across) => {
        const wide = width / across - EDGE - GAP - 8;
        const tall = TALLEST / (D.blocks / across) - head - GAP - 6;
        const even = Math.min(wide / (A.cols + D.cols), tall / (A.cols + D.rows), 34);
        const deep = Math.min(Math.max(even, 16 / A.cols), (0.55 * Math.min(wide, tall)) / A.cols);
        const side = Math.min((wide - deep * A.cols) / D.cols, (tall - deep * A.cols) / D.rows, 34);
        return { across, head, side, deep };
      });
    return fits.reduce((best, each) => (each.side > best.side ? each : best));
  }

  product(width) {
    const { A, B, D } = this.operands;
    const { across, head, side, deep } = this.arrangement(width);
    const corner = A.cols * deep + GAP;
    const [wide, tall] = [EDGE + corner + D.cols * side + 8, head + corner + D.rows * side + 6];
    const [grids, captions] = [[], []];
    for (const block of range(D.blocks)) {
      const [x, y] = [(block % across) * wide + EDGE, Math.floor(block / across) * tall + head];
      const a = this.matrixGrid(A, block, { x, y: y + corner, cw: deep, ch: side });
      const b = this.matrixGrid(B, block, { x: x + corner, y, cw: side, ch: deep });
      grids.push(a, b, this.matrixGrid(D, block, { x: b.x, y: a.y, cw: side, ch: side }));
      captions.push(...ticks(a, "left"), ...ticks(b, "top"));
      const name = (text, at) => captions.push({ text, strong: true, size: 12, ...at });
      const roomy = corner > 60;
      name("A", { x: x - 12, y: a.y - 9 });
      name("B", { x: b.x - (roomy ? 12 : 8), y: y - 8 });
      if (roomy) {
        captions.push(...ticks(a, "top").filter((tick) => tick.x < b.x - 26));
        captions.push(...ticks(b, "left").filter((tick) => tick.y < a.y - 20));
      }
      if (corner > 40) name("D", { x: b.x - (roomy ? 12 : 8), y: a.y - 9 });
      if (D.blocks > 1)
        captions.push({
          text: `block ${block}`,
          size: 11,
          x: b.x + (D.cols * side) / 2,
          y: y - 22,
        });
    }
    return { width: across * wide, height: (D.blocks / across) * tall, grids, captions };
  }

  registerGrid(operand, frame) {
    const place = (lane, slot) => ({ wave: this.wave, lane, slot });
    const joint =
      frame.ch > 16 && (frame.cw * operand.slotCount) / operand.registers < 40 ? "\n" : ",";
    const text = (lane, slots) => {
      const held = slots.flatMap((slot) => operand.elements(place(lane, slot)));
      return held.length
        ? ["row", "col"]
            .map((axis) =>
              spans(
                held.map((e) => e[axis]),
                "|",
              ),
            )
            .join(joint)
        : "";
    };
    return {
      ...{
        name: `registers ${operand.name}`,
        operand,
        rows: operand.laneCount,
        cols: operand.slotCount,
        ...frame,
      },
      colour: (lane, slot) =>
        operand.element(place(lane, slot))
          ? this.palette[this.value(operand, place(lane, slot))]
          : this.theme.faint,
      group: (lane, slot) => lane * 4096 + operand.register(slot),
      label: ({ row, col, cols }) =>
        text(
          row,
          range(cols).map((i) => col + i),
        ),
      detail: operand.sharers === 1 && {
        width: 30,
        height: 8,
        text: (lane, slot) => text(lane, [slot]),
      },
    };
  }

  registerFile(width) {
    const all = Object.values(this.operands).filter((operand) => !operand.inMemory);
    const lanes = all[0].laneCount;
    // A register is as wide as another, unless that leaves one of the inputs too small to see.
    const registers = all.reduce((sum, operand) => sum + operand.registers, 0);
    const room = width - EDGE - GAP * all.length;
    const shares = all.map((operand) =>
      Math.max(operand.registers * (operand.bits < 32 ? 1.3 : 1), registers / 12),
    );
    const unit = Math.min(room / shares.reduce((a, b) => a + b), 44);
    const [y, ch] = [34, lanes > 32 ? 10 : 19];
    const gutter = { name: "lanes", x: 0, y, rows: lanes, cols: 1, cw: EDGE, ch };
    const [grids, captions] = [[gutter], []];
    let x = EDGE;
    for (const [index, operand] of all.entries()) {
      const wide = shares[index] * unit;
      const grid = this.registerGrid(operand, { x, y, cw: wide / operand.slotCount, ch });
      const head = {
        name: `head ${operand.name}`,
        operand,
        x,
        y: y - 14,
        rows: 1,
        cols: operand.registers,
        cw: wide / operand.registers,
        ch: 14,
      };
      grids.push(grid, head);
      const title = wide < 56 ? (SHORT[operand.name] ?? operand.name) : operand.name;
      captions.push({ text: title, strong: true, size: 12, x: x + wide / 2, y: 9 });
      captions.push(...ticks({ ...head, y }, "top", (register) => `v${register}`));
      x += wide + GAP;
    }
    captions.push(...ticks({ ...gutter, x: EDGE }, "left", String, 10));
    captions.push({ text: "lane", size: 9, x: 2, y: y - 7, align: "left" });
    return { width: x, height: y + lanes * ch + 2, grids, captions };
  }

  drawings(width) {
    const registers = Object.values(this.operands).reduce((sum, each) => sum + each.registers, 0);
    const beside = width >= 720;
    const { blocks, laneCount } = this.operands.D;
    const most = registers > 32 && blocks > 1 ? 0.27 : laneCount > 32 ? 0.43 : 0.5;
    const share = Math.min(Math.max(registers * 54 + 50, 260), width * most);
    this.fileWidth = beside ? share : width;
    const file = this.registerFile(this.fileWidth);
    return [this.product(beside ? width - Math.max(file.width, 260) - 24 : width), file];
  }

  get titles() {
    const { A, B, D } = this.operands;
    const size = ({ rows, cols }) => `${rows}×${cols}`;
    return [
      [
        `A (${size(A)}) × B (${size(B)}) + C = D (${size(D)}).`,
        `Numbers give the ${this.colouring}.`,
      ],
      [
        `Registers${D.waveCount > 1 ? ` of wave ${this.wave}` : ""}.`,
        "Numbers give row and column.",
      ],
    ];
  }

  select(cell) {
    return this.selector.select(cell);
  }

  /** The wave whose registers are on show. It follows the pointer. */
  get wave() {
    return this.selector.wave;
  }
}
