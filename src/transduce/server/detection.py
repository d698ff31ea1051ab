"""Which of the served languages a text is in."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

from transduce.text.languages import language_code

SAMPLE = 2000  # characters: more would not change the answer


class Guess(NamedTuple):
    language: str
    confidence: float  # percent, among the languages served


class Detector:
    def __init__(self, languages: Sequence[str]) -> None:
        self._labels = {language: language_code(language) or language for language in languages}
        self._lock = Lock()
        self._identifier: Any = None

    def rank(self, text: str) -> list[Guess]:
        """Every served language, best first. One that py3langid does not know gets 0."""
        identifier = self._loaded()
        shares = dict(identifier.rank(text[:SAMPLE])) if identifier.nb_classes else {}
        guesses = [
            Guess(language, round(100 * shares.get(label, 0.0), 1))
            for language, label in self._labels.items()
        ]
        return sorted(guesses, key=lambda guess: -guess.confidence)

    @property
    def knows_all(self) -> bool:
        """If not, text in an unknown language is put down to another, and with confidence."""
        return set(self._labels.values()) <= set(self._loaded().nb_classes)

    def _loaded(self) -> Any:
        """On first use, since many servers are never asked."""
        with self._lock:
            if self._identifier is None:
                from py3langid.langid import MODEL_FILE, LanguageIdentifier

                identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
                identifier.set_languages(set(self._labels.values()) & set(identifier.nb_classes))
                self._identifier = identifier
            return self._identifier
