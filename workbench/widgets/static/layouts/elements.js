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
  select.onchange = ({ target }) => onChange(items[target.value].value);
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

export function listing(name, text) {
  const lines = text
    .split("\n")
    .map((line) =>
      element("span", { className: line.startsWith("//") ? "wb-comment" : "" }, `${line}\n`),
    );
  const code = element("pre", { className: "wb-code", tabIndex: 0, ariaLabel: name }, lines);
  const copy = async ({ currentTarget: pressed }) => {
    getSelection().selectAllChildren(pressed.previousSibling);
    // A page that is not served securely has no clipboard. The text is then left selected.
    await navigator.clipboard?.writeText(text).then(
      () => (pressed.textContent = "Copied"),
      () => {},
    );
  };
  return box("wb-layout-listing", code, button("Copy", copy, { ariaLabel: `Copy ${name}` }));
}

/**
 * Like `replaceChildren`, but the element that has the focus stays, and becomes like its namesake.
 * A new one would lose the focus, close its list, and forget the letters typed into it.
 */
export function renew(parent, ...children) {
  const [fresh, focused] = [box("", ...children), document.activeElement];
  const kept = [...parent.children].find((child) => child.contains(focused));
  const holds = (child) =>
    [child, ...child.querySelectorAll("*")].some((each) => each.ariaLabel === focused.ariaLabel);
  const twin = kept && [...fresh.children].find(holds);
  if (!twin) return parent.replaceChildren(...fresh.childNodes);
  const nodes = [...fresh.childNodes];
  for (const node of [...parent.childNodes]) if (node !== kept) node.remove();
  kept.before(...nodes.slice(0, nodes.indexOf(twin)));
  kept.after(...nodes.slice(nodes.indexOf(twin) + 1));
  for (const { name, value } of twin.attributes) kept.setAttribute(name, value);
  if (kept !== focused) return renew(kept, [...twin.childNodes]);
  const { onchange, onclick, selectedIndex } = twin;
  if (!kept.isEqualNode(twin)) kept.replaceChildren(...twin.childNodes);
  Object.assign(kept, { onchange, onclick });
  if (kept.selectedIndex !== selectedIndex) kept.selectedIndex = selectedIndex;
}
