import json

import pytest
import sacrebleu

from transduce.cli.score import score
from transduce.errors import TransduceError


def test_json_has_sacrebleus_score_with_blank_translations_in_place(tmp_path, capsys):
    hypotheses, references = ["", "the old man reads a book"], ["a dog", "the old man reads it"]
    (tmp_path / "out.txt").write_text("\n".join(hypotheses))
    (tmp_path / "test.en").write_text("\n".join(references), encoding="utf-16")
    score(tmp_path / "out.txt", [tmp_path / "test.en"], as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert result["bleu"] == sacrebleu.corpus_bleu(hypotheses, [references]).score


def test_unequal_files_are_named_with_their_counts(tmp_path):
    (tmp_path / "out.de").write_text("a\nb\nc\n")
    (tmp_path / "test.de").write_text("a\nb\n")
    with pytest.raises(TransduceError, match=r"out\.de has 3 lines but .*test\.de has 2"):
        score(tmp_path / "out.de", [tmp_path / "test.de"])
