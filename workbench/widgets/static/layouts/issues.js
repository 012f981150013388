// A wave tile's issues: the part of the product that each makes, and what it broadcasts.
import { plural, range, spans } from "./operand.js";

/** More kinds of broadcast than this are left to the menu of issues. */
const MOST_TOLD = 4;

export class Issues {
  constructor({ along, broadcast, turns }, operands) {
    Object.assign(this, { along, operands, broadcast: operands[broadcast] });
    const { m, n, k } = along;
    /** In order, each with its step along every axis. matrix/tiles.py lists them so too. */
    this.all = range(k[0] * m[0] * n[0]).map((number) => {
      const at = {
        k: Math.floor(number / n[0] / m[0]),
        m: Math.floor(number / n[0]) % m[0],
        n: number % n[0],
      };
      return { number, at, modifiers: turns[at[broadcast === "B" ? "n" : "m"] % turns.length] };
    });
  }

  /** The elements of an operand that an issue of wave 0 reads or writes. */
  elements({ at }, { axes }) {
    const [rows, cols] = axes.map((axis) =>
      range(this.along[axis][1]).map((i) => at[axis] * this.along[axis][1] + i),
    );
    return rows.flatMap((row) => cols.map((col) => ({ block: 0, row, col })));
  }

  /** Such as "issues 0-1 (cbsz:1 abid:0)". */
  named(issues) {
    const [{ modifiers }] = issues;
    const shared = this.broadcast && issues.every((each) => each.modifiers === modifiers);
    const numbers = spans(issues.map((each) => each.number));
    return `ssue${issues.length > 1 ? "s" : ""} ${numbers}${shared ? ` (${modifiers})` : ""}`;
  }

  /** Those of a wave's issues that touch an element. */
  touching({ axes }, ...place) {
    const step = (axis, i) => Math.floor(place[i] / this.along[axis][1]) % this.along[axis][0];
    return this.all.filter(({ at }) => axes.every((axis, i) => at[axis] === step(axis, i)));
  }

  /** Such as "A's rows 32-63 from lanes 32-63". */
  source(issues) {
    const { broadcast } = this;
    const elements = issues.flatMap((issue) => this.elements(issue, broadcast));
    const [lines, key] = broadcast.name === "A" ? ["rows", "row"] : ["columns", "col"];
    const lanes = spans(elements.map((element) => broadcast.place(element).lane));
    return `${broadcast.name}'s ${lines} ${spans(elements.map((e) => e[key]))} from lanes ${lanes}`;
  }

  /** What some issues with the same modifiers broadcast, as a sentence. */
  told(issues) {
    const verb = issues.length > 1 ? "broadcast" : "broadcasts";
    return `I${this.named(issues)} ${verb} ${this.broadcast ? this.source(issues) : "nothing"}.`;
  }

  /** A sentence for each kind of broadcast. */
  get summary() {
    if (!this.broadcast) return [];
    const kinds = [...new Set(this.all.map((each) => each.modifiers))];
    const told = (kind) => this.told(this.all.filter((each) => each.modifiers === kind));
    if (kinds.length <= MOST_TOLD) return kinds.map(told);
    const more = `The Issue menu has ${plural(kinds.length - 2, "more broadcast")}.`;
    return [...kinds.slice(0, 2).map(told), more];
  }
}
