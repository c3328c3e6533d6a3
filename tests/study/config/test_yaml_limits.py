from pathlib import Path

import pytest

from edgenoise.study import InputError
from edgenoise.study.config.loading import parse_overrides, read_request

WIDENING = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(16))
DEEPENING = "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(30))


def read(text):
    Path("s.yaml").write_text(text)
    return read_request("s.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIDENING, "over 50,000 values"),
        (f"a: &a {'x' * 10_000}\nb: [{'*a,' * 600}]", "over 50,000 values"),
        (DEEPENING, "nested over 20 levels"),
        ("seeds: " + "[" * 3000 + "]" * 3000, "nested over 20 levels"),
        ("seeds: &a [*a]", "alias inside its own anchor"),
        ("noise: &a {<<: *a}", "alias inside its own anchor"),
        ("#" * 200_001, "over 200 KB"),
        ("seeds: !!bool maybe", "not valid YAML"),
        ("seeds: !!timestamp x", "not valid YAML"),
        ("{[[1]]: 2}", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_study_past_a_limit_or_broken_is_refused(text, message):
    with pytest.raises(InputError, match=f"s.yaml.*{message}"):
        read(text)


def test_an_override_has_the_same_limits():
    with pytest.raises(InputError, match="alias inside its own anchor"):
        parse_overrides(["seeds=&a [*a]"])


def test_aliases_and_merges_within_the_limits_work():
    keys = read("split: &s {val: &v 0.2}\nother: {<<: *s, test: *v}").keys
    assert keys == {"split.val": 0.2, "other.val": 0.2, "other.test": 0.2}
