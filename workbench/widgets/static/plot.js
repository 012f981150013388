// The browser's half of plot.py.
import { Figure } from "./figure.js";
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
  const pick = (setting) => model.send({ kind: "pick", setting });

  async function draw() {
    const Bokeh = await (bokeh ??= loadBokeh(model));
    // Wait for a frame: changes that come together are drawn once, and none in a hidden page.
    await new Promise(requestAnimationFrame);
    stale = false;
    if (removed || !model.get("figure")) return;
    if (shown === model.get("figure")) {
      figure.feed(rows(model));
      figure.paint();
    } else {
      figure?.remove();
      shown = model.get("figure");
      figure = await Figure.embed(Bokeh, el, JSON.parse(shown), rows(model), pick);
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

  el.classList.add("wb-plot");
  for (const name of ["figure", "base", "tail"]) model.on(`change:${name}`, update);
  // A theme's style sheet loads after its name is set, so it is a change of colour that counts.
  el.addEventListener("transitionend", update);
  const resized = new ResizeObserver(update);
  resized.observe(el);
  update();
  return () => {
    removed = true;
    resized.disconnect();
    figure?.remove();
  };
}

export default { render };
