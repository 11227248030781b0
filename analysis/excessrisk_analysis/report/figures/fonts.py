"""Finds installed fonts for the characters that matplotlib's own font lacks."""

import functools
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from matplotlib import font_manager

BASE_FAMILY = "DejaVu Sans"  # comes with matplotlib
NORMAL_WEIGHT = 400
TRUETYPE_PROFILE = (1, 0)  # the version of the table maxp in a font with TrueType outlines

log = logging.getLogger("excessrisk")


class _Coverage(NamedTuple):
    family: str
    chars: set[str]
    is_truetype: bool  # matplotlib embeds these best


def families_for(text: str) -> list[str]:
    """Font families that together show this text. Says which characters no installed font has."""
    families = [BASE_FAMILY]
    missing = {char for char in text if char.isprintable()}
    missing -= _coverage(BASE_FAMILY, missing).chars
    if not missing:
        return families
    candidates = [_coverage(family, missing) for family in _installed_families()]
    while True:
        best = max(candidates, key=lambda each: (len(each.chars & missing), each.is_truetype))
        if not best.chars & missing:
            break
        families.append(best.family)
        missing -= best.chars
    if missing:
        log.warning(
            "No installed font has the characters %s, so the figures show boxes for them. "
            "Install one, such as a Noto font, and run `excessrisk report`.",
            "".join(sorted(missing, key=text.index)),
        )
    return families


@contextmanager
def quietly() -> Iterator[None]:
    """Matplotlib would report each missing character at each drawing, and each font that has no regular weight."""

    def is_news(record: logging.LogRecord) -> bool:
        return "font weight" not in record.getMessage()

    finder_log = logging.getLogger(font_manager.__name__)
    finder_log.addFilter(is_news)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            yield
    finally:
        finder_log.removeFilter(is_news)


def _coverage(family: str, chars: set[str]) -> _Coverage:
    try:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)
        font = font_manager.get_font(path)
    except OSError, RuntimeError, ValueError:  # the font is damaged, or was removed
        return _Coverage(family, set(), False)
    profile = font.get_sfnt_table("maxp")
    is_truetype = profile is not None and profile["version"] == TRUETYPE_PROFILE
    return _Coverage(family, {char for char in chars if font.get_char_index(ord(char))}, is_truetype)


def _installed_families() -> list[str]:
    """Upright text fonts, in order of preference."""
    _add_new_fonts()
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        # The Last Resort font has a box for every character.
        if font.style == "normal" and not font.name.replace(" ", "").startswith(("LastResort", ".LastResort"))
    ]
    fonts.sort(key=lambda font: (font.weight != NORMAL_WEIGHT, "Sans" not in font.name, "Mono" in font.name, font.name))
    return list(dict.fromkeys(font.name for font in fonts))


@functools.cache
def _add_new_fonts() -> None:
    """Matplotlib lists the system's fonts on its first use, and never looks again."""
    known = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - known):
        with suppress(OSError, RuntimeError, ValueError):  # such as a font of coloured bitmaps
            font_manager.fontManager.addfont(path)
