"""Languages, from the ways that people label them."""

import re
import unicodedata
from functools import cache

# Scripts that put no spaces between words.
HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
KANA = "\u3040-\u30ff"
SOUTH_EAST_ASIAN = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese, Khmer

# ISO 639 has only English names, and not always the everyday ones.
_OTHER_NAMES = {
    "ar": "العربية",
    "bg": "български",
    "bn": "বাংলা bangla",
    "ca": "català",
    "ckb": "ckb sorani",
    "cs": "čeština",
    "cy": "cymraeg",
    "da": "dansk",
    "de": "deutsch allemand alemán tedesco",
    "el": "ελληνικά greek",
    "en": "englisch anglais inglés inglês inglese английский 英语 英文 英語 अंग्रेज़ी",
    "es": "español castellano spanisch espagnol",
    "et": "eesti",
    "fa": "فارسی farsi",
    "fi": "suomi",
    "fr": "français französisch francés francese",
    "he": "עברית iw",
    "hi": "हिन्दी हिंदी",
    "hr": "hrvatski",
    "hu": "magyar",
    "it": "italiano italienisch italien",
    "ja": "日本語 jp",
    "ko": "한국어",
    "mr": "मराठी",
    "ms": "malay melayu",
    "ne": "नेपाली nepali",
    "nl": "nederlands",
    "no": "norsk",
    "pa": "ਪੰਜਾਬੀ punjabi",
    "pl": "polski",
    "ps": "pashto",
    "pt": "português",
    "ro": "română",
    "ru": "русский",
    "sv": "svenska",
    "sw": "swahili kiswahili",
    "ta": "தமிழ்",
    "te": "తెలుగు",
    "th": "ไทย",
    "tr": "türkçe",
    "uk": "українська",
    "ur": "اردو",
    "yue": "yue cantonese",
    "zh": "中文 汉语 mandarin cmn",
}
# Codes that stand for something else far more often, in a file's name or above a column.
_NOT_LANGUAGES = {"bad", "bin", "day", "doi", "new", "sid", "tok"}
_TAG = re.compile(r"([a-z]{2,3})([-_][a-z]{4})?([-_](?:[a-z]{2}|\d{3}))?")
_SCRIPTS = re.compile(
    "[-_](latn|cyrl|arab|deva|han[st]|jpan|hang|kore|beng|ethi|grek|hebr|thai|tibt|mymr|khmr|laoo"
    "|taml|telu|knda|mlym|gujr|guru|orya|sinh|geor|armn|tfng|olck|mtei|mong|cans)"
)


def language_code(label: str) -> str | None:
    """`en` for `EN`, `en-US`, `eng`, `eng_Latn` or `English (UK)`; None if it names no language.

    Nearly any three letters are some language's code (`src`, `tgt` and `txt` are), so the rarer
    codes count only with a script, as in `bzd_Latn`. `id` is Indonesian here: whether a column of
    that name holds numbers is for the caller to see.
    """
    label = re.sub(r"\s*\(.*\)$", "", _folded(label))
    if label in _common_labels():
        return _common_labels()[label]
    if not (tag := _TAG.fullmatch(label)) or (tag[2] and not _SCRIPTS.fullmatch(tag[2])):
        return None
    return _common_labels().get(tag[1]) or (tag[1] if tag[2] else None)


def language_name(code: str) -> str:
    """The English name of a language, or the code itself if there is none."""
    from iso639 import Lang, is_language  # Imported late, because it loads its tables at once.

    known = language_code(code) or code
    if known in _NOT_LANGUAGES | {"src", "tgt", "trg"} or not is_language(known):
        return code
    return _plain_name(Lang(known).name)


@cache
def _common_labels() -> dict[str, str]:
    """Codes and names of the languages in ISO 639-1, and of the living ones in 639-2."""
    from iso639 import iter_langs

    labels: dict[str, str] = {}
    for language in iter_langs():
        if language.pt1 or (language.pt2b and language.pt3 and language.type() == "Living"):
            names = (language.pt1, language.pt2b, language.pt3, _plain_name(language.name))
            labels |= {_folded(name): language.pt1 or language.pt3 for name in names if name}
    for code, others in _OTHER_NAMES.items():
        labels |= {_folded(name): code for name in others.split()}
    return {label: code for label, code in labels.items() if label not in _NOT_LANGUAGES}


def _plain_name(name: str) -> str:
    return name.partition(" (")[0].removeprefix("Modern ")


def _folded(label: str) -> str:
    """Without case, width and accents."""
    letters = unicodedata.normalize("NFKD", label.strip()).casefold()
    return re.sub("[\u0300-\u036f]", "", letters)
