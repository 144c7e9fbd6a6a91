// Hiding one key, and taking that back.

import { queryOf } from "./address.js";
import { byId, write, writeKey } from "./dom.js";
import { request, under } from "./server.js";
import { openTerms } from "./terms.js";

export async function hide(overview, key, page) {
  const [card, terms] = [document.activeElement.closest("section"), [{ term: key, match: "exact" }]];
  const close = () => {
    byId("done").hidden = true;
    card?.focus({ preventScroll: true });
  };
  const undo = async () => {
    tell("Waiting for the server to show again:");
    const { fault } = await page.changeTerms(overview.board, { remove: terms });
    if (fault) return tell(`Still hidden (${fault}):`, true);
    const { answer } = await request(under(overview.board, "overview") + queryOf({ key, n: 1 }));
    if (byId("done-key").wholeKey !== key) return;
    if (!answer.lookups?.[0]?.hidden) return close();
    tell("Still hidden, by another term:");
    Object.assign(byId("see-terms"), { hidden: false, onclick: () => openTerms(overview, page) });
  };
  const widen = () => {
    close();
    openTerms(overview, page, key);
  };
  const tell = (text, isHidden = false) => {
    write("done-text", text);
    writeKey("done-key", key);
    if (byId("done").contains(document.activeElement)) byId("done").focus();
    byId("done").hidden = false;
    Object.assign(byId("undo"), { hidden: !isHidden, onclick: undo });
    Object.assign(byId("widen"), { hidden: !isHidden, onclick: widen });
    byId("see-terms").hidden = true;
    byId("dismiss").onclick = close;
    byId("done").onkeydown = (event) => {
      if (event.key === "Escape") close();
    };
  };

  tell("Waiting for the server to hide:");
  byId("done").focus(); // and not Undo, which the Space of someone who scrolls would press
  const { fault } = await page.changeTerms(overview.board, { add: terms });
  tell(fault ? `Could not hide it (${fault}):` : "Hidden, for everyone:", !fault);
}
