// A view's dealings with the page around it. The JupyterLab extension listens for both events.
import { element } from "./element.js";
import { keepKeys } from "./shortcuts.js";

function copyButton(model, el) {
  const onclick = () => {
    const source = model.get("cell");
    const options = { bubbles: true, cancelable: true, detail: { source } };
    if (el.dispatchEvent(new CustomEvent("kernel-workbench:new-cell", options))) {
      offerText(el, source);
    }
  };
  const title = "Put this template's text in a new cell, to edit it";
  const className = "jupyter-button wb-copy";
  return element("button", { className, title, onclick }, "Copy to a new cell");
}

/** Nobody inserted the cell, so hand the text over, selected and ready to be copied. */
function offerText(el, source) {
  const advice = element("div", {}, "Copy this text, and paste it into a new cell.");
  const text = element("textarea", { value: source, readOnly: true });
  const close = element("button", { className: "jupyter-button" }, "Close");
  const dialog = element("dialog", { className: "wb-dialog" }, advice, text, close);
  close.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  el.append(dialog);
  dialog.showModal();
  text.select();
  navigator.clipboard?.writeText(source).then(
    () => (advice.textContent = "This text is on the clipboard. Paste it into a new cell."),
    () => {},
  );
}

function render({ model, el }) {
  // The summary comes back whenever this view goes, or loses its kernel.
  const style = element("style");
  const hideSummary = () => {
    const mark = model.get("hides");
    if (!mark) return;
    el.classList.add(`${mark}-live`);
    const live = `body:has(.wb-panel:not(.jupyter-widgets-disconnected) .${mark}-live)`;
    const summary = `:is(.${mark}, .jp-OutputArea-child:has(.${mark}))`;
    style.textContent = `${live} ${summary} { display: none !important; }`;
  };
  const announce = () => {
    if (model.get("winners")) window.dispatchEvent(new Event("kernel-workbench:winners-changed"));
  };
  el.classList.add("wb-bridge");
  el.append(style, ...(model.get("cell") ? [copyButton(model, el)] : []));
  model.on("change:hides", hideSummary);
  model.on("change:winners", announce);
  hideSummary();
  announce();
  model.send({ kind: "watching" });
  keepKeys();

  let notebook;
  const seen = new IntersectionObserver(() => (notebook = el.closest(".jp-Notebook") ?? notebook));
  seen.observe(el);
  return () => {
    seen.disconnect();
    // A cell that was only moved draws its view again, and a closed tab takes the notebook along.
    setTimeout(() => {
      const isBack = document.querySelector(`.${model.get("hides")}-live`);
      try {
        if (notebook?.isConnected && !isBack) model.send({ kind: "deleted" });
      } catch {
        // Its kernel has been restarted or shut down, so there is no work left to end.
      }
    }, 1500);
  };
}

export default { render };
