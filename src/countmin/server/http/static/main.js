// Asks the server for its overview again and again, and has each part of the page draw itself from it.

import { NO_KEYS, NO_PERIOD, choose, chosen, queryOf } from "./address.js";
import { showControls, showMissingBoard } from "./controls.js";
import { byId, keepingFocus, say, write } from "./dom.js";
import { showFigures } from "./figures.js";
import { hide } from "./hide.js";
import { letRowsMove, pointedRow, whenRowsMayMove } from "./hold.js";
import { showHotList, showRising } from "./lists.js";
import { fillSearch, showLookup } from "./lookup.js";
import { showMovers } from "./movers.js";
import { showPast, showPeriod } from "./past.js";
import { changeTerms, forgetToken, offerToken, request, takeTokenFromAddress, tokenFault, under } from "./server.js";
import { showAlarm, showSpikes } from "./spikes.js";
import { showTerms } from "./terms.js";
import { sentences } from "./text.js";
import { clock } from "./times.js";

const PAUSE = 1000;
const LONGEST_PAUSE = 5000;
const STATES = { lost: "Disconnected", locked: "Locked", missing: "No such board" };
const PARTS = [showControls, showPast, showFigures, showHotList, showAlarm, showLookup, showTerms];
const PARTS_OF_THE_PRESENT = [showRising, showSpikes];
const PARTS_OF_THE_PAST = [showMovers];

let timer;
let latestRequest = 0;
let changedFrom = null; // the row that was pointed at when the reader changed the hidden terms
let overview = null; // its `asked` is the address that it answers

/** What the parts need besides the overview: how to word its times, and what the reader can do. */
const page = {
  isLive: false,
  time: (moment) => clock(moment, overview.now, overview.zone),
  end: () => (page.isLive ? "now" : page.time(overview.now)),
  now: () => (page.isLive ? "now" : `at ${page.time(overview.now)}`),
  /** The rows make way for the change only if the pointer has not gone on to another meanwhile. */
  async changeTerms(board, change) {
    const row = pointedRow();
    const outcome = await changeTerms(board, change);
    changedFrom = row;
    refresh();
    return outcome;
  },
  choose(changes) {
    choose(changes);
    return follow(changes);
  },
  chooseBoard: (board) => page.choose({ board, ...NO_PERIOD, ...NO_KEYS, group: null }),
  choosePeriod: (changes) => page.choose({ ...NO_PERIOD, ...changes }),
  async lookUp(key) {
    const { vs, vs2 } = chosen();
    if (key === null || ![vs, vs2].includes(key)) await page.choose({ key });
    bringKeyIntoView();
  },
  hide: (key) => hide(overview, key, page),
};

const bringKeyIntoView = () => byId("lookup").scrollIntoView({ block: "nearest" });
const listOf = (address) => queryOf({ ...address, ...NO_KEYS });

function follow(changes) {
  if ("key" in changes) fillSearch(changes.key);
  return refresh();
}

const ask = ({ board, ...values }) => request(under(board, "overview") + queryOf(values));

async function refresh() {
  clearTimeout(timer);
  const [number, began, asked] = [++latestRequest, performance.now(), chosen()];
  const { status, answer } = await ask(asked);
  if (number !== latestRequest) return;
  // A board that is slow to answer is left most of its time for others.
  const pause = answer.past ? LONGEST_PAUSE : Math.max(PAUSE, 3 * (performance.now() - began));
  timer = setTimeout(refresh, Math.min(pause, LONGEST_PAUSE));
  if (status === 200) {
    const isFirst = !overview;
    if (isFirst || changedFrom === pointedRow() || listOf(asked) !== listOf(overview.asked)) letRowsMove();
    changedFrom = null;
    overview = { ...answer, asked };
    show("live", answer.trouble && `New events are refused: the server ${answer.trouble}.`);
    if (isFirst && asked.key !== null) bringKeyIntoView();
  } else if (status === 401) {
    overview = null;
    show("locked");
  } else if (status === 404 && answer.error && asked.board) {
    overview = null;
    showMissingBoard(asked.board, page);
    show("missing");
  } else {
    const cause = status ? `answers with an error: ${answer.error ?? status}` : "does not answer";
    const age = isCurrent() && `These figures are from ${clock(overview.now, null, overview.zone)}.`;
    show("lost", sentences(`The server ${cause}.`, age, "Trying again…"));
  }
}

/** Whether the overview is of the list that the address asks for. */
const isCurrent = () => Boolean(overview) && listOf(chosen()) === listOf(overview.asked);

function draw() {
  document.querySelector("main").hidden = !isCurrent();
  if (!isCurrent()) return;
  document.body.classList.toggle("past", Boolean(overview.past));
  keepingFocus(() => {
    for (const part of [...PARTS, ...(overview.past ? PARTS_OF_THE_PAST : PARTS_OF_THE_PRESENT)]) part(overview, page);
  });
}

/** Only the present is called live. */
function statusOf(state) {
  if (state !== "live") return STATES[state];
  return overview.past ? (overview.past.is_under_way ? "Up to date" : "Past") : "Live";
}

function show(state, alert) {
  const isNew = document.body.dataset.state !== state;
  keepingFocus(() => {
    if (isNew && !overview) {
      byId("done").hidden = true;
      for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    }
    showState(state, alert);
  });
  if (state === "locked") write("token-error", tokenFault());
  if (state === "locked" && isNew) byId("token").focus();
}

function showState(state, alert) {
  document.body.dataset.state = state;
  page.isLive = state === "live";
  write("status", statusOf(state));
  say("alert", alert);
  byId("unlock").hidden = state !== "locked";
  byId("missing").hidden = state !== "missing";
  byId("controls").hidden = byId("when").hidden = !overview;
  byId("past").hidden = byId("present-title").hidden = byId("zone").hidden = !overview?.zone;
  draw();
  if (isCurrent()) return;
  document.title = state === "lost" ? "(disconnected) countmin" : "countmin";
  byId("alarm").hidden = byId("ignored").hidden = byId("tooltip").hidden = true;
  showPeriod(null);
}

whenRowsMayMove(() => isCurrent() && draw());

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  offerToken(byId("token").value);
  byId("token").value = "";
  refresh();
};

byId("forget").onclick = () => {
  forgetToken();
  location.reload();
};

function followAddress() {
  takeTokenFromAddress();
  follow(chosen());
}

// A new #token=… on an open page is a step in its history too.
addEventListener("popstate", followAddress);
addEventListener("online", refresh);
document.addEventListener("visibilitychange", refresh);
followAddress();
