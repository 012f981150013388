// One Bokeh figure in an element, in the page's colours. Panels and reports both use it.

/** Round values for a log axis. Bokeh's own are whole decades, of which timings span few. */
function logTicks(low, high) {
  if (!(low > 0 && high > low && Number.isFinite(high))) return { major: [], minor: [] };
  const decades = Math.log10(high / low);
  const major = [];
  if (decades < 0.6) {
    const rough = (high - low) / 6;
    const unit = 10 ** Math.floor(Math.log10(rough));
    const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
    for (let i = Math.ceil(low / step); i * step <= high && major.length < 20; i++) {
      major.push(i * step);
    }
  } else {
    const factors = decades < 1.3 ? [1, 2, 3, 5, 7] : decades < 3.5 ? [1, 2, 5] : [1];
    for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
      major.push(...factors.map((f) => f * 10 ** power).filter((t) => t >= low && t <= high));
    }
  }
  return { major, minor: [] };
}

export const KEYS = "Left and Right go through the points, Enter loads one, + and − zoom, and 0 shows all.";

function sameRows(old, now) {
  return Object.entries(now).every(
    ([name, column]) =>
      old[name]?.length === column.length && column.every((value, row) => value === old[name][row]),
  );
}

/** The colours of text and of lines. */
export function themeOf(el) {
  const style = getComputedStyle(el);
  return ["--wb-quiet", "--wb-line"].map((name) => style.getPropertyValue(name).trim() || "gray");
}

export class Figure {
  /** `onPick` gets the `setting` of a row that was tapped. */
  static async embed(Bokeh, el, item, data, onPick) {
    // Bokeh takes a button that is held for 0.3 s as a long press, and ignores the drag after it.
    Bokeh.require("core/ui_gestures").UIGestures.press_threshold = 2 ** 30;
    const doc = Bokeh.require("document").Document.from_json(item.doc);
    const figure = new Figure(el, doc, onPick);
    figure.feed(data);
    figure.paint();
    figure.views = await Bokeh.embed.add_document_standalone(doc, el);
    return figure;
  }

  constructor(el, doc, onPick) {
    this.el = el;
    this.doc = doc;
    this.onPick = onPick;
    this.plot = doc.roots()[0];
    this.sources = new Map();
    for (const model of this.plot.references()) {
      if (model.type === "ColumnDataSource" && model.name) this.sources.set(model.name, model);
      if (model.name === "decades") model.get_ticks_no_defaults = logTicks;
    }
    let picked = false;
    for (const source of this.sources.values()) {
      const { selected } = source;
      selected.properties.indices.change.connect(() => {
        if (selected.indices.length === 0) return;
        // One tap may hit rows of several sources, and only the first counts.
        if (!picked) onPick?.(source.data.setting[selected.indices[0]]);
        picked = true;
        setTimeout(() => {
          picked = false;
          selected.indices = [];
        });
      });
    }
  }

  feed(data) {
    for (const [name, columns] of Object.entries(data)) {
      const source = this.sources.get(name);
      // Setting a source indexes all its rows again, which is most of the cost of an update.
      if (source && !sameRows(source.data, columns)) source.data = columns;
    }
  }

  /** Take the colours of text and lines from the style sheet. */
  paint() {
    const [ink, line] = themeOf(this.el);
    const colours = {
      axis_label_text_color: ink,
      major_label_text_color: ink,
      group_text_color: ink,
      axis_line_color: line,
      major_tick_line_color: line,
      grid_line_color: line,
      grid_line_alpha: 0.6,
    };
    for (const model of this.plot.references()) {
      for (const [name, value] of Object.entries(colours)) {
        if (name in model.properties) model.setv({ [name]: value });
      }
      if (model.name === "label" && model.glyph) model.glyph.text_color = ink;
    }
  }

  /** The rows that a tap could load. */
  points() {
    const rows = [...this.sources.values()].flatMap(({ data }) =>
      Array.from(data.setting ?? [], (setting, n) => ({
        setting,
        outcome: data.outcome?.[n],
        x: data.x?.[n],
        y: data.y?.[n],
      })),
    );
    return rows.sort((a, b) => a.x - b.x || 0);
  }

  /** Show `factor` times as much of each numbered axis, around a point. */
  zoom(factor, point) {
    const view = this.views.roots[0];
    if (!this.plot.toolbar_location) return;
    const ranges = ["x", "y"].map((axis) => {
      const [scale, range] = [view.frame[`${axis}_scale`], this.plot[`${axis}_range`]];
      const ends = scale.r_compute(range.start, range.end);
      const centre = typeof point?.[axis] === "number" ? scale.compute(point[axis]) : (ends[0] + ends[1]) / 2;
      const [start, end] = scale.r_invert(...ends.map((edge) => centre + (edge - centre) * factor));
      return new Map([[range, { start, end }]]);
    });
    view.update_range({ xrs: ranges[0], yrs: ranges[1] });
  }

  /** What the mouse does, for keys. Returns the text to show, or null for a key without a use. */
  press(key) {
    const points = this.points();
    const step = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (step) this.chosen = ((this.chosen ?? Math.min(-step, 0)) + step + points.length) % (points.length || 1);
    const point = points[this.chosen];
    if (key === "Enter" && point) this.onPick?.(point.setting);
    else if ("+=-".includes(key)) this.zoom(key === "-" ? 2 : 0.5, point);
    else if (key === "0") this.views.roots[0].reset();
    else if (!step) return null;
    return point ? `${point.setting}: ${point.outcome}` : KEYS;
  }

  remove() {
    this.views?.clear();
    this.doc.clear();
  }
}
