// Equation 1 for one query and one head, with the numbers that the model had.

import { arrowKeys, button, card, fixed, html, pixels, range, total, wordLabel } from "./dom.js";

const KEYS_SHOWN = 8;
const [POSITIVE, NEGATIVE] = [
  [61, 126, 219],
  [232, 134, 42],
];

const sub = (name, index) => [html("i", {}, name), html("sub", {}, index)];
const root = () => ["√", sub("d", "k")];
const peakOf = (vector) => Math.max(...vector.map(Math.abs));

function strip(vector, peak) {
  const shade = (at) => [vector[at] < 0 ? NEGATIVE : POSITIVE, Math.abs(vector[at] / peak) ** 0.7];
  return html("span.strip", {}, pixels(vector.length, 1, shade));
}

/** The choice of a head and, in a word of several tokens, of the token. */
function choices({ data, state, attention, query, change }) {
  const { start, stop } = attention.queries[query];
  const tokens = attention.queryTokens.slice(start, stop).map((token) => {
    const onclick = () => change({ query: token.start });
    const pressed = token.start === state.query;
    return button(`token-${token.start}`, pressed, { onclick }, wordLabel(token));
  });
  const heads = state.heads.map((head) => {
    const attributes = { "--head": data.colours[head], "aria-label": `Head ${head + 1}` };
    attributes.onclick = () => change({ head });
    return button(`explain-${head + 1}`, head === state.head, attributes, head + 1);
  });
  const field = (name, group) =>
    html("div.field", {}, html("span", {}, name), arrowKeys(group, name));
  return [
    field("Query", html("div.segments", {}, tokens)),
    field(`Layer ${state.layer + 1}, head`, html("div.swatches", {}, heads)),
  ];
}

/** The table's columns after the key: a heading, a class, and the text for key j. */
function stages({ dots, scaled, bias, scores, highest, powers, sum, weights }, d_k) {
  const score = (j) => (scores[j] === -Infinity ? "−∞" : fixed(scores[j], 3));
  const divisor = Number(Math.sqrt(d_k).toFixed(3));
  const masked = scores.includes(-Infinity);
  const shift = `${highest < 0 ? "+" : "−"} ${fixed(Math.abs(highest), 3)}`;
  return [
    [["Dot product", "q · k"], "dot", (j) => fixed(dots[j])],
    [["Scale", `÷ ${divisor}`], "scaled", (j) => fixed(scaled[j], 3)],
    bias && [["Position", "+ bias"], "bias", (j) => fixed(bias[j], 3)],
    (bias || masked) && [[masked ? "Mask" : "Score", "= s"], "score", score],
    [["Exponential", `exp(s ${shift})`], "power", (j) => fixed(powers[j], 3)],
    [["Weight", `÷ ${fixed(sum, 3)}`], "weight", (j) => fixed(weights[j], 3)],
  ].filter(Boolean);
}

/** The strongest keys, the chosen one and the first masked one, in the sentence's order. */
function keysToShow({ state, attention }, weights, chosen) {
  const all = range(weights.length);
  if (state.allKeys) return all;
  const strongest = [...all].sort((a, b) => weights[b] - weights[a]).slice(0, KEYS_SHOWN);
  const firstMasked = attention.masked ? state.query + 1 : null;
  return all.filter((j) => strongest.includes(j) || j === chosen || j === firstMasked);
}

function table(view, vectors, steps, chosen) {
  const { data, state, attention, change } = view;
  const columns = stages(steps, data.d_k);
  const shown = keysToShow(view, steps.weights, chosen);
  const peak = Math.max(...vectors.keys.map(peakOf));
  const rows = shown.map((j) =>
    html(
      `tr${j === chosen ? ".lit" : ""}${steps.scores[j] === -Infinity ? ".masked" : ""}`,
      { "data-key": j, "--weight": steps.weights[j], onclick: () => change({ key: j }) },
      html("th", { scope: "row" }, wordLabel(attention.keyTokens[j])),
      html("td", {}, strip(vectors.keys[j], peak)),
      columns.map(([, name, text]) => html(`td.${name}`, {}, text(j))),
    ),
  );
  const summary = (name, label, keys) =>
    html(
      `tr.${name}`,
      {},
      html("th", { colspan: columns.length, scope: "row" }, label),
      html("td.power", {}, fixed(total(keys.map((j) => steps.powers[j])), 3)),
      html("td.weight", {}, fixed(total(keys.map((j) => steps.weights[j])), 3)),
    );
  const all = range(steps.weights.length);
  const rest = all.filter((j) => !shown.includes(j));
  const onclick = () => change({ allKeys: !state.allKeys });
  const label = state.allKeys ? "Show fewer" : `Show the other ${rest.length}`;
  const more = button("all-keys", null, { onclick, class: "link" }, label);
  const q = vectors.queries[state.query];
  const headings = [
    html("th", {}, "Query", html("small", {}, "Keys")),
    html("td", {}, strip(q, peakOf(q)), html("small", {}, `${data.d_k} numbers each`)),
    columns.map(([[name, how]]) => html("th", {}, name, html("small", {}, how))),
  ];
  const foldable = rest.length > 0 || state.allKeys;
  return html(
    "table",
    { "--head": data.colours[state.head] },
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, rows, foldable && summary("rest", more, rest)),
    html("tfoot", {}, summary("sum", "Sum", all)),
  );
}

/** One dot product, written out. */
function longhand({ state, attention, change }, vectors, steps, chosen) {
  const [q, k] = [vectors.queries[state.query], vectors.keys[chosen]];
  const factor = (value) => (value < 0 ? `(${fixed(value, 3)})` : fixed(value, 3));
  const terms = range(state.allTerms ? q.length : Math.min(3, q.length)).map((at) => [
    at > 0 && " + ",
    html("span.term", {}, `${factor(q[at])} × ${factor(k[at])}`),
  ]);
  const onclick = () => change({ allTerms: !state.allTerms });
  const label = state.allTerms ? "fewer" : `${q.length - 3} more`;
  const more = button("all-terms", null, { onclick, class: "link" }, label);
  return html(
    "p.longhand",
    {},
    [sub("q", wordLabel(attention.queryTokens[state.query])), " · "],
    [sub("k", wordLabel(attention.keyTokens[chosen])), " = ", terms],
    q.length > 3 && [state.allTerms ? " " : " + ", more],
    [" = ", html("b", {}, fixed(steps.dots[chosen]))],
  );
}

export function equationCard(view) {
  const { state, attention } = view;
  const vectors = attention.vectors(state.layer, state.head);
  const steps = attention.equation(vectors, state.head, state.query);
  const { start, stop } = attention.keys[view.key];
  const own = steps.weights.slice(start, stop);
  const chosen = state.key ?? start + own.indexOf(Math.max(...own));
  const formula = html(
    "p.formula",
    {},
    ["softmax( ", html("i", {}, "q"), " · ", html("i", {}, "k"), " / ", root()],
    [steps.bias && " + bias", attention.masked && " + mask", " )"],
  );
  return card(
    "equation",
    "Step by step",
    "How one head turns a query and the keys into weights. Blue is above zero, orange below.",
    html("div.choices", {}, choices(view), formula),
    html("div.scroll", { "data-scroll": "equation" }, table(view, vectors, steps, chosen)),
    longhand(view, vectors, steps, chosen),
  );
}
