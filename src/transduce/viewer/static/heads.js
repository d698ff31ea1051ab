// All the heads at once: a small picture of each, and the ones that stand out.

import { unitAt } from "./attention.js";
import { arrowKeys, button, card, fixed, html, pixels, range, rgb, wordLabel } from "./dom.js";

const MASKED_PIXEL = [[128, 128, 128], 0.16];

const isOpen = ({ state }, layer, head) =>
  layer === state.layer && head === state.head && state.heads.length === 1;

function opener(view, id, { layer, head, ...keeping }, attributes, ...children) {
  const onclick = () => view.change({ layer, head, heads: [head], ...keeping });
  const own = { onclick, "--head": view.data.colours[head], ...attributes };
  return button(id, isOpen(view, layer, head), own, children);
}

function thumbnail({ data, attention }, layer, head) {
  const [rows, m] = [attention.weights(layer, head), attention.keys.length];
  const colour = rgb(data.colours[head]);
  return pixels(m, rows.length, (at) => {
    const [i, j] = [Math.floor(at / m), at % m];
    return attention.masked && j > i ? MASKED_PIXEL : [colour, rows[i][j] ** 0.7];
  });
}

export function overviewCard(view) {
  const { attention, state } = view;
  const rows = attention.layers.map((layer) => [
    html(layer === state.layer ? "b" : "span", {}, layer + 1),
    attention.heads.map((head) => {
      const name = `Layer ${layer + 1}, head ${head + 1}`;
      const [id, named] = [`open-${layer + 1}-${head + 1}`, { title: name, "aria-label": name }];
      return opener(view, id, { layer, head }, named, thumbnail(view, layer, head));
    }),
  ]);
  const numbers = attention.heads.map((head) => html("span", {}, head + 1));
  const grid = html("div.grid", { "--heads": numbers.length }, html("span"), numbers, rows);
  arrowKeys(grid, "All heads", numbers.length);
  const scroll = html("div.scroll", { "data-scroll": "overview" }, grid);
  return card("overview", "Every head", "Layers run down and heads across. Click one.", scroll);
}

/** Things that a head may mostly look at, each as a list of [query, key] pairs. */
function habits({ data, state, attention }) {
  const { kind, queries, keys } = attention;
  const unit = state.subwords ? "subword" : "word";
  const pairs = (keyOf) =>
    range(queries.length)
      .map((i) => [i, keyOf(i)])
      .filter(([, j]) => j >= 0 && j < keys.length);
  const aligned = (i) => (queries[i].framing ? -1 : unitAt(keys, data.aligned[queries[i].start]));
  const previous = [`The previous ${unit}`, pairs((i) => i - 1)];
  const itself = [`The ${unit} itself`, pairs((i) => i)];
  const end = ["The end token", pairs(() => keys.length - 1)];
  return {
    encoder: [previous, [`The next ${unit}`, pairs((i) => i + 1)], itself, end],
    decoder: [previous, itself, ["The start token", pairs((i) => (i ? 0 : -1))]],
    cross: [[`The ${unit} it translates`, pairs(aligned)], end],
  }[kind].filter(([, found]) => found.length);
}

export function finderCard(view) {
  const { attention, query, key } = view;
  const row = (id, name, pairs, keeping) => {
    const best = attention.ranking(pairs).slice(0, 3);
    const buttons = best.map(({ layer, head, weight }, rank) => {
      const title = `Layer ${layer + 1}, head ${head + 1}: ${fixed(weight)}`;
      const shown = [html("span", {}, `L${layer + 1} H${head + 1}`), html("b", {}, fixed(weight))];
      const opens = { layer, head, ...keeping };
      return opener(view, `${id}-${rank}`, opens, { title, "aria-label": title }, shown);
    });
    const label = html("dt", {}, name);
    return [label, html("dd", {}, arrowKeys(html("div", {}, buttons), label.textContent))];
  };
  const pair = [wordLabel(attention.queries[query]), " → ", wordLabel(attention.keys[key])];
  const masked = attention.masked && key > query;
  const rows = [
    !masked && row("pair", html("b", {}, pair), [[query, key]], { key: attention.keys[key].start }),
    habits(view).map(([name, pairs], index) => row(`habit-${index}`, name, pairs)),
  ];
  const note = "The heads that put most weight on…";
  return card("finder", "Find a head", note, html("dl", {}, rows));
}
