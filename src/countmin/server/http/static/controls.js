// The header: the pickers of the board and the period, and what the address asks for in vain.

import { byId, fillPicker, picked, reconcile, say, write } from "./dom.js";
import { token } from "./server.js";
import { sentences } from "./text.js";

const itself = (name) => name;

export function showControls(overview, page) {
  const { board, boards, period, periods, simulated, hidden } = overview;
  byId("simulated").hidden = byId("story").hidden = !simulated;
  byId("board-picker").hidden = boards.length < 2;
  fillPicker(byId("boards"), boards.map((name) => [name, name]), board);
  byId("boards").onchange = ({ target }) => page.chooseBoard(picked(target));

  const fill = (label, last) => {
    write(label.lastElementChild, last);
    const onchange = () => page.choosePeriod({ last, group: null });
    Object.assign(label.firstElementChild, { checked: last === period, onchange });
  };
  reconcile(byId("periods"), "period", [...new Set([...periods, period ?? periods[0]])], fill, itself);

  say("forget", token() && (hidden === null ? "Watching only. Use another token" : "Forget the token"));
  showIgnored(overview);
}

function showIgnored({ period, ignored }) {
  const ofPeriod = ignored.last ?? ignored.days;
  const notes = [
    ofPeriod && `That period cannot be shown (${ofPeriod}), so this shows ${period ?? "today"}.`,
    ignored.n && `The length of the list in the address cannot be used (${ignored.n}).`,
  ];
  say("ignored", sentences(...notes));
}

export function showMissingBoard(board, page) {
  write("missing-title", `There is no board “${board}”`);
  byId("to-default").onclick = () => page.chooseBoard(null);
}
