"""Printing to a terminal or a file whose encoding is not UTF-8."""

import codecs
import io
import sys

_PLAIN = {"±": "+/-", "−": "-", "–": "-", "×": "x", "·": "|", "…": "...", "≥": ">=", "≤": "<="}


def spell_out_what_streams_lack() -> None:
    """For a process of our own. Signs become ASCII, and other characters their escapes."""
    codecs.register_error("edgenoise", _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="edgenoise")


def _spelled_out(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = "".join(_PLAIN.get(each, each) for each in error.object[error.start : error.end])
    try:  # a path that the locale could not decode goes out as it came in
        return text.encode("ascii", "surrogateescape"), error.end
    except UnicodeEncodeError:
        return text.encode("ascii", "backslashreplace"), error.end
