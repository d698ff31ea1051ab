"""t5-small, against transformers and against a known answer."""

import numpy as np
import pytest
import torch

from transduce import TransduceError, Translator
from transduce.interchange.importing import import_from_hub

transformers = pytest.importorskip("transformers")

NAME = "google-t5/t5-small"
SOURCE = "The animal didn't cross the street because it was too tired."
TARGET = "Das Tier überquerte die Straße nicht, weil es zu müde war."


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    model = tmp_path_factory.mktemp("t5") / "model"
    try:
        import_from_hub(NAME, model, ("en", "de"))
    except TransduceError as error:
        if "the hub" not in str(error) and "download" not in str(error):
            raise
        pytest.skip(f"{NAME} cannot be downloaded: {error}")
    return [
        Translator(model, engine=engine, threads=1).attention(SOURCE, TARGET)
        for engine in ("native", "torch")
    ]


def test_both_engines_record_the_weights_that_transformers_does(views):
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.T5ForConditionalGeneration.from_pretrained(
        NAME, attn_implementation="eager"
    )
    prompt = f"translate English to German: {SOURCE}"
    inputs = tokenizer(prompt, text_target=TARGET, return_tensors="pt")
    with torch.no_grad():
        theirs = model(**inputs, output_attentions=True)
    probabilities = theirs.logits[0].softmax(-1).gather(1, inputs["labels"].T)[:, 0].numpy()
    for view in views:
        assert view.source_tokens == tokenizer.convert_ids_to_tokens(inputs["input_ids"][0])
        assert view.target_tokens == tokenizer.convert_ids_to_tokens(inputs["labels"][0])
        assert np.abs(view.probabilities - probabilities).max() < 1e-3
        for kind in ("encoder", "decoder", "cross"):
            expected = torch.cat(theirs[f"{kind}_attentions"]).numpy()
            assert np.abs(getattr(view, kind) - expected).max() < 1e-3


def test_the_page_finds_the_head_that_links_it_to_animal(views, visit, tmp_path):
    views[0].save(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.locator(".queries").get_by_role("button", name="it", exact=True).click()
    animal = page.locator(".keys").get_by_role("button", name="animal")
    animal.click()
    page.get_by_role("button", name="Layer 5, head 2: 0.96").click()
    assert animal.locator(".number").text_content() == "0.96"
    assert float(page.text_content(".equation tr.lit .weight")) == pytest.approx(0.96, abs=0.005)
