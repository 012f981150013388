// The few kinds of HTML element that the viewer is made of.
import { element } from "../element.js";

export const box = (className, ...children) => element("div", { className }, ...children);

/** A labelled menu. An option is a value, or {value, text, group, disabled}. */
export function menu(label, options, value, onChange, title = "") {
  const items = options.map((option) => (typeof option === "object" ? option : { value: option }));
  const select = element("select", { ariaLabel: label });
  const groups = new Map();
  for (const [index, { value: own, text = `${own}`, group, disabled = false }] of items.entries()) {
    if (group && !groups.has(group))
      groups.set(group, select.appendChild(element("optgroup", { label: group })));
    (groups.get(group) ?? select).append(
      element("option", { value: index, selected: own === value, disabled }, text),
    );
  }
  select.onchange = () => onChange(items[select.value].value);
  return element("label", { title }, label, select);
}

export function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ariaLabel: text, ...properties }, text);
}

/** Buttons of which one is down. */
export function switcher(names, current, onChange) {
  const one = (name) => button(name, () => onChange(name), { ariaPressed: `${name === current}` });
  return box("wb-layout-switch", names.map(one));
}

export function listing(text) {
  const lines = text
    .split("\n")
    .map((line) =>
      element("span", { className: line.startsWith("//") ? "wb-comment" : "" }, `${line}\n`),
    );
  const code = element("pre", { className: "wb-code" }, lines);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    // A page that is not served securely has no clipboard. The text is then left selected.
    await navigator.clipboard?.writeText(text).then(
      () => (copy.textContent = "Copied"),
      () => {},
    );
  });
  return box("wb-layout-listing", code, copy);
}
