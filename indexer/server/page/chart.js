// A number with its last minute drawn beside it.

import { byId, whole } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const SAMPLES = 60;
const HEIGHT = 30;

export class Chart {
  /** A level, such as the number of documents, is drawn between its own extremes. Anything else starts at zero. */
  constructor(id, { level = false } = {}) {
    Object.assign(this, { figure: byId(id), level, values: [] });
    const drawing = document.createElementNS(SVG, "svg");
    drawing.setAttribute("viewBox", `0 0 100 ${HEIGHT}`);
    drawing.setAttribute("preserveAspectRatio", "none");
    drawing.setAttribute("aria-hidden", "true");
    [this.area, this.line] = ["polygon", "polyline"].map((tag) => drawing.appendChild(document.createElementNS(SVG, tag)));
    this.figure.append(drawing);
  }

  add(value, note) {
    this.values = [...this.values, value].slice(-SAMPLES);
    const values = this.values.length > 1 ? this.values : [value, value];
    const low = this.level ? Math.min(...values) : 0;
    const range = Math.max(...values) - low || 1;
    const points = values.map((each, i) => `${(100 * i) / (values.length - 1)},${HEIGHT - 3 - ((HEIGHT - 6) * (each - low)) / range}`);
    this.#show(whole(value), note, points.join(" "));
  }

  clear(note = "") {
    this.values = [];
    this.#show("–", note, "");
  }

  #show(number, note, points) {
    this.figure.querySelector("b").textContent = number;
    this.figure.querySelector("small").textContent = note;
    this.line.setAttribute("points", points);
    this.area.setAttribute("points", points && `0,${HEIGHT} ${points} 100,${HEIGHT}`);
  }
}
