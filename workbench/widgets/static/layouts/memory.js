// The view of a tile in local memory, beside the cycles in which the banks serve one load of it.
import { ticks } from "./board.js";
import { plural, range, spans } from "./operand.js";

export class MemoryView {
  constructor(storage, index, theme) {
    Object.assign(this, storage.cost(), { storage, theme });
    this.index = Math.min(index, this.loads.length - 1);
    this.palette = theme.lanes(storage.operand.laneCount);
    this.needed = new Set(this.loads.flat(2).flatMap(({ words }) => words));
    /** The chosen load's cycles: {phase, late, served}, with [word, lanes] or nothing for each bank. */
    this.schedule = this.loads[this.index].flatMap((lanes, phase) => {
      const queues = storage.queues(lanes);
      const depth = Math.max(...queues.map((queue) => queue.length));
      return range(depth).map((turn) => ({
        phase,
        late: turn > 0,
        served: queues.map((q) => q[turn]),
      }));
    });
    this.reads = this.schedule.flatMap(({ phase, served }, cycle) =>
      served.flatMap((entry, bank) =>
        entry ? { cycle, phase, bank, word: entry[0], lanes: entry[1] } : [],
      ),
    );
    this.readOf = new Map(this.reads.toReversed().map((read) => [read.word, read]));
  }

  /** A word is drawn in the line in which it begins. A pitch need not be whole words. */
  firstWord(row) {
    return Math.ceil((row * this.storage.pitch) / 4);
  }

  cellOf(word) {
    const row = Math.floor((word * 4) / this.storage.pitch);
    return { grid: "memory", row, col: word - this.firstWord(row) };
  }

  get verdict() {
    const { size, loads, cycles, least, worst, storage } = this;
    const kind = size === "ldmatrix" ? "by ldmatrix" : `of ${plural(size, "byte")} a lane`;
    const refused = storage.widest === "ldmatrix" && size !== "ldmatrix";
    const cost = `${plural(cycles, "cycle")}${worst > 1 ? ` where ${least} would do` : ""}`;
    const waste = storage.padding
      ? ` Padding adds ${Math.round((100 * storage.padding) / storage.lineBytes)}% to the memory.`
      : "";
    return {
      good: worst === 1,
      badge: worst === 1 ? "No conflicts" : `${worst}-way conflicts`,
      text: `${plural(loads.length, "load")} ${kind}: ${cost}.${waste}${refused ? " ldmatrix can't read this: it needs aligned runs of 16 bytes, and 16-bit elements to transpose." : ""}`,
    };
  }

  get model() {
    const { banks, phases, source } = this.storage.model;
    const first = (size) => spans(phases[size].flatMap((phase, lane) => (phase === 0 ? lane : [])));
    return (
      `Bank model: ${banks} banks of 4 bytes. A load is served in phases, and a phase takes as many ` +
      `cycles as its busiest bank has different words; lanes that read one word share it. The first phase is ` +
      `lanes ${first(4)} for loads of up to 4 bytes, ${first(8)} for 8, and ${first(16)} for 16. ${source} ` +
      `A lane makes the widest aligned loads that its elements allow. These figures are computed, not measured.`
    );
  }

  get titles() {
    return [
      ["Local memory, in words, coloured by the lane that reads.", "Numbers give the bank."],
      [`Load ${this.index + 1} of ${this.loads.length}, cycle by cycle.`, "Numbers give the lane."],
    ];
  }

