"""`checkpoint=OWNER/NAME`, for a family whose original is a folder."""

from pathlib import Path

import pytest

from speechzoo import DownloadError
from speechzoo_conversion.sources import Sources


def test_only_the_files_that_are_asked_for_are_fetched(hub):
    hub.create("someone/model", {"config.json": b"{}", "vocab.json": b"[]", "spare.bin": b"0"})
    sources = Sources("toy", checkpoint=Path("someone/model"))
    config, vocabulary = sources.member("config.json"), sources.member("vocab.json")
    assert (config.read_bytes(), vocabulary.parent) == (b"{}", config.parent)
    assert sources.member("absent.json") is None
    assert list(sources.used) == ["config.json", "vocab.json"]
    assert "spare.bin" not in [name for _, name in hub.log]


def test_a_mirror_that_does_not_say_why_it_answers_404(hub):
    hub.create("someone/model")
    hub.fail("head", 404)
    assert Sources("toy", checkpoint=Path("someone/model")).member("absent.json") is None


def test_a_folder_of_that_name_wins(hub):
    Path("someone/model").mkdir(parents=True)
    assert Sources("toy", checkpoint=Path("someone/model")).member("config.json") is None
    assert hub.log == []


def test_a_name_that_is_neither():
    with pytest.raises(DownloadError, match=r"not a folder here.*no such repository"):
        Sources("toy", checkpoint=Path("runs/best")).member("config.json")
