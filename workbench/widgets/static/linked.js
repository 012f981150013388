// Marks the source line and the instructions that share a `data-line`, in the tab that holds this.

function render({ el }) {
  const stop = new AbortController();
  const on = (name, handle) =>
    document.addEventListener(
      name,
      (event) => {
        const row = event.target.closest?.(".wb-linked [data-line]");
        if (row && el.parentElement?.contains(row)) handle(row, event);
      },
      { signal: stop.signal, capture: true },
    );

  const mark = (row) => {
    const both = row.closest(".wb-linked");
    for (const old of both.querySelectorAll(".wb-marked")) old.classList.remove("wb-marked");
    for (const pane of both.querySelectorAll("pre")) {
      const twins = [...pane.querySelectorAll(`[data-line="${row.dataset.line}"]`)];
      for (const twin of twins) twin.classList.add("wb-marked");
      const isSeen = ({ offsetTop, offsetHeight }) =>
        offsetTop + offsetHeight > pane.scrollTop && offsetTop < pane.scrollTop + pane.clientHeight;
      if (twins.length && !pane.contains(row) && !twins.some(isSeen)) {
        pane.scrollTop = twins[0].offsetTop - pane.clientHeight / 3;
      }
    }
  };
  // A pane that scrolls under a resting pointer must not take the mark from the keyboard.
  on("mousemove", (row) => row.classList.contains("wb-marked") || mark(row));
  on("focusin", mark);
  on("keydown", (row, event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    event.stopPropagation();
    const rows = [...row.closest("pre").querySelectorAll("[data-line]")];
    const next = rows[rows.indexOf(row) + step];
    if (!next) return;
    [row.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  });
  el.style.display = "none";
  return () => stop.abort();
}

export default { render };
