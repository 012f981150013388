// The browser's half of the `TabBar` in tabs/deck.py. It switches pages without asking the kernel.
import { element } from "./element.js";

function render({ model, el }) {
  const style = element("style");
  const open = (index) => {
    model.set("index", index);
    model.save_changes();
    tabs[index].focus();
  };
  const tabs = model.get("titles").map((title, index, { length }) => {
    const tab = element("button", { role: "tab", onclick: () => open(index) }, title);
    tab.onkeydown = (event) => {
      const next = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      open((next + length) % length);
    };
    return tab;
  });
  const show = () => {
    const index = model.get("index");
    tabs.forEach((tab, n) => {
      tab.ariaSelected = n === index;
      tab.tabIndex = n === index ? 0 : -1;
    });
    // This bar is its deck's first child, and the pages follow.
    el.dataset.open = index;
    const deck = `.wb-tabs:has(> [data-open="${index}"])`;
    style.textContent = `${deck} > .wb-page:nth-child(${index + 2}) { display: flex; }`;
  };
  el.classList.add("wb-tab-bar");
  el.append(style, element("div", { role: "tablist" }, ...tabs));
  model.on("change:index", show);
  show();
}

export default { render };
