// What the keys do on the pictures. They reach every cell and zoom that the pointer reaches.

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const TURNS = { PageDown: 1, PageUp: -1 };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5 };
export const KEY_HELP = "Arrows move, Page Up and Down change the matrix, + and - zoom, Esc lets go.";

/** The cell to hold after a key: null for none, and undefined if the key means nothing here. */
export function heldAfter(key, held, boards) {
  if (key === "Escape") {
    if (!held) boards.forEach((board) => board.unzoom());
    return null;
  }
  if (!(key in ARROWS || key in TURNS || key in ZOOMS)) return undefined;
  const corners = boards.flatMap((board, side) =>
    board.drawing.grids.map(({ name }) => ({ side, name, row: 0, col: 0 })),
  );
  const wrapped = (index, count) => (index + count) % count;
  let next = held ?? corners[0];
  if (held && key in TURNS) {
    const index = corners.findIndex(({ name }) => name === held.name);
    next = corners[wrapped(index + TURNS[key], corners.length)];
  } else if (held && key in ARROWS) {
    const [[down, right], { rows, cols }] = [ARROWS[key], boards[held.side].grid(held.name)];
    next = { ...held, row: wrapped(held.row + down, rows), col: wrapped(held.col + right, cols) };
  }
  boards[next.side].zoomAt(next, ZOOMS[key] ?? 1);
  return next;
}
