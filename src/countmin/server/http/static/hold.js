// While the reader points at a row, no list changes its order, so that a click lands on the key that it was meant for.

const ROW = "main :is(#rows, .items) > *";
const PARKED = 30_000; // milliseconds; a pointer that was left on a wall screen holds nothing, except on a Hide button
const TOUCHED = 3000;

let [row, mayMoveOnce, timer, redraw] = [null, false, undefined, () => {}];

export const pointedRow = () => row;
export const areRowsHeld = () => Boolean(row) && !mayMoveOnce;

/** The reader has asked for another list, so the next drawing shows it as it is. */
export function letRowsMove() {
  mayMoveOnce = true;
  setTimeout(() => (mayMoveOnce = false));
}

export function whenRowsMayMove(draw) {
  redraw = draw;
}

function release() {
  clearTimeout(timer);
  if (!row) return;
  row = null;
  redraw();
}

function point({ target, pointerType }) {
  if (!target.closest?.(ROW)) return target.closest?.("main .scrolls") || release();
  row = target.closest(ROW);
  clearTimeout(timer);
  if (pointerType === "touch") timer = setTimeout(release, TOUCHED);
  else if (!target.closest(".hide")) timer = setTimeout(release, PARKED);
}

document.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point);
document.documentElement.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || release());
