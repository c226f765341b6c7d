"""A mission's text as codes that a network can read."""

import re
from functools import lru_cache

import numpy as np

WORDS = 8
VOCABULARY = (
    "red", "green", "blue", "purple", "yellow", "grey", "ball", "box", "key", "door", "goal", "object",
    "pick", "go", "open", "put", "get", "next", "near", "left", "right", "front", "behind", "then", "after",
)  # fmt: skip
_CODES = {word: code for code, word in enumerate(VOCABULARY, 1)}


@lru_cache(maxsize=4096)
def mission_codes(mission: str) -> np.ndarray:
    """The first words that carry meaning, padded with 0."""
    codes = [_CODES[word] for word in re.findall("[a-z]+", mission) if word in _CODES]
    return np.array((codes + [0] * WORDS)[:WORDS], np.uint8)