  drawings(width) {
    const { theme, storage, schedule } = this;
    const wordsInLine = this.firstWord(1);
    const { banks } = storage.model;
    const room = (width >= 720 ? (width - 24) / 2 : width) - 56;
    const lines = this.cellOf([...this.needed].reduce((a, b) => Math.max(a, b))).row + 1;
    /** Null in the padding. */
    const word = (row, col) => {
      const at = this.firstWord(row) + col;
      const used = at * 4 < row * storage.pitch + storage.lineBytes || this.needed.has(at);
      return used && at < this.firstWord(row + 1) ? at : null;
    };
    const memory = {
      ...{ name: "memory", x: 36, y: 30, rows: lines, cols: wordsInLine },
      ...{ cw: Math.min(room / wordsInLine, 30), ch: Math.min(520 / lines, 16) },
      colour: (row, col) => {
        const at = word(row, col);
        if (this.readOf.has(at)) return this.palette[this.readOf.get(at).lanes[0]];
        return at === null ? 0 : this.needed.has(at) ? theme.grey : theme.faint;
      },
      group: word,
      label: ({ key }) => `${key % banks}`,
    };
    const lane = (row, col) => schedule[row].served[col]?.[1][0] ?? null;
    const cycles = {
      ...{ name: "cycles", x: 52, y: 30, rows: schedule.length, cols: banks },
      ...{ cw: Math.min(room / banks, 30), ch: Math.min(520 / schedule.length, 20) },
      colour: (row, col) =>
        this.palette[lane(row, col)] ?? (schedule[row].late ? theme.alarm : theme.faint),
      group: (row, col) => (lane(row, col) === null ? null : row * 64 + lane(row, col)),
      label: ({ key }) => `${key % 64}`,
    };
    const beside = schedule.flatMap(({ phase, late }, row) => {
      const at = {
        x: cycles.x - 5,
        y: cycles.y + (row + 0.5) * cycles.ch,
        align: "right",
        size: 9,
      };
      return late
        ? cycles.ch < 10
          ? []
          : { ...at, text: "conflict", colour: theme.bad }
        : { ...at, text: `phase ${phase}` };
    });
    const heading = (text, grid) => ({ text, size: 10, x: grid.x, y: 8, align: "left" });
    const drawing = (grid, captions) => ({
      ...{ width: grid.x + grid.cols * grid.cw + 4, height: grid.y + grid.rows * grid.ch + 4 },
      ...{ grids: [grid], captions },
    });
    const other = storage.operand.axes.find((axis) => axis !== "k");
    return [
      drawing(memory, [
        ...ticks(memory, "left"),
        ...ticks(memory, "top", (col) => `${col * 4}`),
        heading("byte", memory),
        {
          text: storage.alongK ? other : "k",
          size: 10,
          x: memory.x - 6,
          y: memory.y - 8,
          align: "right",
        },
      ]),
      drawing(cycles, [...ticks(cycles, "top"), heading("bank", cycles), ...beside]),
    ];
  }

  select(cell) {
    const inMemory = ({ word }) => this.cellOf(word);
    const inCycles = ({ cycle, bank }) => ({ grid: "cycles", row: cycle, col: bank });
    const same = (a, b) => a.row === b.row && a.col === b.col;
    const read =
      cell &&
      this.reads.find((each) =>
        same(cell.grid.name === "memory" ? inMemory(each) : inCycles(each), cell),
      );
    if (!read) {
      const title =
        "Hover over a coloured word to see what else waits for its bank. Darker grey words belong to other loads.";
      return { title, rows: [], lit: [null, null], focus: [[], []] };
    }
    const together = this.reads.filter(({ phase }) => phase === read.phase);
    const rivals = together.filter(({ bank }) => bank === read.bank);
    const others = rivals.filter((each) => each !== read).flatMap(({ lanes }) => lanes);
    const who = (lanes) => `ane${lanes.length > 1 ? "s" : ""} ${spans(lanes)}`;
    const title =
      `L${who(read.lanes)}: byte ${read.word * 4}, bank ${read.bank}, phase ${read.phase}. ` +
      (others.length
        ? `That bank must also serve l${who(others)}.`
        : "No other word of the phase is in that bank.");
    return {
      title,
      rows: [],
      lit: [together.map(inMemory), together.map(inCycles)],
      focus: [rivals.map(inMemory), rivals.map(inCycles)],
    };
  }
}
