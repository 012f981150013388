// What it costs wave 0 to load an operand from local memory.
//
// The tile is stored in lines of `length` elements, each followed by `padding` bytes. `alongK` says
// whether a line runs along k. A swizzle XORs a byte's offset in its line with
// line / `every` % `period` * `chunk`. Blocks are stacked along m or n.
import { range } from "./operand.js";

export const PADDINGS = [0, 4, 8, 12, 16, 24, 32, 48, 64, 128];
export const [CHUNKS, PERIODS, EVERY] = [
  [16, 8, 4, 32, 64, 128],
  [1, 2, 4, 8, 16, 32],
  [1, 2, 4, 8, 16],
];

export class Storage {
  constructor(operand, model, settings) {
    Object.assign(this, settings, { operand, model });
    const kIsRow = operand.axes[0] === "k";
    this.side = kIsRow ? operand.cols : operand.rows;
    this.depth = kIsRow ? operand.rows : operand.cols;
    /** Four columns of a sparse A are stored as one field. */
    this.packed = this.sparse ? 4 : 1;
    this.extent = this.alongK ? this.depth : this.side * operand.blocks;
    this.length = Math.max(this.length, this.extent);
    this.lineBytes = this.bytes(this.length);
  }

  get pitch() {
    return this.lineBytes + this.padding;
  }

  /** The same lines under another padding or swizzle. */
  with(change) {
    return Object.assign(Object.create(this), change);
  }

  get description() {
    const { length, alongK, operand, padding, period, chunk, every } = this;
    const axis = operand.axes.find((each) => (each === "k") === alongK);
    const turn = every > 1 ? `${every} lines` : "line";
    return [
      `lines of ${length} elements along ${axis}`,
      padding && `padded by ${padding} bytes`,
      period > 1 && `swizzled ${period} ways in chunks of ${chunk} bytes, changing every ${turn}`,
    ]
      .filter(Boolean)
      .join(", ");
  }

  bytes(elements) {
    return ((elements / this.packed) * this.operand.bits) / 8;
  }

  /** A swizzle must keep each byte within its line. */
  allows(chunk, period) {
    return period === 1 || this.lineBytes % (chunk * period) === 0;
  }

  address(line, byte) {
    return (
      line * this.pitch + (byte ^ ((Math.floor(line / this.every) % this.period) * this.chunk))
    );
  }

  /** The line of a place's element, and the bytes of the line that it takes. */
  stored(lane, slot) {
    const element = this.operand.element({ wave: 0, lane, slot });
    if (!element) return null;
    const { block, row, col } = element;
    const [k, other] = this.operand.axes[0] === "k" ? [row, col] : [col, row];
    const across = block * this.side + other;
    const start = this.bytes(this.alongK ? k : across);
    const end = Math.ceil(start + this.operand.bits / 8);
    const bytes = range(end - Math.floor(start)).map((i) => Math.floor(start) + i);
    return { line: this.alongK ? across : k, bytes };
  }

  /** Each lane's bytes as line * lineBytes + offset, in order. No padding or swizzle changes them. */
  needs(slots = range(this.operand.slotCount)) {
    return range(this.operand.laneCount).map((lane) => {
      const held = slots.flatMap((slot) => this.stored(lane, slot) ?? []);
      const bytes = held.flatMap(({ line, bytes }) =>
        bytes.map((byte) => line * this.lineBytes + byte),
      );
      return [...new Set(bytes)].sort((a, b) => a - b);
    });
  }

  placed(bytes) {
    return bytes.map((byte) =>
      this.address(Math.floor(byte / this.lineBytes), byte % this.lineBytes),
    );
  }

