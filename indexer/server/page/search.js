// The search box, its filters and suggestions, and the hits.

import { ask, turns } from "./api.js";
import { openDetail } from "./detail.js";
import { bar, button, byId, counted, element, fill, precise, whole } from "./dom.js";
import { save, state } from "./state.js";

const PAGE = 10;
const TYPING_PAUSE_MS = 60;
const TERMS_SHOWN = 8;
const nextTurn = turns();
let wanted = PAGE;
let typing = 0;

export function searchFor(query) {
  byId("query").value = query;
  change({ query });
}

function change(changes) {
  clearTimeout(typing);
  Object.assign(state, changes);
  wanted = PAGE;
  save();
  search({ announce: true });
}

/** Returns whether it worked. */
export async function search({ announce = false } = {}) {
  const isLatest = nextTurn();
  if (!state.settings) {
    show({ hits: [] }, [], "");
    return false;
  }
  const scoring = state.scoring || state.settings.scoring;
  for (const radio of byId("scoring").elements) radio.checked = radio.value === scoring;
  const outcome = await find(state.query.trim(), scoring).catch((error) => [{ hits: [], error }, [], error.message]);
  if (isLatest()) {
    show(...outcome);
    if (announce) byId("announcement").textContent = outcome[2];
  }
  return !outcome[0].error;
}

async function find(query, scoring) {
  const { index, filters, settings } = state;
  const options = { k: wanted, scoring, filter: filters, highlight: true, explain: true, count: true };
  Object.assign(options, { facet: settings.tag_fields.slice(0, 4), facet_limit: 5, sort: query ? "score" : "newest" });
  let [result, { suggestions }, asTyped] = await Promise.all([
    ask(index, "search", { q: query, ...options }),
    query ? ask(index, "suggest", { q: query, k: 6 }).catch(() => ({ suggestions: [] })) : { suggestions: [] },
    typedCharacters(index, query),
  ]);
  let lead = "";
  // Half a word matches nothing, so show what its likeliest ending finds. A whole word that a filter hides stays.
  if (!result.total && suggestions.length && suggestions.every(({ text }) => text.toLowerCase() !== query.toLowerCase())) {
    lead = `Nothing matches “${query}”. Showing “${suggestions[0].text}”: `;
    result = await ask(index, "search", { q: suggestions[0].text, ...options });
  }
  for (const hit of result.hits) {
    const respelt = (term) => Array.from(term, (character) => asTyped.get(character) ?? character).join("");
    hit.explain = hit.explain.filter((part) => part.n).map((part) => ({ ...part, term: respelt(part.term) }));
  }
  const found = `${lead}${whole(result.total)} of ${counted(result.documents, "document")}`;
  const summary = [query ? `${found}.` : `${found}, newest first.`, ...(result.notes ?? [])].join(" ");
  return [result, suggestions.filter(({ text }) => text !== query), summary];
}

/** Terms are indexed in a folded form, 台风 for 颱風. This leads from each folded character back to the typed one. */
async function typedCharacters(index, query) {
  const typed = [...new Set(query.match(/\p{Script=Han}/gu))];
  const { terms } = typed.length ? await ask(index, "analyze", { text: typed.join(" ") }) : { terms: [] };
  return new Map(terms.length === typed.length ? terms.map((term, i) => [term, typed[i]]) : []);
}

function show(result, suggestions, summary) {
  byId("summary").textContent = summary;
  byId("summary").className = result.error ? "failure" : "quiet";
  byId("more").hidden = !(result.total > result.hits.length);
  fill(byId("suggestions"), suggestions, () => suggestions.map(suggestionChip));
  fill(byId("filters"), [state.filters, result.facets], () => filterChips(result.facets ?? {}));
  const parts = result.hits.flatMap((hit) => hit.explain);
  const scale = { top: Math.max(...parts.map((part) => part.score)), terms: [...new Set(parts.map((part) => part.term))] };
  fill(byId("hits"), result.hits, () => result.hits.map((hit) => hitItem(hit, scale)));
}

