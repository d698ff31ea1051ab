// The attention viewer. Every choice changes one `state`, and the cards are drawn again from it.

import { Attention, unitAt } from "./attention.js";
import { controls, sentences } from "./controls.js";
import { html, range } from "./dom.js";
import { equationCard } from "./equation.js";
import { finderCard, overviewCard } from "./heads.js";
import { heatmapCard } from "./heatmap.js";
import { linesCard } from "./lines.js";
import { outputCard } from "./output.js";

const CAVEAT =
  "Attention shows where a head reads from. It does not show why the model wrote what it did.";

/** Show `data` (from data.py) in `element`, in place of what was there. */
export function mount(element, data) {
  const root = html("div.attention-viewer");
  const attentions = {};
  const attentionOf = (kind, subwords) =>
    (attentions[`${kind} ${subwords}`] ??= new Attention(data, kind, subwords));

  const { kind = "encoder", subwords = false, ...wanted } = data.selection ?? {};
  // `query` and `key` are tokens, so they outlast a change between words and subwords.
  // `heads` are drawn, and `head` is explained. A `key` of null follows that head's strongest.
  const state = {
    ...opening(attentionOf(kind, subwords), wanted),
    subwords,
    position: data.probabilities.indexOf(Math.min(...data.probabilities)),
    allKeys: false,
    allTerms: false,
  };
  const change = (changes) => {
    Object.assign(state, changes);
    const attention = attentionOf(state.kind, state.subwords);
    keepingPlace(root, () => draw(root, { data, state, attention, change, show }));
  };
  const show = (next) => {
    if (next !== state.kind) change(opening(attentionOf(next, state.subwords), {}));
  };
  element.replaceChildren(root);
  change({});
}

/** Where to start in one kind of attention: as asked, and for the rest, at a striking link. */
function opening(attention, { layer = null, heads = attention.heads, word = null }) {
  const layers = layer === null ? attention.layers : [layer];
  const rows = word ? [unitAt(attention.queries, word.start)] : range(attention.queries.length);
  const { merit, ...link } = attention.strikingLink(layers, heads, rows);
  return { ...link, kind: attention.kind, heads, key: null };
}

function draw(root, given) {
  const { state, attention } = given;
  const query = unitAt(attention.queries, state.query);
  const row = attention.weights(state.layer, state.head)[query];
  const strongest = row.indexOf(Math.max(...row));
  const key = state.key === null ? strongest : unitAt(attention.keys, state.key);

  // Pointing at a word only repaints the cards that ask for it.
  const painters = [];
  let previewed = null;
  const preview = (i) => {
    if (i !== previewed) painters.forEach((paint) => paint(i));
    previewed = i;
  };
  const onPreview = (paint) => painters.push(paint);
  const mean = attention.meanWeights(state.layer, state.heads);
  const view = { ...given, query, key, mean, preview, onPreview };

  const heads = html("div.stack", {}, overviewCard(view), finderCard(view));
  root.classList.toggle("long", attention.keys.length > 30);
  root.replaceChildren(
    sentences(view),
    controls(view),
    html("div.cards", {}, linesCard(view), heatmapCard(view), heads, equationCard(view)),
    outputCard(view),
    html("footer.note", {}, CAVEAT),
  );
  preview(query);
}

/** Redraw, leaving the keyboard's focus and the scroll bars where they were. */
function keepingPlace(root, redraw) {
  const focused = root.contains(document.activeElement) && document.activeElement.dataset.id;
  const scrollers = () => [...root.querySelectorAll("[data-scroll]")];
  const places = scrollers().map((each) => [each.scrollLeft, each.scrollTop]);
  redraw();
  places.forEach((place, index) => scrollers()[index].scrollTo(...place));
  if (focused) root.querySelector(`[data-id="${focused}"]`)?.focus({ preventScroll: true });
}
