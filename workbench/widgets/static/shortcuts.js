// JupyterLab would take keys that are meant for a control as its own shortcuts.

export function keepKeys() {
  const listener = (globalThis[Symbol.for("kernel-workbench:keys")] ??= (event) => {
    if (!event.target.closest?.(".wb-panel, .wb-layout")) return;
    // Its shortcuts match the focused element itself, so the mark can't be on one around it.
    const isOurs = !(event.ctrlKey || event.metaKey || event.altKey || event.key === "Escape");
    event.target.toggleAttribute("data-lm-suppress-shortcuts", isOurs);
  });
  window.addEventListener("keydown", listener, true);
}
