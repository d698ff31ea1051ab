// The same weights as a matrix: a row for each query, and a column for each key.

import { headsName } from "./controls.js";
import { card, fixed, html, pixels, range, rgb, wordLabel } from "./dom.js";

const SEVERAL_HEADS = "#6674c8";

/** The steps above the diagonal, as a CSS shape. */
function staircase(n) {
  const point = (x, y) => `${(100 * x) / n}% ${(100 * y) / n}%`;
  const steps = range(n).flatMap((i) => [point(i + 1, i), point(i + 1, i + 1)]);
  return `polygon(${steps.join()}, 100% 0)`;
}

export function heatmapCard(view) {
  const { data, state, attention, mean, change } = view;
  const { queries, keys } = attention;
  const [n, m] = [queries.length, keys.length];
  const colour = rgb(state.heads.length === 1 ? data.colours[state.heads[0]] : SEVERAL_HEADS);
  // A mean of heads is flat, so the strongest cell is drawn at full strength.
  const peak = Math.max(...mean.map((row) => Math.max(...row)));
  const canvas = pixels(m, n, (at) => [colour, mean[Math.floor(at / m)][at % m] / peak]);

  const readout = html("p.readout");
  const read = (i, j) => {
    const value = attention.masked && j > i ? "masked" : fixed(mean[i][j], 3);
    const pair = [wordLabel(queries[i]), " → ", wordLabel(keys[j])];
    readout.replaceChildren(...pair, html("b", {}, value));
  };
  const cellOf = (event) => {
    const box = canvas.getBoundingClientRect();
    const index = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    const [down, across] = [event.clientY - box.top, event.clientX - box.left];
    return [index(down / box.height, n), index(across / box.width, m)];
  };
  const events = {
    onpointermove: (event) => {
      const [i, j] = cellOf(event);
      view.preview(i);
      read(i, j);
    },
    onpointerleave: () => {
      view.preview(view.query);
      read(view.query, view.key);
    },
    onclick: (event) => {
      const [i, j] = cellOf(event);
      change({ query: queries[i].lead, key: keys[j].start });
    },
  };
  const mask = attention.masked && html("div.mask.hatched", { "--shape": staircase(n) });
  const cursor = html("div.cursor");
  view.onPreview((i) => cursor.style.setProperty("--row", i));
  read(view.query, view.key);

  const labels = (units) => units.map((unit) => html("span", {}, wordLabel(unit)));
  const matrix = html(
    "div.matrix",
    { "--n": n, "--m": m, role: "img", "aria-label": "The weights, as a matrix" },
    html("div.across", {}, labels(keys)),
    html("div.down", {}, labels(queries)),
    html("div.cells", events, canvas, mask, cursor),
  );
  const note = `${headsName(view)}. Full colour is ${fixed(peak)}.`;
  const scroll = html("div.scroll", { "data-scroll": "heatmap" }, matrix);
  return card("heatmap", "Heat map", note, scroll, readout);
}
