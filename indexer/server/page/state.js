// What is being looked at. It is mirrored in the address's fragment, so a search can be linked to.

export const state = { index: "", query: "", scoring: "", filters: [], settings: null };

export function load() {
  const given = new URLSearchParams(location.hash.slice(1));
  state.index = given.get("index") ?? "";
  state.query = given.get("q") ?? "";
  state.scoring = given.get("scoring") ?? "";
  state.filters = given.getAll("filter");
}

export function save() {
  const pairs = [["index", state.index], ["q", state.query], ["scoring", state.scoring]];
  pairs.push(...state.filters.map((filter) => ["filter", filter]));
  history.replaceState(null, "", `#${new URLSearchParams(pairs.filter(([, value]) => value))}`);
}
