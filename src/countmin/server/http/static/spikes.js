// The surges that are running, and the earlier ones.

import { byId, reconcile, say, write } from "./dom.js";
import { fillKey } from "./lists.js";
import { duration, lift, plural, rate, sentences, whole } from "./text.js";

const PRESENT = 120; // seconds; a rate that is averaged over more is not called the rate now

export function showSpikes(overview, page) {
  const { board, running, earlier, bucket, judged_from, window_since } = overview;
  const when = ({ start }) => (running.bucket > PRESENT ? `since ${page.time(start)}` : page.now());
  showList("running", overview, page, (spike) => [
    // What is expected of all traffic is for a whole step, and the newest is unfinished.
    lift(spike.key === null ? spike.rate * running.bucket : spike.count, spike.expected),
    `Began ${page.time(spike.since)} · ${rate(spike.rate).join(" ")} ${when(spike)}`,
  ]);
  showList("earlier", overview, page, ({ since, end, count, expected, new_normal }) => {
    const span = end ? `${page.time(since)} to ${page.time(end)}` : `From ${page.time(since)}`;
    const step = duration(bucket).replace(/^1 /, "");
    const ending = new_normal ? " · now the new normal" : "";
    return [lift(count, expected), `${span} · ${whole(count)} in its first ${step}${ending}`];
  });

  const count = `${running.capped ? "at least " : ""}${plural(running.count, "spike")}`;
  write("spiking", running.count ? `${count} running ${page.now()}` : `none running ${page.now()}`);
  byId("spiking").classList.toggle("hot", running.count > 0);
  const surge = running.rows.some((spike) => spike.key === null);
  say("alarm", running.count && `${surge ? "Traffic surge" : count} ${page.now()}`);
  const state = page.isLive ? running.count && `(${count})` : "(disconnected)";
  document.title = sentences(state, board !== "default" && `${board} ·`, "Hot list · countmin");

  const from = judged_from ? ` from ${page.time(judged_from)} on,` : "";
  const none = from || overview.unused
    ? `Spikes can be told${from} once there is traffic to compare with.`
    : `No spike since ${page.time(window_since)}. A spike is a key far above its usual count.`;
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
    const spiking = name === "running";
    if (spike.key === null) {
      item.className = sentences("traffic", spiking && "spiking");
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
  reconcile(byId(name), "item", rows, fill, ({ key, since }) => JSON.stringify([key, since]));
}

byId("alarm").onclick = () => byId("alarms").focus();
