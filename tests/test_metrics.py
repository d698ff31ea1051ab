import pytest
import sacrebleu

from transduce.errors import TransduceError
from transduce.metrics import bleu, score

HYPOTHESES = ["Ein Hund läuft am Strand entlang.", "Der alte Mann liest eine Zeitung."]
REFERENCES = ["Ein Hund rennt am Strand entlang.", "Der alte Mann liest ein Buch."]


def test_scores_are_sacrebleus():
    references = [REFERENCES, ["Ein Hund läuft am Meer.", "Ein Greis liest."]]
    scores = score(HYPOTHESES, references, language="de")
    assert scores.bleu == sacrebleu.corpus_bleu(HYPOTHESES, references).score
    assert scores.chrf == sacrebleu.corpus_chrf(HYPOTHESES, references).score
    assert scores.signature.startswith("nrefs:2|case:mixed|eff:no|tok:13a")
    assert set(scores.as_json()) == {"bleu", "chrf", "signature", "chrf_signature"}


def test_validation_bleu_is_quiet_on_tokenised_text(caplog):
    assert bleu(["a b c d ."] * 200, ["a b c d ."] * 200) == pytest.approx(100)
    assert not caplog.records


def test_the_papers_bleu_counts_the_parts_of_a_compound():
    scores = score(["„a b-c d e"], [["„a b-c d f"]], paper=True)
    # Seven tokens, „ a b - c d e, of which the last is wrong.
    assert scores.paper_bleu == pytest.approx(100 * (6 / 7 * 5 / 6 * 4 / 5 * 3 / 4) ** 0.25)
    assert "not comparable" in scores.describe()


def test_the_papers_bleu_splits_french_elisions():
    scores = score(
        ["l'homme lit un livre"], [["l'homme lit un journal"]], language="fr", paper=True
    )
    assert scores.paper_bleu == pytest.approx(100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("language", "text", "tokeniser"),
    [
        ("zh-CN", "一只狗在海滩上奔跑", "zh"),
        ("ja", "犬が浜辺を走っている", "char"),
        ("ko", "개가 해변을 달린다", "char"),
        ("th", "สุนัขวิ่งบนชายหาด", "char"),
    ],
)
def test_languages_without_spaces_get_credit_for_a_near_miss(language, text, tokeniser, named):
    scores = score([text[:-1]], [[text]], language=language if named else None)
    assert f"tok:{tokeniser}|" in scores.signature
    assert scores.bleu > 80


@pytest.mark.parametrize(
    ("hypotheses", "references", "cause"),
    [
        (["a", "b", "c"], [["a", "b"]], "3 translations but 2 references"),
        ([], [[]], "nothing to score"),
        (["a"], [], "lists of sentences"),
        (["a"], ["a"], "lists of sentences"),
    ],
)
def test_input_that_does_not_line_up_is_refused(hypotheses, references, cause):
    with pytest.raises(TransduceError, match=cause):
        score(hypotheses, references)
