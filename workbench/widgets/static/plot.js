// The browser's half of plot.py.
import { element } from "./element.js";
import { Figure, KEYS, themeOf } from "./figure.js";
import { loadBokeh } from "./loader.js";

function rows(model) {
  const tail = model.get("tail");
  const joined = Object.entries(model.get("base")).map(([source, columns]) => [
    source,
    Object.fromEntries(
      Object.entries(columns).map(([name, old]) => [name, old.concat(tail[source]?.[name] ?? [])]),
    ),
  ]);
  return Object.fromEntries(joined);
}

function render({ model, el }) {
  let figure, shown, bokeh;
  let busy = false;
  let stale = false;
  let removed = false;
  const resized = new ResizeObserver(([entry]) => entry.contentRect.width && update());
  const pick = (setting) => model.send({ kind: "pick", setting });

  async function draw() {
    const Bokeh = await (bokeh ??= loadBokeh(model));
    // Wait for a frame: changes that come together are drawn once, and none in a hidden page.
    await new Promise(requestAnimationFrame);
    stale = false;
    if (removed || !model.get("figure")) return;
    if (el.offsetWidth === 0) {
      // Bokeh can't lay out a hidden figure. A fresh observation reports as soon as it shows.
      resized.unobserve(el);
      resized.observe(el);
      return;
    }
    const wanted = themeOf(el).join() + model.get("figure");
    if (shown === wanted) {
      figure.feed(rows(model));
    } else {
      figure?.remove();
      shown = wanted;
      figure = await Figure.embed(Bokeh, el, JSON.parse(model.get("figure")), rows(model), pick);
      el.figure = figure;
      if (removed) figure.remove();
    }
  }

  async function update() {
    stale = true;
    if (busy) return;
    busy = true;
    try {
      while (stale) await draw();
    } finally {
      busy = false;
    }
  }

  const readout = element("div", { className: "wb-plot-readout", role: "status" }, KEYS);
  el.classList.add("wb-plot");
  el.append(readout);
  el.tabIndex = 0;
  el.onkeydown = (event) => {
    const text = event.ctrlKey || event.metaKey || !figure?.views ? null : figure.press(event.key);
    if (text === null) return;
    readout.textContent = text;
    event.preventDefault();
  };
  for (const name of ["figure", "base", "tail"]) model.on(`change:${name}`, update);
  const themed = new MutationObserver(update);
  themed.observe(document.body, { attributeFilter: ["data-jp-theme-name", "class"] });
  resized.observe(el);
  update();
  return () => {
    removed = true;
    resized.disconnect();
    themed.disconnect();
    figure?.remove();
  };
}

export default { render };
