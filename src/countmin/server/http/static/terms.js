// The list of hidden terms. A new term first shows what it would hide.

import { queryOf } from "./address.js";
import { byId, keepingFocus, reconcile, say, singleClick, write, writeKey } from "./dom.js";
import { shown, typed } from "./keys.js";
import { intervalOf } from "./lists.js";
import { changeTerms, request, under } from "./server.js";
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
    const { terms, fault } = await changeTerms(board, changes);
    if (fault) return sayFault(fault);
    list(terms);
    page.showChangedTerms();
  };
  byId("add-term").onsubmit = (event) => {
    event.preventDefault();
    preview(overview, page, change);
  };
  write("hidden-title", board === "default" ? "Hidden terms" : `Hidden terms of ${board}`);
  byId("terms").replaceChildren();
  byId("term").value = shown(key ?? "");
  byId("done").hidden = byId("preview").hidden = true;
  byId("hidden").showModal();
  const { status, answer } = await request(under(board, "hidden"));
  if (status !== 200) return sayFault(answer.error);
  list(answer);
  if (key) preview(overview, page, change);
}

/** Among the keys of the past period that is shown, or else of the longest window. */
async function preview(overview, page, change) {
  const { board, past, periods } = overview;
  const [term, edit] = [{ term: typed(byId("term").value), match: byId("match").value }, ++edits];
  const period = past ? { since: past.since, until: past.until, group: past.group } : { last: periods.at(-1) };
  const { status, answer } = await request(under(board, "hidden/preview") + queryOf({ ...term, ...period }));
  if (edit !== edits) return;
  if (status !== 200) return sayFault(answer.error);
  const [{ length }, entries] = [answer.entries, answer.entries.slice(0, MOST_PREVIEWED)];
  const among = `Among the 10,000 leading keys of ${past ? intervalOf(overview, page) : `the last ${period.last}`}`;
  const first = length > entries.length ? `These are the first ${entries.length}.` : "";
  write("preview-note", `${among}, it would hide ${length ? plural(length, "more key") : "no more"}. ${first}`);
  reconcile(byId("previewed"), "previewed-key", entries, (item, { key, count }) => {
    writeKey(item.firstElementChild, key, entries.map((entry) => entry.key));
    write(item.lastElementChild, whole(count));
  });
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
