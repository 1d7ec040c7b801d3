// Calls to the server. The token travels in a header and lives in this tab only.

import { byId } from "./dom.js";

const TOKEN = "indexer-token";
const PATIENCE_MS = 15000;
let login = null;

function askForToken() {
  login ??= new Promise((resolve) => {
    if (sessionStorage.getItem(TOKEN)) byId("login-hint").textContent = "That token was refused. Try another.";
    byId("login").onclose = () => login && byId("login").showModal();
    byId("login-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, byId("token").value.trim());
      byId("token").value = "";
      login = null;
      byId("login").close();
      resolve();
    };
    byId("login").showModal();
  });
  return login;
}

export async function get(path, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const response = await fetch(`v1/indexes${path}?${new URLSearchParams(pairs)}`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    }).catch(() => {
      throw new Error("The server does not answer.");
    });
    if (response.ok) return response.json();
    if (response.status !== 401) {
      const body = await response.json().catch(() => ({}));
      throw new Error(body.error ?? `The server answered with status ${response.status}.`);
    }
    if (token === sessionStorage.getItem(TOKEN)) await askForToken();
  }
}

export const ask = (index, route, parameters) => get(`/${encodeURIComponent(index)}/${route}`, parameters);

/** A function that tells, for each call, whether a later call has been made since. */
export function turns() {
  let latest = 0;
  return () => {
    const mine = ++latest;
    return () => mine === latest;
  };
}
