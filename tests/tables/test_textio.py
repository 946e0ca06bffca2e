import gzip
import io
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechzoo.errors import InputError, SpeechZooWarning
from speechzoo.tables.textio import open_text


def read(data, encoding=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with open_text("-", encoding) as text:
            return text.read()


@pytest.mark.parametrize(
    "text", ["Café 😀\nÅ\n" * 9000, "Привет, мир.\n", "一つ、二つ。\n" * 9, "a.wav\n"], ids=len
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_every_unicode_form_reads_the_same(tmp_path, text, newline, mark, encoding):
    path = tmp_path / "text.txt"
    path.write_bytes((mark + text.replace("\n", newline)).encode(encoding))
    with open_text(path) as file:
        assert file.read() == text


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1252", word) for word in ["crème", "niño", "Åsa", "Größe", "città", "It’s"]),
        ("cp1251", "Привет"),
        ("cp1253", "Καλημέρα σας"),
        ("cp932", "こんにちは世界"),
        ("gb18030", "今天天气很好"),
    ],
)
def test_a_short_list_in_a_windows_code_page_is_read_with_a_warning(encoding, word):
    text = f"path,mos\nclips/a.wav,3\nclips/{word}.wav,4\n"
    with pytest.warns(SpeechZooWarning, match=f"read as {encoding}.*`encoding`"):
        assert read(text.encode(encoding)) == text


def test_utf_16_too_short_to_tell_is_read_once_its_byte_order_is_named():
    content = "猫".encode("utf-16-le")
    with pytest.raises(InputError, match=r"BOM.*utf-16-le"):
        read(content, "utf-16")
    assert read(content, "utf-16-le") == "猫"


@pytest.mark.filterwarnings("error")
def test_a_named_encoding_is_not_second_guessed():
    assert read("Dvořák".encode("cp1250"), "cp1250") == "Dvořák"
    assert read("a.wav\n".encode("utf-16-be"), "utf-16") == "a.wav\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "start",
    ["x\n" * 150_000, "\x1b[0m ", "a.wav\x1a", "+AGE- ~{x~}"],
    ids=len,
)
def test_utf_8_is_never_taken_for_something_else(start):
    assert read(start.encode()) == start
    assert read(f"{start}é".encode()) == f"{start}é"


def test_a_foreign_byte_far_into_the_file_is_shown():
    data = ("plain\n" * 40000 + "un café noir\n").encode("cp1252")
    with pytest.raises(InputError, match=r"byte 0xE9 after .*un caf'.*`encoding`"):
        read(data)
    assert read(data, "cp1252").endswith("café noir\n")


@pytest.mark.parametrize("text", ["Un café.", "Größe, città", "Привет, мир", "今天天气很好"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b + b"\xe9 and on\n", lambda b: b"\x92" + b, lambda b: b + "é".encode()[:1]],
)
def test_damaged_utf_8_is_not_taken_for_a_code_page(text, damage):
    with pytest.raises(InputError, match=r"not valid UTF-8.*damaged.*`encoding`"):
        read(damage(text.encode()))


def test_a_file_that_is_cut_in_its_first_accent_is_refused():
    with pytest.raises(InputError, match="cut short"):
        read("path,text\na.wav,un café".encode()[:-1])


def test_a_pipe_is_read_as_it_fills(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", 0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write("Café.\n".encode())
        with open_text("-") as text:
            assert text.readline() == "Café.\n"
        assert not stdin.closed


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
        (gzip.compress(bytes(range(256)), mtime=0), None, "not plain text, but application/gzip"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj\n", None, "application/pdf"),
        (bytes(range(256)), None, "not valid UTF-8"),
        ("é".encode()[:1], "utf-8", "cut short"),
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
