"""The page, in Chromium."""

import json
from dataclasses import replace

import numpy as np
import pytest
from toys import SMALL, VARIANTS, random_folder

from transduce import Translator
from transduce.viewer.page import STATIC
from transduce.viewer.view import component_data
from transduce.vocabulary import learn_vocabulary

KINDS = ["encoder", "decoder", "cross"]
FAINTEST_LINE = 0.002


@pytest.fixture
def show(visit, tmp_path):
    def shown(view, width=1300, scheme="light", **selection):
        view.save(tmp_path / "page.html", **selection)
        return visit(tmp_path / "page.html", width, scheme)

    return shown


def press(page, *names):
    for name in names:
        page.click(f"[data-id='{name}']")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def numbers(page, selector):
    spelled = (text.replace("−", "-").replace("∞", "inf") for text in texts(page, selector))
    return np.array([float(text) for text in spelled])


def drawn(page, heads):
    """[head, key]: the opacity of each line, as the browser paints it."""
    weights = np.zeros((heads, page.locator(".keys button").count()))
    read = """all => all.map(
        p => [p.dataset.head - 1, +p.dataset.key, +getComputedStyle(p).strokeOpacity])"""
    for head, key, opacity in page.eval_on_selector_all(".chosen path", read):
        weights[head, key] = opacity
    return weights


def assert_draws(page, expected):
    weights = drawn(page, len(expected))
    assert np.abs(weights - expected)[weights > 0].max() < 1e-3
    assert (expected[weights == 0] < FAINTEST_LINE + 1e-3).all()


@pytest.mark.parametrize("kind", KINDS)
def test_clicking_a_token_draws_the_weights_that_the_model_computed(show, view, kind):
    page = show(view)
    press(page, f"kind-{kind}", "subwords")
    for layer, query in [(0, 2), (1, 5)]:
        press(page, f"layer-{layer + 1}", f"query-{query}")
        page.mouse.move(0, 0)
        assert_draws(page, getattr(view, kind)[layer, :, query])


def test_hovering_shows_another_word_until_the_pointer_leaves(show, view):
    page = show(view, layer=1, subwords=True)
    press(page, "query-0")
    page.hover("[data-id='query-3']")
    assert_draws(page, view.encoder[0, :, 3])
    page.hover("h1")
    assert_draws(page, view.encoder[0, :, 0])


def test_a_word_receives_the_sum_of_its_tokens_and_gives_their_mean(show, view):
    page = show(view, layer=2, word="dogs")
    assert texts(page, ".queries bdi") == [
        "red",
        "dogs",
        "runs",
        ",",
        "blue",
        "cat",
        "sings",
        "⟨end⟩",
    ]
    tokens = view.source_tokens
    starts = [i for i, token in enumerate(tokens) if token[0] == "▁" or token in ("<0x2C>", "</s>")]
    assert starts[2] - starts[1] > 1
    given = view.encoder[1, :, starts[1] : starts[2]].mean(axis=1)
    assert_draws(page, np.stack([part.sum(1) for part in np.split(given, starts[1:], axis=1)], 1))


def test_the_mask_shows_in_the_lines_the_heat_map_and_the_equation(show, view):
    page = show(view, kind="decoder", subwords=True)
    press(page, "query-2")
    masked = [text == "masked" for text in texts(page, ".keys .number")]
    assert masked == [key > 2 for key in range(len(view.target_tokens))]
    assert page.is_visible(".heatmap .mask")
    assert texts(page, ".equation tr[data-key='3'] .score") == ["−∞"]


def test_the_overview_opens_a_head_whose_heat_map_has_its_weights(show, view):
    page = show(view, kind="cross", subwords=True)
    press(page, "open-2-1")
    read = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    opacity = np.array(page.eval_on_selector(".heatmap canvas", read))[3::4] / 255
    expected = view.cross[1, 0]
    assert opacity == pytest.approx((expected / expected.max()).ravel(), abs=0.01)

    box, (n, m) = page.locator(".cells").bounding_box(), expected.shape
    page.click(".cells", position={"x": box["width"] * 4.5 / m, "y": box["height"] * 1.5 / n})
    assert numbers(page, ".readout b") == pytest.approx([expected[1, 4]], abs=1e-3)
    assert_draws(page, view.cross[1, :, 1] * [[1], [0]])


