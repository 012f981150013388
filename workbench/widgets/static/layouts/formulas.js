// The view of the layouts and the slabs' addresses as C.
import { box, listing } from "./elements.js";

export function formulas(spec, modifiers, operands, slabs, effects) {
  const { instruction, choice, issues, start, evidence } = spec;
  const head = [
    `${instruction.name} on ${instruction.arch}`,
    ...(issues ? [`A wave tile of ${choice.tile}×${choice.k}, in ${choice.waves} waves.`] : []),
    ...effects,
    ...(instruction.confirmed ? [] : [evidence]),
  ];
  const macros = [
    head.map((line) => `// ${line}`).join("\n"),
    ...Object.values(operands).map((each) =>
      [each.formulas, slabs[each.name]?.macro ?? []].flat().join("\n"),
    ),
    ...(spec.shared ? [slabs.A.formulas] : []),
  ];
  const listed = issues && Object.keys(start).every((name) => start[name] === modifiers[name]);
  return [
    listing("the macros", macros.join("\n\n")),
    ...(listed
      ? [box("wb-heading", "What each wave issues"), listing("the issues", issues.listing)]
      : []),
  ];
}
