"""Whatever is written as YAML reads back the same, by libyaml, by PyYAML and by our own reader."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ryu_apps.cli.yaml_text import yaml_text
from ryu_apps.sources.manifests.documents import documents

NOT_TEXT_IN_SOME_READER = (
    *("y", "N", "yes", "Off", "TRUE", "null", "~", "", "<<", "=", ".inf", ".NaN", "2026-01-02"),
    *("1e3", "0o7", "0x1f", "0b1", "010", "1_000", "1.10", "+1", "1:30", "52:54:00:12:34:56"),
)
SYNTAX = ("a: b", "a #b", "- a", " a ", "it's", '"', "\\", "*a", "&a", "!a", "%a", "---", "[", "? ")
UNPRINTABLE = ("a\nb\n", "yes\n", "\t", "\r", "\0", "\x7f", "\x85", "\u2028", "\ufeff", "é", "😀")

texts = st.text() | st.sampled_from(NOT_TEXT_IN_SOME_READER + SYNTAX + UNPRINTABLE)
values = st.recursive(
    texts | st.none() | st.booleans() | st.integers(-(10**17), 10**17),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
)


def assert_reads_back(mapping):
    text = yaml_text(mapping)
    for loader in (yaml.SafeLoader, yaml.CSafeLoader):
        assert repr(yaml.load(text, loader)) == repr(mapping)
    assert [one.content for one in documents("test", f"---\n{text}".encode())] == [mapping]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(texts, values, max_size=3))
def test_any_value_reads_back(mapping):
    assert_reads_back(mapping)


@pytest.mark.parametrize("text", [*SYNTAX, *UNPRINTABLE, "k" * 1100, "é " * 1100], ids=len)
def test_any_text_reads_back_as_a_key_and_as_a_value(text):
    assert_reads_back({text: text, "list": [{text: {text: [text]}, "next": 1}]})


@pytest.mark.parametrize("text", NOT_TEXT_IN_SOME_READER)
def test_text_that_some_reader_would_convert_is_quoted(text):
    assert yaml_text({text: text}) == f"'{text}': '{text}'\n"


def test_fractions_stay_numbers():
    numbers = {"all": [0.0, 0.5, 1e-05, 1e22]}
    assert repr(yaml.safe_load(yaml_text(numbers))) == repr(numbers)


def test_a_manifest_is_laid_out_as_kubectl_does():
    spec = {"containers": [{"name": "web", "ports": [{"containerPort": 80}]}], "selector": {}}
    manifest = {"apiVersion": "apps/v1", "spec": spec, "cidrs": ["10.0.0.0/8"], "ready": True}
    assert yaml_text(manifest) == yaml.safe_dump(manifest, sort_keys=False)
