// An operand that wgmma reads from shared memory, and the view of its words there.
// matrix/shared.py explains the addresses.
import { ticks } from "./board.js";
import { button, menu } from "./elements.js";
import { range, spans } from "./operand.js";

/** The bytes of a word, and how many words fill the banks once. */
const [WORD, WORDS] = [16, 8];

/** To the product's view it is an operand that all waves have, and no lane. */
export class SharedOperand {
  constructor(name, spec, changes) {
    const [variants, stated] = [spec.shared[name], spec.slabs?.[name]];
    const line = (stated?.length * variants["0,0"].bits) / 8;
    const own = stated && { swizzle: line > WORD ? line : 0, transposed: stated.along !== "k" };
    const { swizzle, transposed } = { swizzle: 128, transposed: false, ...own, ...changes };
    Object.assign(this, variants[`${swizzle},${+transposed}`], { name, where: stated?.where });
    Object.assign(this, { inMemory: true, blocks: 1, registers: 0, slotCount: 0 });
    [this.rows, this.cols] = this.shape;
    [this.laneCopies, this.waveCopies] = [[], range(4)];
    this.other = this.axes.find((axis) => axis !== "k");
    this.turnable = "0,1" in variants;
    this.isOwn = own?.swizzle === swizzle && own?.transposed === transposed;
    this.inKernel = Boolean(spec.slabs);
  }

  place() {
    return { wave: 0 };
  }

  byte({ row, col }) {
    const at = { [this.axes[0]]: row, [this.axes[1]]: col };
    const plain = this.terms.reduce(
      (sum, [axis, step, count, size]) =>
        sum + (Math.floor(at[axis] / step) % (count || Infinity)) * size,
      0,
    );
    return plain ^ ((Math.floor(plain / 128) % (this.swizzle / WORD || 1)) * WORD);
  }

  /** The matrix, with each word in the colour of the four banks that it lies in. */
  grid(theme, frame) {
    const palette = theme.scale(WORDS);
    const word = (row, col) => Math.floor(this.byte({ row, col }) / WORD);
    return {
      ...{ name: `${this.name}0`, operand: this, block: 0, rows: this.rows, cols: this.cols },
      ...frame,
      colour: (row, col) => palette[word(row, col) % WORDS],
      group: word,
      label: ({ key }) => `${key * WORD}`,
    };
  }

  /** Whose slab this is. */
  get origin() {
    const { name, where } = this;
    if (where) return this.isOwn ? `It is as ${where} says.` : "This is not the kernel's slab.";
    if (!this.inKernel) return "This slab is only what the menus describe. No kernel is behind it.";
    const comment = `// wb slab ${name}: along = k, length = ${1024 / this.bits}`;
    return `This is an example. To see the kernel's slab, describe it in a comment such as "${comment}".`;
  }
}

export function sharedMenus(viewer, operand) {
  const { name, swizzle, transposed, other, turnable } = operand;
  const replace = (own) => viewer.set({ changes: { ...viewer.state.changes, [name]: own } });
  const set = (change) => replace({ ...viewer.state.changes[name], ...change });
  const directions = [
    { value: false, text: "k" },
    { value: true, text: other, disabled: !turnable },
  ];
  const widths = [128, 64, 32, 0].map((value) => ({ value, text: value ? `${value} bytes` : "off" }));
  return [
    menu("Operand", ["A", "B"], name, (matrix) => viewer.set({ matrix, held: null })),
    menu("Lines run along", directions, transposed, (value) => set({ transposed: value })),
    menu("Swizzle", widths, swizzle, (value) => set({ swizzle: value })),
    operand.where && !operand.isOwn && button("Back to the kernel's", () => replace({})),
  ];
}

export class SharedView {
  constructor(operand, theme) {
    Object.assign(this, { operand, theme });
    // The pattern repeats, so a wide operand is cut short.
    const most = (axis) => (axis === "k" ? Infinity : operand.transposed ? 64 : 16);
    [this.rows, this.cols] = operand.axes.map((axis, i) => Math.min(operand.shape[i], most(axis)));
    const cells = range(this.rows).flatMap((row) => range(this.cols).map((col) => ({ row, col })));
    /** Each word's elements, by the word's number. */
    this.words = new Map();
    for (const cell of cells) {
      const word = Math.floor(operand.byte(cell) / WORD);
      this.words.set(word, [...(this.words.get(word) ?? []), cell]);
    }
  }

