// The list of hidden terms. A new term first shows what it would hide.

import { queryOf } from "./address.js";
import { byId, keepingFocus, reconcile, say, singleClick, write, writeKey } from "./dom.js";
import { shown, typed } from "./keys.js";
import { request, under } from "./server.js";
import { plural, whole } from "./text.js";

const MOST_COMPARED = 100; // telling long terms apart takes the square of their number
const MOST_PREVIEWED = 100;

let edits = 0; // a preview is of the term as it was after this many

const textOf = (term) => term.term ?? term;
const sayFault = (fault) => say("hidden-note", `That did not work: ${fault ?? "the server does not answer"}.`);

export function showTerms(overview, page) {
  const { hidden } = overview;
  say("open-hidden", hidden !== null && `Hidden terms${hidden ? ` (${whole(hidden)})` : ""}`);
  byId("open-hidden").onclick = () => openTerms(overview, page);
}

/** With `key`, a term that is wider than that key is previewed at once. */
export async function openTerms(overview, page, key) {
  const { board } = overview;
  const list = (terms) => {
    const fill = (item, term) => {
      writeKey(item.firstElementChild, textOf(term), terms.length <= MOST_COMPARED ? terms.map(textOf) : []);
      item.firstElementChild.dataset.match = term.match ?? "";
      item.lastElementChild.ariaLabel = `Show again: ${item.firstElementChild.textContent}`;
      item.lastElementChild.onclick = singleClick(() => change({ remove: [term.match ? term : { term }] }));
    };
    keepingFocus(() => reconcile(byId("terms"), "hidden-term", terms.reverse(), fill, (term) => JSON.stringify(term)));
    say("hidden-note", !terms.length && "Nothing is hidden.");
  };
  const change = async (changes) => {
    say("hidden-note", "Waiting for the server…");
    const { terms, fault } = await page.changeTerms(board, changes);
    if (fault) return sayFault(fault);
    list(terms);
  };
  byId("add-term").onsubmit = (event) => {
    event.preventDefault();
    preview(overview, change);
  };
  write("hidden-title", board === "default" ? "Hidden terms" : `Hidden terms of ${board}`);
  byId("terms").replaceChildren();
  byId("add-term").reset();
  byId("term").value = shown(key ?? "");
  byId("done").hidden = byId("preview").hidden = true;
  byId("hidden").showModal();
  const { status, answer } = await request(under(board, "hidden"));
  if (status !== 200) return sayFault(answer.error);
  list(answer);
  if (key) preview(overview, change);
}

/** A term applies to every list, so this looks at the longest window and the recent history, and at what is shown. */
async function preview({ board, past, periods, zone }, change) {
  const [term, edit] = [{ term: typed(byId("term").value), match: byId("match").value }, ++edits];
  const asked = [
    zone && { last: "30d" },
    { last: periods.at(-1) },
    past && { since: past.since, until: past.until, group: past.group },
  ];
  const ask = (period) => request(under(board, "hidden/preview") + queryOf({ ...term, ...period }), { signal: null });
  const replies = await Promise.all(asked.filter(Boolean).map(ask));
  if (edit !== edits) return;
  const refused = replies.find(({ status }) => status !== 200);
  if (refused) return sayFault(refused.answer.error);
  const keys = [...new Set(replies.flatMap(({ answer }) => answer.entries.map(({ key }) => key)))];
  const [{ length }, entries] = [keys, keys.slice(0, MOST_PREVIEWED)];
  const among = `Among the 10,000 leading keys of ${zone ? "recent lists" : `the last ${periods.at(-1)}`}`;
  const first = length > entries.length ? `These are the first ${entries.length}.` : "";
  write("preview-note", `${among}, it would hide ${length ? plural(length, "more key") : "no more"}. ${first}`);
  const fill = (item, key) => writeKey(item.firstElementChild, key, entries);
  reconcile(byId("previewed"), "previewed-key", entries, fill, (key) => key);
  byId("previewed").hidden = !length;
  byId("preview").hidden = false;
  byId("confirm-term").onclick = () => {
    byId("preview").hidden = true;
    byId("term").value = "";
    byId("term").focus();
    change({ add: [term] });
  };
}

byId("add-term").oninput = () => {
  edits += 1;
  byId("preview").hidden = true;
};
