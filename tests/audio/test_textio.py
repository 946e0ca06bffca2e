import io
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.errors import InputError
from speechzoo.tables.textio import open_text


def read(data, encoding=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with open_text("-", encoding) as text:
            return text.read()


@pytest.mark.parametrize(
    "text", ["Café 😀\nÅ\n" * 9000, "Привет, мир.\n", "一つ、二つ。\n" * 9, "a"], ids=len
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_every_unicode_form_reads_the_same(tmp_path, text, newline, mark, encoding):
    path = tmp_path / "text.txt"
    path.write_bytes((mark + text.replace("\n", newline)).encode(encoding))
    with open_text(path) as file:
        assert file.read() == text


def test_another_encoding_is_named_not_guessed():
    data = ("plain\n" * 20000 + "un café noir\n").encode("cp1252")
    with pytest.raises(InputError, match=r"line 20001 has the byte 0xE9.*--encoding cp1252"):
        read(data)
    assert read(data, "cp1252").endswith("café noir\n")


def test_a_mark_overrules_the_option():
    assert read("é".encode("utf-32"), "cp1252") == "é"


@pytest.mark.parametrize("place", range(1, 20))
@pytest.mark.parametrize(
    "text", ["one two three four, five.\n", "un café, deux thés et une crêpe\n"]
)
def test_a_stray_nul_is_not_utf16(text, place):
    text = f"{text[:place]}\0{text[place:]}" * 2
    assert read(text.encode()) == text


@pytest.mark.parametrize(
    ("data", "encoding", "message"),
    [
        (b"PK\x03\x04...", None, "Office document"),
        (bytes(range(256)), None, "not text"),
        ("é".encode()[:1], None, "cut short"),
        (b"a", "klingon", "Unknown encoding"),
        (b"a", "base64", "Unknown encoding"),
    ],
)
def test_bad_input(data, encoding, message):
    with pytest.raises(InputError, match=message):
        read(data, encoding)


def test_missing_and_empty(tmp_path):
    assert read(b"") == ""
    with pytest.raises(InputError, match="does not exist"), open_text(tmp_path / "absent"):
        pass


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.text(st.characters(min_codepoint=32, codec="utf-8")),
    st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_any_marked_text_round_trips(text, encoding):
    assert read(text.encode(encoding)) == text
