// Two columns of words, with a line for each head from a query to each key.

import { KINDS } from "./controls.js";
import { arrowKeys, button, card, fixed, html, svg, wordLabel } from "./dom.js";

const FAINTEST_LINE = 0.002;
const FAINTEST_CONTEXT = 0.15; // for the other words' lines, drawn faintly behind

function curve(i, j, attributes) {
  const [from, to] = [i + 0.5, j + 0.5];
  return svg("path", { d: `M0 ${from}C.4 ${from} .6 ${to} 1 ${to}`, ...attributes });
}

/** The strong lines of every query, so that a single head's whole pattern shows. */
function contextLines({ state, attention, mean }) {
  const group = svg("g", { class: "context" });
  if (state.heads.length > 1) return group;
  attention.queries.forEach((_, i) =>
    mean[i].forEach((opacity, j) => {
      if (opacity >= FAINTEST_CONTEXT) group.append(curve(i, j, { opacity }));
    }),
  );
  return group;
}

function queryLines({ data, state, attention }, i) {
  // Each head lands at its own height in a key's row, so that none hides another.
  const offset = (place) => 0.7 * ((place + 0.5) / state.heads.length - 0.5);
  return state.heads.flatMap((head, place) =>
    [...attention.weights(state.layer, head)[i]].flatMap((weight, j) => {
      if (weight < FAINTEST_LINE) return [];
      const named = { "data-head": head + 1, "data-key": j, "data-weight": weight };
      const drawn = { "stroke-width": 1.25 + 2.25 * weight, "stroke-opacity": weight };
      return curve(i, j + offset(place), { stroke: data.colours[head], ...drawn, ...named });
    }),
  );
}

/** A key as the query `i` sees it: a stripe for each head, the word, and the mean weight. */
function keyContent({ data, state, attention, mean }, i, j) {
  const masked = attention.masked && j > i;
  const stripes = state.heads.map((head) => {
    const weight = attention.weights(state.layer, head)[i][j];
    return html("i", { "--head": data.colours[head], "--weight": weight });
  });
  const number = masked ? "masked" : mean[i][j] >= 0.005 && fixed(mean[i][j]);
  return [
    html(masked ? "span.stripes.hatched" : "span.stripes", {}, stripes),
    wordLabel(attention.keys[j]),
    html("span.number", {}, number),
  ];
}

export function linesCard(view) {
  const { attention, change } = view;
  const queries = attention.queries.map((unit, i) => {
    const events = {
      onclick: () => change({ query: unit.lead, key: null }),
      onpointerenter: () => view.preview(i),
      onfocus: () => view.preview(i),
    };
    return button(`query-${i}`, i === view.query, { ...events, title: unit.text }, wordLabel(unit));
  });
  const keys = attention.keys.map((unit, j) => {
    const onclick = () => change({ key: unit.start });
    return button(`key-${j}`, j === view.key, { onclick, title: unit.text });
  });
  const rows = Math.max(queries.length, keys.length);
  const drawing = svg("svg", { viewBox: `0 0 1 ${rows}`, preserveAspectRatio: "none" });
  const lines = svg("g", { class: "chosen" });
  drawing.append(contextLines(view), lines);

  view.onPreview((i) => {
    lines.replaceChildren(...queryLines(view, i));
    queries.forEach((each, row) => each.classList.toggle("lit", row === i));
    keys.forEach((each, j) => {
      each.replaceChildren(...keyContent(view, i, j));
      each.classList.toggle("masked", attention.masked && j > i);
    });
  });
  const leave = () => view.preview(view.query);
  const left = html("div.queries", { onpointerleave: leave, onfocusout: leave }, queries);
  const columns = html(
    "div.columns",
    { "--rows": rows },
    arrowKeys(left, "Words that look"),
    html("div.drawing", { "aria-hidden": true }, drawing),
    arrowKeys(html("div.keys", {}, keys), "Words looked at"),
  );
  const hint = html("p.note", {}, "Click a word on the left, then one on the right for a pair.");
  return card("lines", "Who looks at whom", KINDS[attention.kind].note, columns, hint);
}
