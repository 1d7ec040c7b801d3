// Building the page. Text from documents, ids and queries only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

/** `key` lets `fill` find the button again. */
export function button(key, className, onclick, ...children) {
  const node = element("button", { type: "button", className, onclick }, ...children);
  node.dataset.key = key;
  return node;
}

export const quiet = (text) => element("p", { className: "quiet" }, text);

const shown = new WeakMap();

/** Show `build()` in a container, unless it already shows this data. The keyboard's place is kept. */
export function fill(container, data, build) {
  const signature = JSON.stringify(data);
  if (shown.get(container) === signature) return;
  shown.set(container, signature);
  const focused = container.contains(document.activeElement) ? document.activeElement.dataset.key : undefined;
  container.replaceChildren(...build());
  if (focused === undefined) return;
  const buttons = [...container.querySelectorAll("[data-key]")];
  (buttons.find((each) => each.dataset.key === focused) ?? buttons[0] ?? byId("query")).focus({ preventScroll: true });
}

export function bar(share, colour = 0) {
  const filled = element("i", { className: `colour-${colour % 6}` });
  filled.style.width = `${Math.max(1, Math.min(100, 100 * share || 0))}%`;
  return element("span", { className: "bar" }, filled);
}

export const whole = (number) => Math.round(number).toLocaleString("en");
export const precise = (number) => number.toLocaleString("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function clipped(text, length) {
  return text.length <= length ? text : `${Array.from(text.slice(0, length + 1)).slice(0, -1).join("")}…`;
}
