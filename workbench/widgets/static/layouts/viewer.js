// The viewer: its state, and the parts of the page that show it.
//
// Its host is {board, menu, bokeh(), offers(choice), choose(choice), save?(spec, state)}. The host
// answers `choose` by calling `open`. That and `save` may take long, and give what went wrong.
import { element } from "../element.js";
import { keepKeys } from "../shortcuts.js";
import { Board } from "./board.js";
import { Theme } from "./colours.js";
import { issueMenu, memoryMenus, modifierMenus, subjectMenus } from "./controls.js";
import { box, button, listing, menu, renew, switcher } from "./elements.js";
import { formulas } from "./formulas.js";
import { KEY_HELP, heldAfter } from "./keys.js";
import { MemoryView } from "./memory.js";
import { Operand, plural } from "./operand.js";
import { ProductView } from "./product.js";
import { SharedOperand, SharedView, sharedMenus } from "./shared.js";
import { Slab } from "./slab.js";

const PAGES = ["Layout", "Local memory", "C formulas"];
const equal = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Viewer {
  constructor(el, host) {
    Object.assign(this, { el, host });
    /** All that the user has set, as plain data. `open` adds what depends on the instruction. */
    this.state = { page: PAGES[0], colouring: "lane", matrix: "A" };
    /** The choices shown so far, and what the kernel has yet to answer. */
    [this.seen, this.waits] = [[], new Set()];
    this.subjects = box("wb-layout-row");
    this.status = element("div", { className: "wb-layout-status", role: "status" });
    this.head = box("wb-layout-head");
    this.readout = element("div", { className: "wb-layout-readout", ariaLive: "polite" });
    this.foot = box("wb-layout-foot");
    this.titles = [box("wb-layout-title"), box("wb-layout-title")];
    this.frames = [box("wb-layout-board"), box("wb-layout-board")];
    this.stage = box(
      "wb-layout-stage",
      this.frames.map((frame, i) => box("wb-layout-side", this.titles[i], frame)),
    );
    Object.assign(this.stage, { tabIndex: 0, role: "application", ariaLabel: `Pictures. ${KEY_HELP}` });
    this.stage.append(box("wb-layout-keys", KEY_HELP));
    this.stage.onkeydown = (event) => this.pressed(event);
    // The readout may have scrolled out of sight, so its gist follows the pointer.
    this.tip = this.stage.appendChild(box("wb-layout-tip"));
    this.stage.onpointermove = ({ clientX, clientY }) => {
      const { left, top, width } = this.stage.getBoundingClientRect();
      const x = Math.max(0, Math.min(clientX - left + 14, width - this.tip.offsetWidth));
      this.tip.style.translate = `${x}px ${clientY - top + 18}px`;
    };
    el.classList.add("wb-layout");
    el.append(this.subjects, this.status, this.head, this.readout, this.stage, this.foot);
    keepKeys();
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

  /** Settings stay for as long as they mean the same. `state` is that of a saved page. */
  open(spec, state = {}) {
    const same = (...parts) =>
      parts.every((part) => equal(part(spec), this.spec && part(this.spec)));
    const name = (each) => each.choice.name;
    const fresh = {
      ...(!same((each) => each.choice) && { held: null, issue: -1, load: 0 }),
      ...(!same(name, (each) => [each.start, each.modifiers]) && { modifiers: spec.start }),
      ...(!same(name, (each) => each.slabs ?? null) && { changes: { A: {}, B: {} } }),
      ...(!same(name) && !spec.slabs && { matrix: spec.shared ? "B" : "A" }),
    };
    [this.spec, this.hovered] = [spec, null];
    this.seen.push(spec.choice);
    this.set({ ...fresh, ...state });
  }

  /** `said` may have a `problem` or a `finding`, which lasts until the next change. */
  set(change, said = {}) {
    Object.assign(this.state, change);
    this.said = said;
    this.update();
  }

  async choose(choice) {
    this.asked = choice;
    this.waitFor("choice", true);
    const problem = await this.host.choose(choice);
    if (this.asked !== choice) return;
    this.asked = null;
    this.waitFor("choice", false);
    if (problem) this.set({}, { problem });
  }

  async save() {
    if (this.waits.has("page")) return;
    this.waitFor("page", true);
    const problem = await this.host.save(this.spec, this.state);
    this.waitFor("page", false);
    if (problem) this.set({}, { problem });
  }

  /** Show whether the picture is behind the menus, or something else is still to come. */
  waitFor(what, isAwaited) {
    const { waits, spec, el } = this;
    waits[isAwaited ? "add" : "delete"](what);
    if (!spec) return;
    const stale = waits.has("choice") || waits.has("menus");
    const note = stale
      ? `The picture still shows the earlier choice, ${spec.choice.name}.`
      : waits.has("page") && "It will make the page.";
    this.status.textContent = note
      ? `Waiting for the kernel, which may be running another cell. ${note}`
      : this.boards
        ? ""
        : "Loading the viewer…";
    [el.dataset.stale, el.ariaBusy] = [stale, waits.size > 0];
    renew(this.subjects, subjectMenus(this));
  }

  /** Bokeh can't lay out a hidden figure. The observer calls again when it shows. */
  isShown() {
    if ((this.drawnIn = this.surroundings())) return true;
    // A change of theme hides the page for less than a frame, which only a new observation notices.
    this.observers[0].unobserve(this.el);
    this.observers[0].observe(this.el);
    return false;
  }

  async update() {
    this.waitFor("drawing", true);
    if (!this.isShown()) return;
    const embed = (Bokeh, side) =>
      Board.embed(Bokeh, this.frames[side], this.host.board, (cell, clicked) =>
        this.point(side, cell, clicked),
      );
    this.embedding ??= this.host
      .bokeh()
      .then(async (Bokeh) => [await embed(Bokeh, 0), await embed(Bokeh, 1)]);
    this.boards = await this.embedding;
    if (this.removed || !this.isShown()) return;
    const hadFocus = this.el.contains(document.activeElement);
    this.draw();
    this.waitFor("drawing", false);
    // The control that had it may be gone.
    if (hadFocus && !this.el.contains(document.activeElement))
      this.head.querySelector("[aria-pressed=true]").focus();
  }

  draw() {
    const { spec, state, said } = this;
    const shared = (name) => new SharedOperand(name, spec, state.changes[name]);
    const under = (modifiers) => {
      const all = spec.operands.map((each) => new Operand(each, modifiers));
      if (spec.shared) all.splice(1, 0, shared("B"));
      return Object.fromEntries(all.map((each) => [each.name, each]));
    };
    const operands = under(state.modifiers);
    const slabOf = (name) =>
      spec.shared ? shared(name) : new Slab(operands[name], spec, state.changes[name]);
    const slabs = { A: slabOf("A"), B: slabOf("B") };
    const theme = (this.theme = new Theme(this.el));
    const effects = Object.values(operands)
      .map((operand) => operand.effect)
      .filter(Boolean);
    let [tools, rows, foot] = [[], [], []];
    this.view = null;
    if (state.page === "Layout") {
      const colourings = ProductView.colourings(spec, operands);
      const colouring = colourings.includes(state.colouring) ? state.colouring : "lane";
      this.view = new ProductView(spec, operands, under({}), colouring, state.issue, theme);
      const recolour = (value) => this.set({ colouring: value });
      tools = [menu("Colour by", colourings, colouring, recolour), issueMenu(this)];
    } else if (state.page === "Local memory" && spec.shared) {
      const slab = slabs[state.matrix];
      this.view = new SharedView(slab, theme);
      rows = [this.origin(slab), box("wb-layout-row", sharedMenus(this, slab))];
      foot = [listing("the address", slab.formulas)];
    } else if (state.page === "Local memory") {
      const slab = slabs[state.matrix];
      this.view = new MemoryView(slab.storage, state.load, theme);
      rows = this.memoryRows(slab);
      foot = [listing("the address", slab.storage.formula()), box("wb-aside", this.view.model)];
    } else {
      foot = formulas(spec, state.modifiers, operands, slabs, effects);
    }
    renew(
      this.head,
      this.facts(),
      box(
        "wb-layout-row wb-layout-bar",
        switcher(PAGES, state.page, (page) => this.set({ page, held: null })),
        tools,
        modifierMenus(this),
        this.host.save &&
          button("Save as a page", () => this.save(), { className: "wb-layout-last" }),
      ),
      box("wb-remark", said.problem || (!spec.instruction.confirmed && spec.evidence)),
      box("wb-layout-effects", this.remarks(operands, effects)),
      rows,
    );
    renew(
      this.foot,
      foot,
      box("wb-aside", spec.instruction.confirmed && state.page !== "Local memory" && spec.evidence),
    );
    this.stage.hidden = this.readout.hidden = !this.view;
    if (!this.view) return;
    const subject = [spec.choice, state.page, state.matrix];
    this.view
      .drawings(this.el.clientWidth)
      .forEach((each, side) => this.boards[side].show(each, theme, !equal(subject, this.subject)));
    this.subject = subject;
    this.light();
  }

  origin({ isOwn, origin }) {
    const whose = element("b", {}, isOwn ? "The kernel's slab. " : "What-if. ");
    const said = box("wb-layout-origin", whose, origin);
    said.dataset.own = isOwn;
    return said;
  }

  memoryRows(slab) {
    const { good, badge, text } = this.view.verdict;
    const verdict = box("wb-layout-verdict", element("b", { className: "wb-badge" }, badge), text);
    verdict.dataset.good = good;
    const finding = element("div", { className: "wb-layout-effects", role: "status" });
    finding.textContent = this.said.finding ?? "";
    const menus = memoryMenus(this, slab).map((row) => box("wb-layout-row", row));
    return [this.origin(slab), ...menus, finding, verdict];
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
    if (operands.B.inMemory && this.state.page === "Layout") {
      key.push(operands.B.heading, "Its colours are those of the banks, and its numbers are bytes.");
    }
    const broadcasts = (this.view?.issues?.summary ?? []).map((line) => box("", line));
    return [[...effects, ...key].join(" "), ...broadcasts];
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

  point(side, cell, clicked) {
    const at = cell && { side, name: cell.grid.name, row: cell.row, col: cell.col };
    if (clicked) {
      this.state.held = equal(at, this.state.held) ? null : at;
      this.stage.focus({ preventScroll: true });
    } else if (equal(at, this.hovered)) return;
    this.hovered = at;
    if (this.view) this.light();
  }

  pressed(event) {
    if (!this.view || event.ctrlKey || event.metaKey || event.altKey) return;
    const held = heldAfter(event.key, this.state.held, this.boards);
    if (held === undefined) return;
    event.preventDefault();
    event.stopPropagation(); // or Escape would also leave the cell
    [this.state.held, this.hovered] = [held, null];
    this.light();
  }

  light() {
    const { view, boards, state } = this;
    const cellOf = (at) => {
      const grid = at && boards[at.side].grid(at.name);
      return grid && at.row < grid.rows && at.col < grid.cols
        ? { grid, row: at.row, col: at.col }
        : null;
    };
    if (!cellOf(state.held)) state.held = null;
    const { wave } = view;
    const { title, gist = "", rows, lit, focus } = view.select(cellOf(state.held ?? this.hovered));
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
    this.tip.textContent = state.held ? "" : gist;
    const held = state.held && element("span", { className: "wb-tag" }, "held");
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
