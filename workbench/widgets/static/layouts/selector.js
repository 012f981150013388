// What belongs together with the element, lane or register under the pointer.
//
// A part is {operand, elements, places}: some elements, and where the wave on show holds them.
import { plural, range, spans } from "./operand.js";

/** The matrix whose elements an index or a scale belongs to. */
const SERVES = { index: "A", scale_a: "A", scale_b: "B" };

export class Selector {
  /** `issues` are a tile's, and `issue` is the number of the one to light while nothing else is. */
  constructor(operands, issues, issue) {
    Object.assign(this, { operands, issues, issue: issues?.all[issue], wave: 0 });
  }

  /** Elements, with their places in the wave on show. */
  part(operand, elements) {
    const places = elements.flatMap((element) => {
      const { lane, slot } = operand.place(element);
      return operand.laneCopies.map((copy) => ({ wave: this.wave, lane: lane + copy, slot }));
    });
    return { operand, elements, places };
  }

  /** An element, with what feeds it or what it feeds. */
  fromElement({ operand, block }, row, col) {
    const { A, B, D } = this.operands;
    const { wave } = operand.place({ block, row, col });
    if (!operand.waveCopies.includes(this.wave - wave)) this.wave = wave;
    const along = (of, at) => range(of.cols).map((i) => ({ block, row: at, col: i }));
    const down = (of, at) => range(of.rows).map((i) => ({ block, row: i, col: at }));
    const ours = (element) => D.place(element).wave === this.wave;
    const own = [{ block, row, col }];
    const elements = {
      A: () => ({ A: own, D: along(D, row).filter(ours) }),
      B: () => ({ B: own, D: down(D, col).filter(ours) }),
      D: () => ({ A: along(A, row), B: down(B, col), D: own }),
    }[operand.name]();
    const parts = Object.values(this.operands).map((each) =>
      this.part(each, elements[SERVES[each.name] ?? each.name] ?? []),
    );
    const verb = {
      A: "feeds this row of D",
      B: "feeds this column of D",
      D: "sums this row of A times this column of B",
    }[operand.name];
    const focus = this.part(operand, own);
    const { issues } = this;
    const when = issues ? `, in i${issues.named(issues.touching(operand, row, col))}` : "";
    const guide = { grid: `D${block}`, guide: true };
    const guides =
      operand === D
        ? [
            { ...guide, row, col: 0, cols: col },
            { ...guide, row: 0, col, rows: row },
          ]
        : [];
    return { title: `${this.named(focus)} ${verb}${when}.`, parts, focus, guides };
  }

  fromIssue(issue) {
    this.wave = 0;
    const parts = Object.values(this.operands).map((operand) =>
      this.part(operand, this.issues.elements(issue, operand)),
    );
    const sums = this.named(parts.find(({ operand }) => operand.name === "D"));
    return { title: `${this.issues.told([issue])} It adds to ${sums}.`, parts };
  }

  fromPlaces(title, placesOf, focus) {
    const parts = Object.values(this.operands).map((operand) => {
      const places = placesOf(operand).filter((place) => operand.element(place));
      return { operand, places, elements: places.flatMap((place) => operand.elements(place)) };
    });
    return { title, parts, focus };
  }

  named({ operand, elements }) {
    const along = (axis) => spans(elements.map((element) => element[axis]));
    const blocks = operand.blocks > 1 ? ` of block ${along("block")}` : "";
    return `${operand.name}[${along("row")}][${along("col")}]${blocks}`;
  }

