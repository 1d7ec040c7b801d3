// The charts, the trending terms and the rejects.

import { ask, turns } from "./api.js";
import { Chart } from "./chart.js";
import { bar, button, byId, clipped, counted, element, fill, quiet, whole } from "./dom.js";
import { searchFor } from "./search.js";
import { state } from "./state.js";

const charts = { documents: new Chart("documents", { level: true }), rate: new Chart("rate"), lag: new Chart("lag") };
const nextTrending = turns();
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
let previous = null;
let windowChosen = false;

export function clearPanels() {
  previous = null;
  for (const chart of Object.values(charts)) chart.clear();
  for (const id of ["trending", "rejects"]) fill(byId(id), null, () => []);
  byId("reject-count").textContent = "";
}

export function showActivity(status) {
  const now = { at: performance.now(), written: sum(status.shards.map((shard) => shard.sequence)) };
  charts.documents.add(status.documents, counted(status.segments, "segment"));
  // A rebuild starts the count again.
  if (previous && now.written >= previous.written) {
    charts.rate.add((1000 * (now.written - previous.written)) / (now.at - previous.at), "writes a second");
  }
  previous = now;
}

export async function showLag() {
  const { index } = state;
  const { partitions, failed } = await ask(index, "lag").catch(() => ({ failed: true }));
  if (index !== state.index) return;
  if (!partitions) return charts.lag.clear(failed ? "no answer" : "no Kafka");
  const seconds = Math.max(0, ...partitions.map((each) => each.seconds ?? 0));
  charts.lag.add(sum(partitions.map((each) => each.records)), seconds >= 1 ? `records, ${whole(seconds)} s` : "records");
}

export async function showTrending() {
  const isLatest = nextTrending();
  const parameters = { window: byId("window").value, k: 8, stop_word: "@english" };
  const found = await ask(state.index, "trending", parameters).catch((error) => ({ terms: [], notes: [error.message] }));
  if (!isLatest()) return;
  // A young index lies wholly within the window, and then there is nothing to compare with.
  if (found.rest_documents === 0 && found.window_documents && !windowChosen && byId("window").selectedIndex > 0) {
    byId("window").selectedIndex -= 1;
    return showTrending();
  }
  const rows = () =>
    found.terms.flatMap(({ term, score, window_df: now, rest_df: rest }) => [
      button(term, "link term", () => searchFor(term), term),
      bar(score / found.terms[0].score),
      element("span", { className: "figure", title: "Documents in the window, and outside it" }, `${whole(now)} vs ${whole(rest)}`),
    ]);
  fill(byId("trending"), [found.terms, found.notes], () => [
    found.terms.length ? element("div", { className: "bars" }, ...rows()) : quiet(found.notes?.[0] ?? "Nothing stands out."),
  ]);
}

export async function showRejects(count) {
  const { index } = state;
  const { rejects } = count ? await ask(index, "rejects", { limit: 5, newest: true }) : { rejects: [] };
  if (index !== state.index) return;
  byId("reject-count").textContent = whole(count);
  const item = ({ position, reason, value }) =>
    element("li", {}, element("b", {}, position), quiet(clipped(reason, 200)), element("code", {}, clipped(value ?? "null", 120)));
  fill(byId("rejects"), rejects, () => [
    rejects.length ? element("ul", { className: "rows" }, ...rejects.map(item)) : quiet("No record has been rejected."),
  ]);
}

byId("window").onchange = () => {
  windowChosen = true;
  showTrending();
};