@pytest.mark.parametrize("kind", KINDS)
def test_each_step_of_the_equation_follows_from_the_last(show, view, kind):
    page = show(view, kind=kind, layer=2, heads=[2], subwords=True)
    last = getattr(view, kind).shape[2] - 1
    press(page, f"query-{last}", "key-1", "all-terms")
    page.evaluate("document.querySelector('[data-id=all-keys]')?.click()")

    def column(name):
        return numbers(page, f".equation tr[data-key] .{name}")

    terms = [text.replace("−", "-").split(" × ") for text in texts(page, ".longhand .term")]
    assert len(terms) == SMALL.d_k
    dot = sum(float(q.strip("()")) * float(k.strip("()")) for q, k in terms)
    assert dot == pytest.approx(column("dot")[1], abs=0.02)
    scores = column("scaled")
    assert scores == pytest.approx(column("dot") / SMALL.d_k**0.5, abs=3e-3)
    if kind != "cross":
        assert np.abs(column("bias")).max() > 0.05
        assert column("score") == pytest.approx(scores + column("bias"), abs=2e-3)
        scores = column("score")
    assert column("power") == pytest.approx(np.exp(scores - scores.max()), abs=2e-3)
    assert column("weight") == pytest.approx(column("power") / column("power").sum(), abs=2e-3)
    assert column("weight") == pytest.approx(getattr(view, kind)[1, 1, last], abs=1e-3)


def test_heads_are_ranked_for_a_pair_and_by_habit(show, view):
    page = show(view, subwords=True)
    press(page, "query-4", "key-1")
    weights = view.encoder
    merits = {
        "pair": weights[:, :, 4, 1],
        "habit-0": np.diagonal(weights, -1, 2, 3).mean(-1),
        "habit-1": np.diagonal(weights, 1, 2, 3).mean(-1),
        "habit-3": weights[..., -1].mean(-1),
    }
    for name, merit in merits.items():
        layer, head = np.unravel_index(merit.argmax(), merit.shape)
        assert texts(page, f"[data-id='{name}-0'] span") == [f"L{layer + 1} H{head + 1}"]
        assert numbers(page, f"[data-id='{name}-0'] b") == pytest.approx([merit.max()], abs=6e-3)
    press(page, "pair-0")
    assert numbers(page, ".readout b") == pytest.approx([merits["pair"].max()], abs=1e-3)


def test_output_tokens_show_their_probability_and_alternatives(show, toy_model):
    view = Translator(toy_model).attention("red dog runs", "rot Katze rennt")
    page = show(view)
    shown = [float(text.strip("<%")) for text in texts(page, ".tokens small")]
    assert shown == pytest.approx(100 * view.probabilities, abs=0.51)
    press(page, "output-1")
    assert texts(page, ".output li bdi")[0] == "Hund"
    assert texts(page, ".output li.lit bdi") == ["Katze"]


def test_the_keyboard_alone_chooses_a_layer_and_a_word(show, view):
    page = show(view, layer=1, word="red", subwords=True)
    for key in ["Tab", "Tab", "ArrowRight", "Enter", "Tab", "Tab", "Tab", "ArrowDown", "Space"]:
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.dataset.id") == "query-1"
    page.keyboard.press("Tab")
    assert_draws(page, view.encoder[1, :, 1])


