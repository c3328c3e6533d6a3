"""The words in a column of text, in any script, and whether the column is prose at all."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from edgenoise.study.data.readers.values import is_missing

# The patterns are RE2's. Python's `re` knows no scripts, and ends a word at a vowel sign.
_ADDRESS = r"(?:[a-z]+://|www\.)[!-~]+|[a-z0-9._+-]+@[a-z0-9-]+\.[a-z0-9.-]+"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_BETWEEN_WORDS = r"[^\pL\pM\pN]+"
SAMPLE_CELLS = 200
NAME_WORDS = 3  # a name seldom has more


def word_counts(column: pd.Series) -> tuple[pd.Index, sparse.csr_array]:
    """The distinct words, and (rows, words): how often each cell has each.

    Numbers, single letters and web addresses are no words. Where a script has no spaces, each
    two adjacent characters are one.
    """
    text = pa.array(column.mask(is_missing(column), ""), pa.large_string())
    text = pc.utf8_lower(pc.utf8_normalize(pa.chunked_array([text]).combine_chunks(), "NFKC"))
    for pattern, replacement in [
        (_ADDRESS, " "),
        (f"{_UNSPACED}+", r" \0 "),
        (rf"{_UNSPACED}\pM*", r"\0 \0"),  # ABC becomes A AB BC C
        (_BETWEEN_WORDS, " "),
    ]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    cells = pc.split_pattern(text, " ")
    coded = pc.list_flatten(cells).dictionary_encode()
    places = pc.list_parent_indices(cells).to_numpy(), coded.indices.to_numpy()
    counts = sparse.csr_array(
        (np.ones(len(coded), np.float32), places), shape=(len(column), len(coded.dictionary))
    )
    is_word = pc.match_substring_regex(coded.dictionary, r"\pL.|.\pL")
    words = pd.Index(coded.dictionary.filter(is_word).to_pylist(), dtype=str)
    return words, counts[:, is_word.to_numpy(zero_copy_only=False)]


def is_prose(column: pd.Series) -> bool:
    """Whether a quarter of the cells are phrases, as opposed to names, ids, addresses or dates."""
    present = column[~is_missing(column)]
    cells = present.iloc[:: 1 + len(present) // SAMPLE_CELLS]
    if cells.empty:
        return False
    text, words = pa.array(cells), word_counts(cells)[1].sum(1)
    is_spaced, has_lower_case = (
        np.asarray(pc.match_substring_regex(text, pattern))
        for pattern in (rf"\pZ|\s|{_UNSPACED}", r"(^|\s)\p{Ll}")
    )
    phrases = cells[is_spaced & (words > np.where(has_lower_case, 1, NAME_WORDS))]
    with warnings.catch_warnings(action="ignore"):  # about unknown time zones
        dates = pd.to_datetime(phrases.str[:100], errors="coerce", format="mixed", utc=True)
    return bool(4 * dates.isna().sum() >= len(cells))
