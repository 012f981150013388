// The viewer's rows of menus. Each reads the viewer's state, and changes it through `viewer.set`.
import { CHUNKS, EVERY, PADDINGS, PERIODS } from "./banks.js";
import { button, menu } from "./elements.js";
import { range } from "./operand.js";

const MEANINGS = {
  cbsz: "Control broadcast size",
  abid: "A-matrix broadcast identifier",
  blgp: "B-matrix lane group pattern",
  opsel: "Operand select",
};
/** A menu's usual values, and any others that it must be able to return to. */
function including(values, ...others) {
  const all = [...new Set([...values, ...others])];
  return all.every(Number.isFinite) ? all.sort((a, b) => a - b) : all;
}
const alike = (a, b) => ["arch", "name", "wave"].every((key) => a[key] === b[key]);

/** Which instruction, and which tile of it. They name what was last asked for. */
export function subjectMenus(viewer) {
  const { host, spec } = viewer;
  const choice = viewer.asked ?? spec.choice;
  const arch = host.menu[choice.arch];
  if (!arch) return [];
  const single = { tile: "", k: spec.instruction.k, waves: "1×1" };
  const choose = (change) => viewer.choose({ ...choice, ...change });
  const moveTo = (name) => {
    const [, types, shape] = arch.instructions.find(([own]) => own === choice.name) ?? [];
    const { instructions, waves } = host.menu[name];
    const likeness = (each) => 2 * (each[1] === types) + (each[2] === shape);
    const nearest = instructions.reduce((best, each) =>
      likeness(each) > likeness(best) ? each : best,
    );
    choose({
      ...single,
      arch: name,
      name: nearest[0],
      wave: waves.includes(choice.wave) && arch.waves.length > 1 ? choice.wave : waves[0],
    });
  };
  const offered = (label, key, values) => {
    const changed = (value) => (value === "" ? single : { [key]: value });
    const option = (value) => ({
      value,
      text: `${value || "one instruction"}`,
      disabled: !host.offers({ ...choice, ...changed(value) }),
    });
    const seen = [...viewer.seen, choice].filter((each) => alike(each, choice));
    const all = including(values, ...seen.map((each) => each[key]));
    return menu(label, all.map(option), choice[key], (value) => choose(changed(value)));
  };
  const architectures = Object.entries(host.menu).map(([value, { title }]) => ({
    value,
    text: title,
  }));
  const instructions = arch.instructions.map(([value, group]) => ({ value, group }));
  // Only a few of wgmma's widths are listed.
  for (const { arch: own, name } of viewer.seen) {
    if (own === choice.arch && !instructions.some(({ value }) => value === name))
      instructions.unshift({ value: name });
  }
  return [
    menu("Architecture", architectures, choice.arch, moveTo),
    menu("Instruction", instructions, choice.name, (name) => choose({ ...single, name })),
    arch.waves.length > 1 &&
      menu("Lanes", arch.waves, choice.wave, (wave) => choose({ ...single, wave })),
    !spec.shared &&
      offered("Wave tile", "tile", ["", ...(alike(choice, spec.choice) ? spec.tiles : [])]),
    choice.tile &&
      offered(
        "k",
        "k",
        [1, 2, 4].map((times) => times * spec.instruction.k),
      ),
    choice.tile && offered("Waves", "waves", spec.grids),
  ];
}

export function modifierMenus(viewer) {
  const { spec, state } = viewer;
  const limit = (cbsz) => (spec.instruction.blocks > 1 ? 2 ** cbsz : Infinity);
  return Object.entries(spec.modifiers).map(([name, values]) => {
    const options = values.filter(
      (value) => name !== "abid" || value < limit(state.modifiers.cbsz),
    );
    const change = (value) => {
      const modifiers = { ...state.modifiers, [name]: value };
      if ("abid" in modifiers) modifiers.abid %= limit(modifiers.cbsz);
      viewer.set({ modifiers });
    };
    return menu(name, options, state.modifiers[name], change, MEANINGS[name]);
  });
}

export function issueMenu(viewer) {
  const { all = [] } = viewer.view.issues ?? {};
  const options = all.map(({ number, modifiers }) => ({
    value: number,
    text: viewer.view.issues.broadcast ? `${number}: ${modifiers}` : `${number}`,
  }));
  const change = (issue) => viewer.set({ issue, held: null });
  return (
    all.length > 0 &&
    menu("Issue", [{ value: -1, text: "all" }, ...options], viewer.state.issue, change)
  );
}

export function memoryMenus(viewer, slab) {
  const { storage, loads, index } = viewer.view;
  const { name, own } = slab;
  const replace = (changes, finding) =>
    viewer.set({ changes: { ...viewer.state.changes, [name]: changes } }, { finding });
  const set = (change, finding) => replace({ ...viewer.state.changes[name], ...change }, finding);
  const setting = (label, key, values, option, title, change = (value) => ({ [key]: value })) => {
    const options = including(values, storage[key], (own ?? storage)[key]).map(option);
    return menu(label, options, storage[key], (value) => set(change(value)), title);
  };
  const find = (cure) =>
    button(`Find a ${cure}`, () => {
      const { change, said } = slab.search(cure);
      set(change, said);
    });
  const bytes = (value) => ({ value, text: Number.isFinite(value) ? `${value} bytes` : value });
  const other = storage.operand.axes.find((axis) => axis !== "k");
  const directions = [
    { value: true, text: "k" },
    { value: false, text: other, disabled: !storage.turnable },
  ];
  const lengths = range(9)
    .map((i) => storage.extent << i)
    .filter((n, i) => !i || storage.bytes(n) <= 512);
  const length = (value) => ({ value, disabled: value < storage.extent });
  const widths = [4, 8, 16, ...(storage.model.ldmatrix ? ["ldmatrix"] : [])];
  /** The chunk stays, unless the line is too short for so many ways of it. */
  const chunkFor = (ways) => [storage.chunk, ...CHUNKS].find((each) => storage.allows(each, ways));
  const period = (value) => ({
    value,
    text: value > 1 ? `${value} ways` : "off",
    disabled: !chunkFor(value),
  });
  const swizzle = (ways) => ({ period: ways, chunk: chunkFor(ways) });
  const chunk = (value) => ({ ...bytes(value), disabled: !storage.allows(value, storage.period) });
  const every = (value) => ({ value, text: value > 1 ? `${value} lines` : "line" });
  return [
    [
      menu("Operand", ["A", "B"], name, (matrix) => viewer.set({ matrix, load: 0 })),
      menu("Lines run along", directions, storage.alongK, (alongK) =>
        set({ alongK, length: alongK === own?.alongK ? own.length : null }),
      ),
      setting("Elements in a line", "length", lengths, length),
      setting("Widest load", "widest", widths, bytes),
      loads.length > 1 &&
        menu(
          "Load",
          range(loads.length).map((i) => i + 1),
          index + 1,
          (load) => viewer.set({ load: load - 1 }),
        ),
    ],
    [
      setting("Padding", "padding", PADDINGS, bytes, "Added to each line"),
      find("padding"),
      setting("XOR swizzle", "period", PERIODS, period, "The arrangements of a line", swizzle),
      storage.period > 1 && setting("of chunks of", "chunk", CHUNKS, chunk),
      storage.period > 1 && setting("changing every", "every", EVERY, every),
      find("swizzle"),
      own && !slab.isOwn && button("Back to the kernel's", () => replace({})),
    ],
  ];
}