function suggestionChip({ term, text, df }) {
  return button(text, "chip", () => searchFor(text), term, element("small", {}, whole(df)));
}

function filterChips(facets) {
  const chips = state.filters.map((filter) => {
    const remove = () => change({ filters: state.filters.filter((other) => other !== filter) });
    const chip = button(filter, "chip on", remove, filter, element("small", {}, "✕"));
    return Object.assign(chip, { ariaLabel: `Remove the filter ${filter}` });
  });
  for (const [field, counts] of Object.entries(facets)) {
    for (const [value, count] of Object.entries(counts)) {
      const filter = /^[\s"=]|\s$/.test(value) ? `${field}="${value}"` : `${field}=${value}`;
      if (state.filters.includes(filter)) continue;
      const add = () => change({ filters: [...state.filters, filter] });
      chips.push(button(filter, "chip", add, filter, element("small", {}, whole(count))));
    }
  }
  return chips;
}

function hitItem(hit, scale) {
  const measure = hit.time ? new Date(hit.time).toLocaleString() : precise(hit.score);
  const heading = element(
    "div",
    { className: "heading" },
    button(hit.id, "link", () => openDetail(hit.id), hit.id),
    hit.whole_run ? element("span", { className: "badge" }, "whole phrase") : null,
    element("span", { className: hit.time ? "quiet" : "score" }, measure),
  );
  const parts = hit.explain.toSorted((a, b) => b.score - a.score).slice(0, TERMS_SHOWN);
  const bars = element("div", { className: "bars" }, ...parts.flatMap((part) => termRow(part, scale)));
  return element("li", { className: "card" }, heading, snippet(hit.snippet), parts.length ? bars : null);
}

function termRow({ term, tf, idf, score, n, len, df, documents }, scale) {
  const title = `${n} of the document's ${len} terms; in ${whole(df)} of ${whole(documents)} documents`;
  const product = `TF ${precise(tf)} × IDF ${precise(idf)}`;
  return [
    element("span", { className: "term" }, term),
    bar(score / scale.top, scale.terms.indexOf(term)),
    element("span", { className: "figure", title }, product),
  ];
}

function snippet({ text = "", highlights = [] } = {}) {
  // The server counts code points, and JavaScript's strings count UTF-16 units.
  const points = Array.from(text);
  const cuts = [0, ...highlights.flat(), points.length];
  const pieces = cuts.slice(1).map((end, i) => points.slice(cuts[i], end).join(""));
  const nodes = pieces.map((piece, i) => (i % 2 ? element("mark", {}, piece) : piece));
  return element("p", { className: "snippet", dir: "auto" }, ...nodes);
}

function onTyped(event) {
  clearTimeout(typing);
  // While an input method composes, the box holds spelling marks that are no part of the query.
  if (event.isComposing) return;
  const query = byId("query").value;
  typing = setTimeout(() => change({ query }), TYPING_PAUSE_MS);
}

function onKey(event) {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const stops = [byId("query"), ...byId("hits").querySelectorAll(".link")];
  const [place, step] = [stops.indexOf(event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  const isShortcut = event.key === "/" && !event.target.matches("#query, #filter");
  const target = isShortcut ? stops[0] : place >= 0 && stops[place + step];
  if (target) {
    event.preventDefault();
    target.focus();
  }
}

export function setUpSearch() {
  byId("query").addEventListener("input", onTyped);
  byId("query").addEventListener("compositionend", onTyped);
  document.addEventListener("keydown", onKey);
  byId("scoring").onchange = (event) => change({ scoring: event.target.value });
  byId("search").onsubmit = (event) => {
    event.preventDefault();
    change({ query: byId("query").value });
  };
  byId("filter-form").onsubmit = (event) => {
    event.preventDefault();
    const filter = byId("filter").value.trim();
    byId("filter").value = "";
    if (filter) change({ filters: [...new Set([...state.filters, filter])] });
  };
  byId("more").onclick = () => {
    wanted += PAGE;
    search();
  };
}
