// Choosing an index, and asking each second what has changed in it.

import { ask, get } from "./api.js";
import { setUpDetail } from "./detail.js";
import { byId, element, fill } from "./dom.js";
import { clearPanels, showActivity, showLag, showRejects, showTrending } from "./panels.js";
import { search, searchFor, setUpSearch } from "./search.js";
import { load, save, state } from "./state.js";

const POLL_MS = 1000;
const TRENDING_EVERY = 4;
const running = new Set();
let seen = {};
let polls = 0;

function notify(message) {
  byId("notice").hidden = !message;
  if (byId("notice").textContent !== message) byId("notice").textContent = message;
}

/** Start a task unless its last run is unfinished, so that a slow one neither piles up nor holds up the others. */
function launch(name, task) {
  if (running.has(name)) return;
  running.add(name);
  task().catch((error) => notify(error.message)).finally(() => running.delete(name));
}

async function chooseIndex() {
  const listing = await get("");
  const names = listing.indexes.map((each) => each.name);
  fill(byId("index"), names, () => names.map((name) => element("option", { value: name }, name)));
  byId("index").hidden = !names.length;
  if (!names.includes(state.index)) {
    state.index = names.includes(listing.default) ? listing.default : (names[0] ?? state.index);
    reset();
  }
  byId("index").value = state.index;
  if (!names.length) throw new Error("There is no index yet. `indexer ingest`, `indexer consume` or a first POST makes one.");
}

async function poll() {
  await chooseIndex();
  const { index } = state;
  const status = await ask(index, "status");
  if (index !== state.index) return;
  notify("");
  state.settings = status.settings;
  showActivity(status);
  launch("lag", showLag);
  if (polls++ % TRENDING_EVERY === 0) launch("trending", showTrending);
  whenChanged("rejects", status.rejects, () => showRejects(status.rejects).then(() => true));
  // Documents also leave by growing old, which changes nothing in the store until a writer sweeps.
  const contents = [status.documents, status.shards.map((shard) => shard.sequence), status.settings.retain && polls];
  if (!byId("detail").open) whenChanged("hits", JSON.stringify(contents), search);
}

function whenChanged(name, value, refresh) {
  const known = seen;
  if (known[name] !== value) launch(name, async () => (known[name] = (await refresh()) ? value : undefined));
}

function reset() {
  [state.settings, seen, polls] = [null, {}, 0];
  byId("query").value = state.query;
  clearPanels();
  search();
}

function restart() {
  reset();
  launch("poll", poll);
}

byId("index").onchange = () => {
  Object.assign(state, { index: byId("index").value, filters: [], scoring: "" });
  save();
  restart();
};
window.onhashchange = () => {
  load();
  restart();
};
setUpSearch();
setUpDetail(searchFor);
load();
restart();
setInterval(() => (byId("live").checked || !state.settings) && !document.hidden && launch("poll", poll), POLL_MS);
