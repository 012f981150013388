// The browser's half of layouts/viewer.py.
import { element } from "../element.js";
import { loadBokeh } from "../loader.js";
import { Viewer } from "./viewer.js";

function download(name, buffers) {
  const href = URL.createObjectURL(new Blob(buffers, { type: "text/html" }));
  element("a", { href, download: `${name}.html` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** In a panel, ipywidgets' menus choose what is drawn. Say when they are ahead of the kernel. */
function followMenus(model, viewer) {
  const menus = new Map();
  const compare = () =>
    viewer.waitFor(
      "menus",
      [...menus].some(([id, menu]) => menu.get("index") !== model.get("drawn_for")[id]),
    );
  const meet = async () => {
    for (const id of Object.keys(model.get("drawn_for"))) {
      const menu = await model.widget_manager.get_model(id);
      if (!menus.has(id)) menu.on("change:index", compare);
      menus.set(id, menu);
    }
    compare();
  };
  model.on("change:drawn_for", meet);
  meet();
  return () => menus.forEach((menu) => menu.off("change:index", compare));
}

function render({ model, el }) {
  // A widget may be on show twice, and each view takes only the answers to its own requests.
  const requests = new Map();
  const ask = (message) =>
    new Promise((resolve) => {
      const request = `${Math.random()}`;
      requests.set(request, resolve);
      model.send({ ...message, request });
    });
  const answered = ({ request, problem }, buffers) => {
    requests.get(request)?.({ problem, buffers });
    requests.delete(request);
  };
  const viewer = new Viewer(el.appendChild(element("div")), {
    board: model.get("board"),
    menu: model.get("menu"),
    bokeh: () => loadBokeh(model),
    offers: () => true,
    choose: async (choice) => (await ask({ kind: "choose", choice })).problem,
    save: async ({ choice, slabs = null }, state) => {
      const { problem, buffers } = await ask({ kind: "save", choice, slabs, state });
      return problem ?? download(choice.name, buffers);
    },
  });
  const open = () => {
    const spec = model.get("spec");
    if (spec.choice) viewer.open(spec);
    answered(spec);
  };
  model.on("change:spec", open);
  model.on("msg:custom", answered);
  open();
  const leaveMenus = followMenus(model, viewer);
  return () => {
    leaveMenus();
    viewer.remove();
  };
}

export default { render };
