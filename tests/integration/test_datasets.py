"""Parquet as Hugging Face's `datasets` writes it, which needs an environment of its own."""

import json

import pytest

from tests.integration.environments import python_environment
from tests.tables.builders import assert_holds, clip, items, pcm, write

pytestmark = pytest.mark.integration

WRITE = """
from pathlib import Path
from datasets import Audio, ClassLabel, Dataset

names = [f"{index}.flac" for index in range(5)]
dataset = Dataset.from_dict({
    "audio": [{"bytes": Path(name).read_bytes(), "path": name} for name in names],
    "text": [f"take {index}" for index in range(5)],
    "gender": [0, 1, 0, 1, 0],
})
dataset = dataset.cast_column("audio", Audio(decode=False))
dataset = dataset.cast_column("gender", ClassLabel(names=["female", "male"]))
for index in range(2):
    dataset.shard(2, index, contiguous=True).to_parquet(f"data/train-{index}.parquet", batch_size=2)
"""


def test_parquet_by_datasets_is_read_by_workers(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    names = [write(f"{seed}.flac", clip(seed, "FLAC")) for seed in range(5)]
    offline = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    python_environment("datasets>=4").python("-c", WRITE, env=offline)

    for seed, item in zip(range(5), items("data"), strict=True):
        assert_holds(item, pcm(seed))
    result = cli("detect", "data", "--jobs", 2, "--format", "jsonl")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 0, result.stderr
    assert list(dict.fromkeys((row["audio_path"], row["text"]) for row in rows)) == [
        (name, f"take {index}") for index, name in enumerate(names)
    ]