  pick({ grid, row, col }) {
    if ("block" in grid) return this.fromElement(grid, row, col);
    const { operand } = grid;
    const inLane = (each, lane) =>
      range(each.slotCount).map((slot) => ({ wave: this.wave, lane, slot }));
    if (grid.name.startsWith("head")) {
      const held = range(operand.laneCount).flatMap((lane) => inLane(operand, lane));
      const places = held.filter(
        ({ slot }) => operand.register(slot) === col - (operand.bits > 32 ? col % 2 : 0),
      );
      return this.fromPlaces(`Register v${col} of ${operand.name}, in every lane.`, (each) =>
        each === operand ? places : [],
      );
    }
    if (!operand) return this.fromPlaces(`Lane ${row} holds these.`, (each) => inLane(each, row));
    const place = { wave: this.wave, lane: row, slot: col };
    const focus = { operand, places: [place], elements: operand.elements(place) };
    const holds = focus.elements.length
      ? `holds ${this.named(focus)}`
      : `of ${operand.name} is not read`;
    return this.fromPlaces(
      `Lane ${row}, ${operand.field(col)} ${holds}. The whole lane is lit.`,
      (each) => inLane(each, row),
      focus,
    );
  }

  /** What to light and to say, for a cell of either board or for none. */
  select(cell) {
    const names = Object.keys(this.operands);
    if (!cell && !this.issue) {
      const idle = Object.values(this.operands).map((operand) => {
        const { name, type, registers, laneCopies, blocks, rows, cols } = operand;
        const shape = `${blocks > 1 ? `${blocks} blocks of ` : ""}${rows}×${cols} ${type}`;
        const copies = laneCopies.length > 1 ? `${laneCopies.length} copies in the wave` : "";
        const where = registers ? `${plural(registers, "register")} a lane` : "shared memory";
        return [name, shape, where, copies];
      });
      const title = "Hover over an element, a lane or a register. Click to hold it, drag to zoom.";
      return { title, rows: idle, lit: [null, null], focus: [[], []] };
    }
    const {
      title,
      parts,
      focus,
      guides = [],
    } = cell ? this.pick(cell) : this.fromIssue(this.issue);
    const cellsOf = ({ operand, elements }) =>
      elements.map(({ block, row, col }) => ({
        grid: `${SERVES[operand.name] ?? operand.name}${block}`,
        row,
        col,
      }));
    const fieldsOf = ({ operand, places }) =>
      places.map(({ lane, slot }) => ({ grid: `registers ${operand.name}`, row: lane, col: slot }));
    const rows = parts.map((part, index) => {
      const { operand, places, elements } = part;
      if (operand.inMemory && elements.length) {
        const first = `${elements.length > 1 ? "from " : ""}byte ${operand.byte(elements[0])}`;
        return [operand.name, this.named(part), "shared memory", first];
      }
      if (!places.length) return [names[index], "", "", ""];
      const [lanes, slots] = ["lane", "slot"].map((key) => [
        ...new Set(places.map((place) => place[key])),
      ]);
      const ends = slots.flatMap((slot) => [slot * operand.bits, (slot + 1) * operand.bits - 1]);
      const registers = spans(ends.map((bit) => Math.floor(bit / 32))).replace(/\d+/g, "v$&");
      const wave = operand.waveCount > 1 ? `wave ${this.wave}, ` : "";
      const where = `${wave}lane${lanes.length > 1 ? "s" : ""} ${spans(lanes)}`;
      return [
        operand.name,
        this.named(part),
        where,
        slots.length > 1 ? registers : operand.field(slots[0]),
      ];
    });
    // A lane's scale serves elements that other lanes hold, so it lights them only when asked.
    const shown = parts.filter(
      (part) => !SERVES[part.operand.name] || part.operand === cell?.grid.operand,
    );
    const lit = [
      [...shown.flatMap(cellsOf), ...(focus ? cellsOf(focus) : [])],
      parts.flatMap(fieldsOf),
    ];
    const { lane, slot } = focus?.places[0] ?? {};
    const gist = focus?.places.length && focus.elements.length
      ? `${this.named(focus)} · lane ${lane} · ${focus.operand.field(slot)}`
      : "";
    return {
      title,
      gist,
      rows,
      lit,
      focus: focus ? [[...guides, ...cellsOf(focus)], fieldsOf(focus)] : [[], []],
    };
  }
}