  /** A load is a list of phases, and a phase a list of {lane, words}. */
  loads(needs = this.needs()) {
    const whole = (addresses, size) =>
      addresses.length % size === 0 &&
      addresses.every(
        (address, i) =>
          address % size === i % size && address - addresses[i - (i % size)] === i % size,
      );
    const wordsOf = (addresses) => [...new Set(addresses.map((address) => address >> 2))];
    if (this.widest === "ldmatrix") {
      const { slotCount, registers, bits } = this.operand;
      const each = slotCount / registers;
      this.matrices ??= range(registers).map((r) =>
        this.needs(range(each).map((i) => r * each + i)),
      );
      const runs = (lanes) => whole(this.placed(lanes.flat().sort((a, b) => a - b)), 16);
      if ((this.alongK || bits === 16) && this.matrices.every(runs)) {
        const phases = this.matrices.map((lanes) =>
          lanes.map((bytes, lane) => ({ lane, words: wordsOf(this.placed(bytes)) })),
        );
        return {
          size: "ldmatrix",
          loads: range(Math.ceil(registers / 4)).map((i) => phases.slice(4 * i, 4 * i + 4)),
        };
      }
    }
    const addresses = needs.map((bytes) => this.placed(bytes));
    const size = [16, 8, 4, 2, 1].find(
      (s) => !(s > this.widest) && addresses.every((lane) => whole(lane, s)),
    );
    const phaseOf = this.model.phases[Math.max(size, 4)];
    const loads = range(Math.max(...addresses.map((lane) => lane.length)) / size).map((index) => {
      const phases = new Map();
      for (const [lane, own] of addresses.entries()) {
        if (!own.length) continue;
        if (!phases.has(phaseOf[lane])) phases.set(phaseOf[lane], []);
        phases
          .get(phaseOf[lane])
          .push({ lane, words: wordsOf(own.slice(index * size, (index + 1) * size)) });
      }
      return [...phases.values()];
    });
    return { size, loads };
  }

  /** For each bank, the different words that a phase asks of it, as [word, lanes]. */
  queues(phase) {
    const banks = range(this.model.banks).map(() => new Map());
    for (const { lane, words } of phase) {
      for (const word of words) {
        const bank = banks[word % banks.length];
        bank.set(word, [...(bank.get(word) ?? []), lane]);
      }
    }
    return banks.map((bank) => [...bank]);
  }

  cost(needs) {
    const { size, loads } = this.loads(needs);
    const depths = loads
      .flat()
      .map((phase) => Math.max(...this.queues(phase).map((queue) => queue.length)));
    const cycles = depths.reduce((a, b) => a + b);
    return { size, loads, cycles, least: depths.length, worst: Math.max(...depths) };
  }

  /** The cheapest of these changes: by cycles, by conflicts, by loads, and then the first. */
  best(changes) {
    const needs = this.needs();
    const costs = changes.map((change) => {
      const { cycles, worst, loads } = this.with(change).cost(needs);
      return (cycles * 128 + worst) * 2 ** 16 + loads.length;
    });
    return changes[costs.indexOf(Math.min(...costs))];
  }

  paddings() {
    return PADDINGS.slice(1).map((padding) => ({ padding }));
  }

  /** No swizzle gains by moving a word further than the banks reach. */
  swizzles() {
    const useful = (chunk, period) =>
      this.allows(chunk, period) && chunk * period <= this.model.banks * 4;
    return PERIODS.slice(1).flatMap((period) =>
      CHUNKS.filter((chunk) => useful(chunk, period)).flatMap((chunk) =>
        EVERY.map((every) => ({ period, chunk, every })),
      ),
    );
  }

  formula() {
    const { name, axes, bits, blocks } = this.operand;
    const [k, other] = axes[0] === "k" ? ["(row)", "(col)"] : ["(col)", "(row)"];
    const across = blocks > 1 ? `((block) * ${this.side} + ${other})` : other;
    const [line, along] = this.alongK ? [across, k] : [k, across];
    const scale = bits % 8 ? ` * ${bits} / 8` : bits > 8 ? ` * ${bits / 8}` : "";
    const byte = `${along}${this.packed > 1 ? ` / ${this.packed}` : ""}${scale}`;
    const turn = `${line}${this.every > 1 ? ` / ${this.every}` : ""} % ${this.period} * ${this.chunk}`;
    const offset = this.period > 1 ? `((${byte}) ^ (${turn}))` : byte;
    const parameters = `${blocks > 1 ? "block, " : ""}row, col`;
    return `#define ${name}_BYTE(${parameters}) (${line} * ${this.pitch} + ${offset})`;
  }
}
