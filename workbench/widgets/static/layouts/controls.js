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
const including = (values, value) => (values.includes(value) ? values : [...values, value]);

/** Which instruction, and which tile of it. */
export function subjectMenus({ host, spec }) {
  const { choice } = spec;
  const arch = host.menu[choice.arch];
  if (!arch) return [];
  const single = { tile: "", k: spec.instruction.k, waves: "1×1" };
  const choose = (change) => host.choose({ ...choice, ...change });
  const moveTo = (name) => {
    const [, types, shape] = arch.instructions.find(([own]) => own === choice.name);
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
  const offered = (label, key, values, more = {}) => {
    const changed = (value) => (value === "" ? single : { ...more, [key]: value });
    const option = (value) => ({
      value,
      text: `${value || "one instruction"}`,
      disabled: !host.offers({ ...choice, ...changed(value) }),
    });
    return menu(label, including(values, choice[key]).map(option), choice[key], (value) =>
      choose(changed(value)),
    );
  };
  const architectures = Object.entries(host.menu).map(([value, { title }]) => ({
    value,
    text: title,
  }));
  const instructions = arch.instructions.map(([value, group]) => ({ value, group }));
  return [
    menu("Architecture", architectures, choice.arch, moveTo),
    menu("Instruction", instructions, choice.name, (name) => choose({ ...single, name })),
    arch.waves.length > 1 &&
      menu("Lanes", arch.waves, choice.wave, (wave) => choose({ ...single, wave })),
    offered("Wave tile", "tile", ["", ...spec.tiles]),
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

export function memoryMenus(viewer) {
  const { storage, loads, index } = viewer.view;
  const set = (change) => viewer.set({ memory: { ...viewer.state.memory, ...change } });
  const setting = (label, key, options, title) =>
    menu(label, options, storage[key], (value) => set({ [key]: value }), title);
  const bytes = (value) => ({ value, text: `${value} bytes` });
  const other = storage.operand.axes.find((axis) => axis !== "k");
  const directions = [
    { value: true, text: "k" },
    { value: false, text: other, disabled: !storage.turnable },
  ];
  const lengths = range(9)
    .map((i) => storage.extent << i)
    .filter((n, i) => !i || storage.bytes(n) <= 512);
  const widths = [4, 8, 16]
    .map(bytes)
    .concat(storage.model.ldmatrix ? [{ value: "ldmatrix" }] : []);
  const periods = PERIODS.map((value) => ({
    value,
    text: value > 1 ? `${value} ways` : "off",
    disabled: !storage.allows(storage.chunk, value),
  }));
  const chunks = CHUNKS.toSorted((a, b) => a - b).map((value) => ({
    ...bytes(value),
    disabled: !storage.allows(value, storage.period),
  }));
  const every = EVERY.map((value) => ({ value, text: value > 1 ? `${value} lines` : "line" }));
  return [
    [
      menu("Operand", ["A", "B"], storage.operand.name, (matrix) => set({ matrix, load: 0 })),
      menu("Lines run along", directions, storage.alongK, (alongK) =>
        set({ alongK, length: null, load: 0 }),
      ),
      setting("Elements in a line", "length", including(lengths, storage.length)),
      setting("Widest load", "widest", widths),
      loads.length > 1 &&
        menu(
          "Load",
          range(loads.length).map((i) => i + 1),
          index + 1,
          (load) => set({ load: load - 1 }),
        ),
    ],
    [
      setting("Padding", "padding", PADDINGS.map(bytes), "Added to each line"),
      button("Find a padding", () => set(storage.bestPadding())),
      setting("XOR swizzle", "period", periods, "How many arrangements of a line there are"),
      storage.period > 1 && setting("of chunks of", "chunk", chunks),
      storage.period > 1 && setting("changing every", "every", every),
      button("Find a swizzle", () => set(storage.bestSwizzle())),
    ],
  ];
}