  get titles() {
    const { name, rows, cols } = this.operand;
    const part = rows * cols > this.rows * this.cols ? "The start of " : "";
    return [
      [`${part}${name}, in words of 16 bytes, coloured by their banks.`, "Numbers give the byte."],
      ["Shared memory. Each row fills the 32 banks once.", "Numbers give row and column."],
    ];
  }

  indices(elements) {
    return ["row", "col"].map((axis) => spans(elements.map((element) => element[axis])));
  }

  drawings(width) {
    const { operand, theme, words, rows, cols } = this;
    const room = (width >= 720 ? (width - 24) / 2 : width) - 44;
    const [cw, ch] = [Math.min(room / cols, 30), Math.min(520 / rows, 20)];
    const matrix = operand.grid(theme, { x: 36, y: 30, rows, cols, cw, ch });
    const [palette, lines] = [theme.scale(WORDS), Math.floor(Math.max(...words.keys()) / WORDS) + 1];
    const memory = {
      ...{ name: "memory", x: 36, y: 30, rows: lines, cols: WORDS },
      ...{ cw: Math.min(room / WORDS, 70), ch: Math.min(520 / lines, 20) },
      colour: (row, col) => (words.has(row * WORDS + col) ? palette[col] : theme.faint),
      group: (row, col) => row * WORDS + col,
      label: ({ key }) => words.has(key) && this.indices(words.get(key)).join(","),
    };
    const drawing = (grid, [down, across], captions) => ({
      ...{ width: grid.x + grid.cols * grid.cw + 4, height: grid.y + grid.rows * grid.ch + 4 },
      grids: [grid],
      captions: [
        ...captions,
        { text: across, x: grid.x, y: 8, align: "left" },
        { text: down, x: grid.x - 6, y: grid.y - 8, align: "right" },
      ],
    });
    return [
      drawing(matrix, operand.axes, [...ticks(matrix, "left"), ...ticks(matrix, "top")]),
      drawing(
        memory,
        ["byte", "banks"],
        [
          ...ticks(memory, "left", (row) => `${row * WORDS * WORD}`),
          ...ticks(memory, "top", (col) => `${4 * col}-${4 * col + 3}`),
        ],
      ),
    ];
  }

  /** A word, with the seven of its neighbouring lines that are fetched with it. */
  select(cell) {
    const { operand, words } = this;
    const inMemory = cell?.grid.name === "memory";
    const word = cell && (inMemory ? cell.row * WORDS + cell.col : Math.floor(operand.byte(cell) / WORD));
    if (!words.has(word)) {
      const title = "Hover over a word to see the others that the tensor cores fetch with it.";
      return { title, rows: [], lit: [null, null], focus: [[], []] };
    }
    const [first] = words.get(word);
    const across = (operand.axes[0] === "k") === operand.transposed ? "row" : "col";
    const neighbour = (line) => ({ ...first, [across]: first[across] - (first[across] % 8) + line });
    const together = range(8).map((line) => operand.byte(neighbour(line)) / WORD);
    const elements = (each) => words.get(each).map((at) => ({ grid: `${operand.name}0`, ...at }));
    const place = (each) => ({ grid: "memory", row: Math.floor(each / WORDS), col: each % WORDS });
    const [bank, [down, along]] = [4 * (word % WORDS), this.indices(words.get(word))];
    const groups = new Set(together.map((each) => each % WORDS)).size;
    return {
      title:
        `${operand.name}[${down}][${along}] is at byte ${word * WORD}, in banks ${bank}-${bank + 3}. ` +
        `The eight lit words are fetched together, from ${4 * groups} different banks.`,
      rows: [],
      lit: [together.flatMap(elements), together.map(place)],
      focus: [[], [place(word)]],
    };
  }
}
