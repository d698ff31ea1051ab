import logging
from pathlib import Path
from typing import Literal


def export(model: str, /, *, format: Literal["ctranslate2", "transformers"], out: Path) -> None:
    """Write a model in another library's format, with its tokenizer and an example of its use.

    Parameters
    ----------
    model
        A model folder, or a model hub's name.
    format
        transformers takes the paper's architecture (as Marian) and T5; ctranslate2, nearly any.
    out
        The folder to write.
    """
    from transduce import storage
    from transduce.interchange.exporting import export_ctranslate2, export_transformers
    from transduce.interchange.hub import resolve_model

    storage.require_unused(out)
    write = export_ctranslate2 if format == "ctranslate2" else export_transformers
    write(resolve_model(model), out)
    logging.getLogger("transduce").info(f"Wrote {out}. Its README.md shows how to call it.")
