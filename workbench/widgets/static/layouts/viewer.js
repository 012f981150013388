// The viewer: its state, and the parts of the page that show it.
//
// Its host is {board, menu, bokeh(), offers(choice), choose(choice), save?(modifiers)}. The host
// answers `choose` by calling `open`.
import { element } from "../element.js";
import { Storage } from "./banks.js";
import { Board } from "./board.js";
import { Theme } from "./colours.js";
import { memoryMenus, modifierMenus, subjectMenus } from "./controls.js";
import { box, button, listing, menu, switcher } from "./elements.js";
import { MemoryView } from "./memory.js";
import { Operand, plural } from "./operand.js";
import { ProductView } from "./product.js";

const PAGES = ["Layout", "Local memory", "C formulas"];
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const STORED = {
  matrix: "A",
  alongK: true,
  length: null,
  widest: null,
  load: 0,
  padding: 0,
  period: 1,
  chunk: 16,
  every: 1,
};

export class Viewer {
  constructor(el, host) {
    Object.assign(this, { el, host });
    this.state = { page: PAGES[0], colouring: "lane", modifiers: {}, memory: STORED };
    this.head = box("wb-layout-head");
    this.readout = box("wb-layout-readout");
    this.foot = box("wb-layout-foot");
    this.titles = [box("wb-layout-title"), box("wb-layout-title")];
    this.frames = [box("wb-layout-board"), box("wb-layout-board")];
    this.stage = box(
      "wb-layout-stage",
      this.frames.map((frame, i) => box("wb-layout-side", this.titles[i], frame)),
    );
    this.stage.tabIndex = 0;
    this.stage.onkeydown = (event) => this.pressed(event);
    // The readout may have scrolled out of sight, so its gist follows the pointer.
    this.tip = this.stage.appendChild(box("wb-layout-tip"));
    this.stage.onpointermove = ({ clientX, clientY }) => {
      const { left, top, width } = this.stage.getBoundingClientRect();
      const x = Math.max(0, Math.min(clientX - left + 14, width - this.tip.offsetWidth));
      this.tip.style.translate = `${x}px ${clientY - top + 18}px`;
    };
    el.classList.add("wb-layout");
    el.append(this.head, this.readout, this.stage, this.foot);
    el.viewer = this;
    const recheck = () => this.spec && this.surroundings() !== this.drawnIn && this.update();
    this.observers = [new ResizeObserver(recheck), new MutationObserver(recheck)];
    this.observers[0].observe(el);
    this.observers[1].observe(document.body, { attributeFilter: ["data-jp-theme-name", "class"] });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recheck);
  }

  surroundings() {
    return this.el.clientWidth && `${this.el.clientWidth} ${new Theme(this.el).key}`;
  }

  open(spec) {
    const same = spec.choice.name === this.spec?.choice.name;
    this.spec = spec;
    this.held = this.hovered = null;
    this.set({
      modifiers: spec.start,
      memory: { ...(same ? this.state.memory : STORED), load: 0 },
    });
  }

  set(change, problem = "") {
    Object.assign(this.state, change, { problem });
    this.update();
  }

  async update() {
    this.el.ariaBusy = "true";
    // Bokeh can't lay out a hidden figure. The observer calls again when it shows.
    if (!(this.drawnIn = this.surroundings())) return;
    const embed = (Bokeh, side) =>
      Board.embed(Bokeh, this.frames[side], this.host.board, (cell, clicked) =>
        this.point(side, cell, clicked),
      );
    this.embedding ??= this.host
      .bokeh()
      .then(async (Bokeh) => [await embed(Bokeh, 0), await embed(Bokeh, 1)]);
    this.boards = await this.embedding;
    if (this.removed || !this.el.clientWidth) return;
    this.draw();
    this.el.ariaBusy = "false";
  }

  /** How the chosen operand is stored, where the user's settings can apply to it. */
  storage(operands) {
    const { spec } = this;
    const { memory } = this.state;
    const operand = operands[memory.matrix];
    const sparse = spec.instruction.sparse && operand.name === "A";
    const turnable = !sparse && operand.bits >= 8;
    const length = memory.length ?? 0;
    const widest = memory.widest ?? (spec.memory.ldmatrix ? "ldmatrix" : 16);
    const settings = {
      ...memory,
      sparse,
      turnable,
      widest,
      length,
      alongK: memory.alongK || !turnable,
    };
    let storage = new Storage(operand, spec.memory, settings);
    // Until the user says otherwise, a line is as long as in a usual slab.
    while (!memory.length && storage.lineBytes < 128) {
      storage = new Storage(operand, spec.memory, { ...settings, length: storage.length * 2 });
    }
    if (!storage.allows(storage.chunk, storage.period)) storage.period = 1;
    return storage;
  }

  draw() {
    const { spec, state } = this;
    const under = (modifiers) =>
      Object.fromEntries(spec.operands.map((each) => [each.name, new Operand(each, modifiers)]));
    const operands = under(state.modifiers);
    const theme = (this.theme = new Theme(this.el));
    const colourings = ProductView.colourings(spec, operands);
    const colouring = colourings.includes(state.colouring) ? state.colouring : "lane";
    const effects = Object.values(operands)
      .map((operand) => operand.effect)
      .filter(Boolean);
    const rows = [];
    let foot = [];
    this.view = null;
    if (state.page === "Layout") {
      this.view = new ProductView(spec, operands, under({}), colouring, theme);
    } else if (state.page === "Local memory") {
      this.view = new MemoryView(this.storage(operands), state.memory.load, theme);
      const { good, badge, text } = this.view.verdict;
      const verdict = box(
        "wb-layout-verdict",
        element("b", { className: "wb-badge" }, badge),
        text,
      );
      verdict.dataset.good = good;
      rows.push(...memoryMenus(this).map((menus) => box("wb-layout-row", menus)), verdict);
      foot = [listing(this.view.storage.formula()), box("wb-aside", this.view.model)];
    } else {
      foot = this.formulas(operands, effects);
    }
    const focused = this.head.contains(document.activeElement) && document.activeElement.ariaLabel;
    const save =
      this.host.save &&
      button("Save as a page", () => this.host.save(state.modifiers), {
        className: "wb-layout-last",
      });
    const subjects = subjectMenus(this);
    this.head.replaceChildren(
      ...(subjects.length ? [box("wb-layout-row", subjects)] : []),
      this.facts(),
      box(
        "wb-layout-row wb-layout-bar",
        switcher(PAGES, state.page, (page) => ((this.held = null), this.set({ page }))),
        state.page === "Layout" &&
          menu("Colour by", colourings, colouring, (value) => this.set({ colouring: value })),
        modifierMenus(this),
        save,
      ),
      box("wb-remark", state.problem || (!spec.instruction.confirmed && spec.evidence)),
      box("wb-layout-effects", this.remarks(operands, effects)),
      ...rows,
    );
    if (focused)
      [...this.head.querySelectorAll("select, button")]
        .find((each) => each.ariaLabel === focused)
        ?.focus();
    this.foot.replaceChildren(
      ...foot,
      box("wb-aside", spec.instruction.confirmed && state.page !== "Local memory" && spec.evidence),
    );
    this.stage.hidden = this.readout.hidden = !this.view;
    if (!this.view) return;
    this.view
      .drawings(this.el.clientWidth)
      .forEach((drawing, side) => this.boards[side].show(drawing, theme));
    this.light();
  }

  remarks(operands, effects) {
    const moves =
      !operands.scale_a &&
      !operands.index &&
      this.spec.instruction.a_type !== "fp64" &&
      (operands.A.effect || operands.B.effect);
    const key =
      moves && this.state.page === "Layout"
        ? ["Dashed elements come from other lanes, and grey registers are not read."]
        : [];
    return [...effects, ...key].join(" ");
  }

  facts() {
    const { instruction: one, choice, issues } = this.spec;
    const count =
      issues && Object.values(issues.along).reduce((product, [size]) => product * size, 1);
    const tags = [
      issues && `${plural(count, "issue")} for a ${choice.tile}×${choice.k} wave tile`,
      choice.waves !== "1×1" && `${choice.waves} waves`,
      !this.host.menu[choice.arch] && one.arch,
      one.sparse && "A is 2:4 sparse",
      one.cycles && `${one.cycles} cycles`,
      one.builtin,
    ];
    const tag = (text) => text && element("span", { className: "wb-tag" }, text);
    return box("wb-layout-facts", element("b", {}, one.name), tags.map(tag));
  }

  formulas(operands, effects) {
    const { instruction, choice, issues, start, evidence } = this.spec;
    const head = [
      `${instruction.name} on ${instruction.arch}`,
      ...(issues ? [`A wave tile of ${choice.tile}×${choice.k}, in ${choice.waves} waves.`] : []),
      ...effects,
      ...(instruction.confirmed ? [] : [evidence]),
    ];
    const macros = [
      head.map((line) => `// ${line}`).join("\n"),
      ...Object.values(operands).map((each) => each.formulas),
    ];
    const listed = issues && JSON.stringify(start) === JSON.stringify(this.state.modifiers);
    return [
      listing(macros.join("\n\n")),
      ...(listed ? [box("wb-heading", "What each wave issues"), listing(issues.listing)] : []),
    ];
  }

  point(side, cell, clicked) {
    const at = cell && { side, name: cell.grid.name, row: cell.row, col: cell.col };
    const equal = (a, b) => JSON.stringify(a) === JSON.stringify(b);
    if (clicked) {
      this.held = equal(at, this.held) ? null : at;
      this.stage.focus({ preventScroll: true });
    } else if (equal(at, this.hovered)) return;
    this.hovered = at;
    if (this.view) this.light();
  }

  pressed(event) {
    if (!this.held || !(event.key in ARROWS || event.key === "Escape")) return;
    event.preventDefault();
    event.stopPropagation();
    const { side, name, row, col } = this.held;
    const [down, right] = ARROWS[event.key] ?? [0, 0];
    const { rows, cols } = this.boards[side].grid(name);
    const moved = { side, name, row: (row + down + rows) % rows, col: (col + right + cols) % cols };
    [this.held, this.hovered] = [event.key === "Escape" ? null : moved, null];
    this.light();
  }

  light() {
    const { view, boards } = this;
    const cellOf = (at) => {
      const grid = at && boards[at.side].grid(at.name);
      return grid && at.row < grid.rows && at.col < grid.cols
        ? { grid, row: at.row, col: at.col }
        : null;
    };
    if (!cellOf(this.held)) this.held = null;
    const { wave } = view;
    const { title, gist = "", rows, lit, focus } = view.select(cellOf(this.held ?? this.hovered));
    if (view.wave !== wave) boards[1].show(view.registerFile(view.fileWidth), this.theme);
    for (const side of [0, 1]) {
      boards[side].light(lit[side], focus[side]);
      const [what, numbers] = view.titles[side];
      const notes = [numbers, "Zoom in for numbers.", "Double-click to zoom out."];
      this.titles[side].replaceChildren(
        what,
        ...notes.map((note) => element("span", {}, ` ${note}`)),
      );
    }
    this.tip.textContent = this.held ? "" : gist;
    const held =
      this.held && element("span", { className: "wb-tag" }, "held: arrows move, Esc lets go");
    const cells = rows.flatMap((row) =>
      row.map((text, i) => element(i ? "span" : "b", { title: text }, text)),
    );
    this.readout.replaceChildren(
      box(lit[0] ? "wb-layout-said" : "wb-layout-said wb-aside", title, held),
      box("wb-layout-parts", cells),
    );
  }

  remove() {
    this.removed = true;
    this.spec = null;
    for (const observer of this.observers) observer.disconnect();
    this.embedding?.then((boards) => boards.forEach((board) => board.remove()));
  }
}
