from dataclasses import asdict
from json import dumps

from transduce.cli.options import Json


def info(model: str, /, *, json: Json = False) -> None:
    """Describe a translator or a parser: its languages, shape, vocabulary and origin.

    Parameters
    ----------
    model
        A model folder, or a model hub's name.
    """
    from transduce import folder
    from transduce.interchange.hub import resolve_model
    from transduce.layout import count_parameters

    path = resolve_model(model)
    description = folder.read_any_description(path)
    weights = folder.StoredWeights(path, description.config)
    purpose: dict[str, str | None] = {"task": "parsing"}
    if isinstance(description, folder.Description):
        purpose = {n: getattr(description, n) for n in ("source_language", "target_language")}
    facts = {
        "format_version": folder.read_versioned(path / folder.CONFIG)["format_version"],
        **purpose,
        "parameters": count_parameters(description.config),
        "megabytes": round(weights.path.stat().st_size / 1e6, 1),
        "vocabulary_fingerprint": description.fingerprint,
        "model": asdict(description.config),
        "search": asdict(description.search),
        "origin": description.origin,
    }
    if json:
        print(dumps(facts, ensure_ascii=False))
        return
    for name, value in facts.items():
        if not isinstance(value, dict):
            print(f"{name:<26}{f'{value:,}' if isinstance(value, int) else value or 'unknown'}")
        elif value:
            print(name, *(f"  {key:<24}{item}" for key, item in value.items()), sep="\n")
