// An operand's slab in local memory: the kernel's own, or an example, with the user's changes.
import { Storage } from "./banks.js";
import { plural } from "./operand.js";

const PLAIN = { padding: 0, period: 1 };
const EXAMPLE = { ...PLAIN, alongK: true, length: null, widest: null, chunk: 16, every: 1 };

function storageOf(operand, { instruction, memory }, given) {
  const sparse = instruction.sparse && operand.name === "A";
  const turnable = !sparse && operand.bits >= 8;
  const widest = given.widest ?? (memory.ldmatrix ? "ldmatrix" : 16);
  const settings = { ...given, sparse, turnable, widest, alongK: given.alongK || !turnable };
  let storage = new Storage(operand, memory, { ...settings, length: given.length ?? 0 });
  // Until somebody says otherwise, a line is as long as in a usual slab.
  while (!given.length && storage.lineBytes < 128) {
    storage = new Storage(operand, memory, { ...settings, length: storage.length * 2 });
  }
  return storage.allows(storage.chunk, storage.period) ? storage : storage.with({ period: 1 });
}

export class Slab {
  constructor(operand, spec, changes) {
    const stated = spec.slabs?.[operand.name];
    const { where, along, ways: period, load: widest, ...rest } = stated ?? {};
    const start = stated ? { ...rest, alongK: along === "k", period, widest } : EXAMPLE;
    this.storage = storageOf(operand, spec, { ...start, ...changes });
    /** The kernel's own storage, if it says what that is. */
    this.own = stated && storageOf(operand, spec, start);
    this.isOwn = ["description", "widest"].every((key) => this.own?.[key] === this.storage[key]);
    Object.assign(this, { where, name: operand.name, inKernel: Boolean(spec.slabs) });
  }

  /** Whose slab this is. */
  get origin() {
    const { name, where, own } = this;
    if (this.isOwn) return `As ${where} says, ${name} is stored in ${own.description}.`;
    if (own) return `This is not the kernel's slab, which has ${own.description}.`;
    if (!this.inKernel) return "This slab is only what the menus describe. No kernel is behind it.";
    return (
      `This is an example, not the kernel's slab. To see that, describe it in a comment such as ` +
      `"// wb slab ${name}: along = k, length = ${this.storage.length}, padding = 0".`
    );
  }

  get macro() {
    const whose = this.isOwn ? "as the kernel stores it" : "a what-if";
    const { description } = this.storage;
    return `// ${this.name} in local memory, ${whose}: ${description}.\n${this.storage.formula()}`;
  }

  /** Seek a "padding" or a "swizzle". The change is never for the worse, and may be empty. */
  search(cure) {
    const { storage } = this;
    const [other, mine, others] =
      cure === "padding" ? ["swizzle", "padding", "period"] : ["padding", "period", "padding"];
    const has = (key, of = storage) => of[key] !== PLAIN[key];
    const tries = cure === "padding" ? storage.paddings() : storage.swizzles();
    const alone = storage.best([PLAIN, ...tries.map((change) => ({ ...PLAIN, ...change }))]);
    const cures = alone !== PLAIN || storage.with(PLAIN).cost().worst === 1 ? [alone] : [];
    // Of equals the first wins. So one cure replaces the other, and joins it only for a gain.
    const simple = has(others) && alone !== PLAIN ? [...cures, {}] : [{}, ...cures];
    const change = storage.best([...simple, ...(has(others) ? tries : [])]);
    const found = storage.with(change);
    const [before, after] = [storage.cost(), found.cost()];
    const left = after.worst > 1 ? " Conflicts remain." : "";
    if (found.description === storage.description) {
      const why =
        after.worst > 1 || has(mine)
          ? `No ${cure} in the menus does better than this`
          : `No ${cure} is needed`;
      return { change: {}, said: `${why}, so nothing was changed.${left}` };
    }
    const what = has(mine, found) ? `Found a ${cure}` : `No ${cure} is needed`;
    const gain = after.cycles < before.cycles ? `down from ${before.cycles}` : "as before";
    const fate = has(others, found) ? "stays, since it helps" : "is no longer needed, and is off";
    const rest = has(others) ? ` The ${other} ${fate}.` : "";
    return { change, said: `${what}: ${plural(after.cycles, "cycle")}, ${gain}.${rest}${left}` };
  }
}
