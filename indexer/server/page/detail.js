// One document, with its keywords and the documents most like it.

import { ask, turns } from "./api.js";
import { bar, button, byId, clipped, element, precise, quiet } from "./dom.js";
import { state } from "./state.js";

const FIELD_CHARACTERS = 4000;
const PREVIEW_CHARACTERS = 140;
const nextTurn = turns();
let searchFor = null;

export async function openDetail(id) {
  const isLatest = nextTurn();
  byId("detail-title").textContent = id;
  byId("detail-body").replaceChildren(quiet("Loading…"));
  if (!byId("detail").open) byId("detail").showModal();
  byId("close").focus();
  const part = (route, parameters, build) =>
    ask(state.index, route, { id, ...parameters }).then(build, (error) => quiet(error.message));
  const [fields, keywords, similar] = await Promise.all([
    part("documents", {}, ({ documents: [found] }) => (found ? fieldList(found) : quiet("It has been deleted."))),
    part("keywords", { k: 8, scoring: state.scoring }, keywordBars),
    part("similar", { k: 5, documents: true }, similarList),
  ]);
  if (!isLatest()) return;
  const titled = (title, content) => element("section", {}, element("h3", {}, title), content);
  byId("detail-body").replaceChildren(fields, titled("Keywords", keywords), titled("Similar documents", similar));
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function fieldList(fields) {
  const rows = Object.entries(fields).slice(0, 100).flatMap(([name, value]) => [
    element("dt", {}, clipped(name, 60)),
    element("dd", { dir: "auto" }, clipped(asText(value), FIELD_CHARACTERS)),
  ]);
  return element("dl", {}, ...rows);
}

function keywordBars({ keywords }) {
  const choose = (term) => {
    byId("detail").close();
    searchFor(term);
  };
  const rows = keywords.flatMap(({ term, score, tf, idf }) => [
    button(term, "link term", () => choose(term), term),
    bar(score / keywords[0].score),
    element("span", { className: "figure" }, `TF ${precise(tf)} × IDF ${precise(idf)}`),
  ]);
  return rows.length ? element("div", { className: "bars" }, ...rows) : quiet("It has no words.");
}

function preview(fields) {
  const at = (path) => fields[path] ?? path.split(".").reduce((value, name) => value?.[name], fields);
  return clipped(state.settings.text_fields.flatMap((path) => at(path) ?? []).map(asText).join(" "), PREVIEW_CHARACTERS);
}

function similarList({ hits }) {
  const items = hits.map(({ id, score, document: fields }) => {
    const cosine = element("span", { className: "figure" }, `cosine ${score.toFixed(2)}`);
    const heading = element("div", { className: "heading" }, button(id, "link", () => openDetail(id), id), cosine);
    return element("li", {}, heading, quiet(preview(fields)));
  });
  return items.length ? element("ul", { className: "rows" }, ...items) : quiet("No other document shares a word with it.");
}

export function setUpDetail(onKeyword) {
  searchFor = onKeyword;
  byId("close").onclick = () => byId("detail").close();
}
