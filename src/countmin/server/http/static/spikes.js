// The surges that are running, and the earlier ones.

import { byId, reconcileRows, say, write } from "./dom.js";
import { fillKey } from "./lists.js";
import { duration, lift, plural, rate, sentences, whole } from "./text.js";

const counted = ({ count, capped }) => `${capped ? "at least " : ""}${plural(count, "spike")}`;
const hotOf = ({ count, calming, capped }) => ({ count: count - calming, capped });

/** The header and the title tell of a running spike, also while the page shows the past. */
export function showAlarm({ board, running, past }, page) {
  const hot = hotOf(running);
  const surge = running.rows.some((spike) => spike.key === null && !spike.is_calming);
  const alarm = `${surge ? "Traffic surge" : counted(hot)} ${page.now()}`;
  say("alarm", running.count && (hot.count ? alarm : `${counted(running)} calming down`));
  byId("alarm").classList.toggle("alarm", hot.count > 0);
  byId("alarm").onclick = async () => {
    if (past) await page.choosePeriod({ group: null });
    byId("alarms").focus();
  };
  const state = page.isLive ? hot.count && `(${counted(hot)})` : "(disconnected)";
  document.title = sentences(state, board !== "default" && `${board} ·`, "Hot list · countmin");
}

export function showSpikes(overview, page) {
  const { running, earlier, judged_from, chart } = overview;
  const when = ({ rate_since }) => (rate_since ? `since ${page.time(rate_since)}` : page.now());
  showList("running", overview, page, (spike) => [
    spike.is_calming ? "calming down" : lift(spike.rate * running.bucket, spike.expected),
    `Began ${page.time(spike.since)} · ${rate(spike.rate).join(" ")} ${when(spike)}`,
  ]);
  showList("earlier", overview, page, ({ since, end, peak, total, expected, new_normal }) => {
    const span = end ? `${page.time(since)} to ${page.time(end)}` : `From ${page.time(since)}`;
    const step = duration(earlier.bucket).replace(/^1 /, "");
    const ending = new_normal ? " · now the new normal" : "";
    return [lift(peak, expected), `${span} · ${whole(total)} in all, ${whole(peak)} in its highest ${step}${ending}`];
  });

  const hot = hotOf(running);
  write("spiking", `${hot.count ? counted(hot) : "none"} running ${page.now()}`);
  byId("spiking").classList.toggle("hot", hot.count > 0);

  const from = judged_from ? ` from ${page.time(judged_from)} on,` : "";
  const none = from || overview.unused
    ? `Spikes can be told${from} once there is traffic to compare with.`
    : `No spike since ${page.time(chart.since)}. A spike is a key far above its usual count.`;
  const notes = [!running.count && !earlier.count && none, omitted(running, "running"), omitted(earlier, "earlier")];
  say("spikes-note", sentences(...notes));
}

function omitted({ rows, count, capped }, kind) {
  if (rows.length === count) return capped ? `There may be more ${kind} spikes.` : "";
  return `Showing ${rows.length} of ${capped ? "at least " : ""}${whole(count)} ${kind} spikes.`;
}

function showList(name, overview, page, describe) {
  const { rows } = overview[name];
  const fill = (item, spike) => {
    const part = (selector) => item.querySelector(selector);
    const spiking = name === "running" && !spike.is_calming;
    if (spike.key === null) {
      item.classList.add("traffic");
      item.classList.toggle("spiking", spiking);
      write(part(".key"), "All traffic");
      part(".pick").disabled = part(".hide").hidden = true;
    } else {
      fillKey(item, { ...spike, spiking }, rows, overview, page);
    }
    const [size, detail] = describe(spike);
    write(part(".lift"), size);
    write(part(".detail"), detail);
    say(part(".more"), spike.more && `and ${whole(spike.more)} more that began at ${page.time(spike.since)}`);
  };
  reconcileRows(byId(name), "item", rows, fill, ({ key, since }) => JSON.stringify([key, since]));
}
