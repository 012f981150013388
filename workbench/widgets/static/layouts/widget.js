// The browser's half of layouts/viewer.py.
import { element } from "../element.js";
import { loadBokeh } from "../loader.js";
import { Viewer } from "./viewer.js";

function render({ model, el }) {
  // A widget may be on show twice, and only the view that asked for the page should save it.
  const asker = Math.random();
  const viewer = new Viewer(el.appendChild(element("div")), {
    board: model.get("board"),
    menu: model.get("menu"),
    bokeh: () => loadBokeh(model),
    offers: () => true,
    choose: (choice) => model.send({ kind: "choose", choice }),
    save: (modifiers) => model.send({ kind: "save", modifiers, asker }),
  });
  const open = () => model.get("spec").choice && viewer.open(model.get("spec"));
  model.on("change:spec", open);
  model.on("msg:custom", (message, buffers) => {
    if (message.kind === "refused") viewer.set({}, message.reason);
    if (message.kind !== "page" || message.asker !== asker) return;
    const href = URL.createObjectURL(new Blob(buffers, { type: "text/html" }));
    element("a", { href, download: `${viewer.spec.choice.name}.html` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  });
  open();
  return () => viewer.remove();
}

export default { render };
