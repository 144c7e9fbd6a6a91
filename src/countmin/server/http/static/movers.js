// The keys that rose and fell most in a past period.

import { byId, reconcileRows, say, write } from "./dom.js";
import { fillKey } from "./lists.js";
import { whole } from "./text.js";
import { periodOf } from "./times.js";

export function showMovers(overview, page) {
  const { movers, now } = overview;
  const all = movers ? [...movers.rose, ...movers.fell] : [];
  write("movers-interval", movers ? `against ${periodOf(movers.against, now)}` : "");
  byId("directions").hidden = !all.length;
  for (const direction of ["rose", "fell"]) {
    reconcileRows(byId(direction), "mover", movers?.[direction] ?? [], (item, { key, before, after, ...mover }) => {
      fillKey(item, { key, spiking: false }, all, overview, page);
      const signed = `${direction === "rose" ? "+" : "−"}${whole(mover.change.replace("-", ""))}`;
      write(item.querySelector(".change"), mover.is_exact ? signed : `about ${signed}`);
      item.title = `From ${whole(before)} to ${whole(after)}`;
    });
  }
  const none = movers ? "No key has clearly risen or fallen." : "There is no whole earlier period to compare with.";
  say("movers-note", !all.length && none);
}
