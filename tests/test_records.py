"""Released programs read settings and sources as dictionaries."""

import pytest

from speechzoo.records import Record


class Settings(Record, frozen=True):
    sample_rate: int


def test_a_record_reads_as_a_dictionary():
    settings = Settings(sample_rate=16_000)
    assert settings["sample_rate"] == settings.get("sample_rate") == 16_000
    assert settings.get("hop", 3) == 3
    assert dict(settings) == {"sample_rate": 16_000}
    with pytest.raises(KeyError):
        settings["hop"]
