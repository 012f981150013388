// One operand's layout, read both ways from its digits. matrix/layout.py explains them.

export const range = (length) => Array.from({ length }, (_, index) => index);
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const total = (digits) => digits.reduce((product, [, size]) => product * size, 1);

/** The number whose digits name these coordinates. A copy counts as its first. */
function compose(digits, at) {
  let [index, weight] = [0, 1];
  for (const [axis, size, step] of digits) {
    if (axis === "only") index += step * weight;
    else if (axis !== "copy") index += (Math.floor(at[axis] / step) % size) * weight;
    weight *= size;
  }
  return index;
}

/** Add a number's digits to the coordinates. False if that place is not read. */
function decompose(digits, index, at) {
  for (const [axis, size, step] of digits) {
    if (axis === "only" && index % size !== step) return false;
    if (axis in at) at[axis] += (index % size) * step;
    index = Math.floor(index / size);
  }
  return true;
}

function copyOffsets(digits) {
  let [offsets, weight] = [[0], 1];
  for (const [axis, size] of digits) {
    if (axis === "copy") offsets = range(size).flatMap((i) => offsets.map((o) => o + i * weight));
    weight *= size;
  }
  return offsets;
}

/** An element is {block, row, col}, and a place is {wave, lane, slot}. */
export class Operand {
  constructor({ name, axes, movedBy, variants }, modifiers) {
    Object.assign(this, variants[movedBy.map((each) => modifiers[each] ?? 0).join()], {
      name,
      axes,
    });
    [this.blocks, this.rows, this.cols] = this.shape;
    this.slotCount = total(this.slots);
    this.laneCount = total(this.lanes);
    this.waveCount = total(this.waves);
    this.sharers = total(this.shared);
    this.registers = Math.ceil((this.slotCount * this.bits) / 32);
    this.laneCopies = copyOffsets(this.lanes);
    this.waveCopies = copyOffsets(this.waves);
  }

  /** The first place that an element is read from. */
  place({ block, row, col }) {
    const at = { block, [this.axes[0]]: row, [this.axes[1]]: col };
    const lane = (compose(this.lanes, at) + this.rotation) % this.laneCount;
    return { wave: compose(this.waves, at), lane, slot: compose(this.slots, at) };
  }

  /** The element that a place holds, or one of those that share it; null if it is not read. */
  element({ wave, lane, slot }, sharer = 0) {
    const at = { block: 0, m: 0, n: 0, k: 0 };
    const read =
      decompose(this.waves, wave, at) &&
      decompose(this.lanes, (lane + this.laneCount - this.rotation) % this.laneCount, at) &&
      decompose(this.slots, slot, at) &&
      decompose(this.shared, sharer, at);
    return read ? { block: at.block, row: at[this.axes[0]], col: at[this.axes[1]] } : null;
  }

  elements(place) {
    return range(this.sharers).flatMap((sharer) => this.element(place, sharer) ?? []);
  }

  register(slot) {
    return Math.floor((slot * this.bits) / 32);
  }

  field(slot) {
    const [register, low] = [this.register(slot), (slot * this.bits) % 32];
    if (this.bits === 64) return `v[${register}:${register + 1}]`;
    return this.bits === 32 ? `v${register}` : `v${register}[${low + this.bits - 1}:${low}]`;
  }
}

/** Numbers in short: "0-3, 8-11", or "1, 5 … 29" for a long even stride. */
export function spans(numbers, separator = ", ") {
  const sorted = [...new Set(numbers)].sort((a, b) => a - b);
  const runs = [];
  for (const number of sorted) {
    if (runs.at(-1)?.[1] === number - 1) runs.at(-1)[1] = number;
    else runs.push([number, number]);
  }
  const texts = runs.map(([low, high]) => (low === high ? `${low}` : `${low}-${high}`));
  const stride = runs[1]?.[0] - runs[0]?.[0];
  const even = runs.every((run, i) => run.every((end, j) => end === runs[0][j] + i * stride));
  if (even && runs.length > 4) return `${texts[0]}${separator}${texts[1]} … ${texts.at(-1)}`;
  return texts.join(separator);
}