def test_a_narrow_dark_screen_gets_a_dark_page_that_fits(show, view):
    page = show(view, width=340, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(json.loads(f"[{colour[4:-1]}]")) < 50


def test_devanagari_words_stay_whole_and_arabic_runs_from_the_right(show, translator):
    page = show(translator.attention("कुत्ता दौड़ता है।", "Tom يركض في الشارع"), kind="cross")
    assert texts(page, ".keys bdi") == ["कुत्ता", "दौड़ता", "है", "।", "⟨end⟩"]
    assert texts(page, ".queries bdi") == ["Tom", "يركض", "في", "الشارع", "⟨end⟩"]
    directions = "all => all.map(each => getComputedStyle(each).direction)"
    assert page.eval_on_selector_all(".sentences dd", directions) == ["ltr", "rtl"]
    first, second = (page.locator(f"[data-id=output-{i}]").bounding_box()["x"] for i in (0, 1))
    assert first > second


def test_markup_among_150_tokens_is_shown_as_text(show, tmp_path):
    markup = ["</script>", "<!--<script>", "</title><img/src=x>", "&amp;\"'"]
    vocabulary = learn_vocabulary(["a b ab ba"] * 9, 282)
    # No vocabulary of ours learns such a piece, but an imported one may have it.
    pieces = ["</script>" if piece == "▁b" else piece for piece in vocabulary.source.pieces]
    model = random_folder(tmp_path / "model", vocabulary=vocabulary)
    text = " ".join([*markup, *["b"] * 110])
    view = Translator(model).attention(text, text)
    assert len(view.source_tokens) >= 150
    axis = view._recording.source
    axis.pieces[:] = [pieces[vocabulary.source.ids[piece]] for piece in axis.pieces]

    page = show(view, subwords=True)
    assert texts(page, ".sentences dd") == [text, text]
    assert page.title() == f"Attention: {text}"
    assert texts(page, ".queries bdi").count("</script>") == 110
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_a_notebook_gets_the_page_in_a_frame_of_its_own(visit, translator, tmp_path):
    view = translator.attention('"><b>red</b> &lt; dog', "rot")
    (tmp_path / "notebook.html").write_text(view._repr_html_() * 2, encoding="utf-8-sig")
    page = visit(tmp_path / "notebook.html")
    assert page.locator("body > *").count() == 2
    frame = page.frame_locator("iframe >> nth=1")
    assert frame.locator(".sentences dd").first.text_content() == view.source


def test_another_page_can_mount_the_modules_as_they_are(browser, translator, view):
    def serve(route):
        name = route.request.url.rpartition("/")[2]
        body = (STATIC / name).read_text("utf-8") if name else "<div id=here></div>"
        route.fulfill(body=body, content_type="text/javascript" if name else "text/html")

    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.route("**/*", serve)
        page.goto("https://viewer.invalid/")
        for each in (view, translator.attention("green tree", "grün Baum")):
            data = json.loads(json.dumps(component_data(each), allow_nan=False))
            page.evaluate("async data => (await import('./viewer.js')).mount(here, data)", data)
            assert texts(page, "#here .sentences dd") == [each.source, each.target]


def test_very_sharp_heads_get_the_bits_that_they_need(show, tmp_path):
    def sharpen(weights):
        weights["encoder.layers.0.self_attention.w_k.bias"] += 300

    model = random_folder(tmp_path / "model", edit=sharpen)
    view = Translator(model).attention("red dog runs blue cat", "rot")
    assert component_data(view)["attention"]["encoder"][0][0]["bits"] > 16
    page = show(view, layer=1, word="dog", subwords=True)
    assert_draws(page, view.encoder[0, :, 1])


def test_60_tokens_on_a_model_with_the_base_heads_fit_in_3_mb(tmp_path):
    config = replace(VARIANTS["t5"], encoder_layers=6, decoder_layers=6, heads=8, d_k=64)
    view = Translator(random_folder(tmp_path / "model", config)).attention("dog " * 60, "rot " * 60)
    view.save(tmp_path / "page.html")
    assert view.cross.shape == (6, 8, 61, 61)
    assert (tmp_path / "page.html").stat().st_size < 3e6
