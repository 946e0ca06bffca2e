"""Short texts share the processors' batches."""

import pytest

from speechzoo.tasks.stanza.rows import SentenceRows
from speechzoo.tasks.stanza.tokenizer import Tokenizer
from tests.stanza import corpus

pytestmark = pytest.mark.slow

FILES = {f"{seed}.txt": corpus.prose(seed % 4, seed=seed) for seed in range(12)}


@pytest.mark.parametrize("options", [(), ("--provider", "cuda", "--jobs", "2")])
def test_texts_get_the_sentences_that_they_get_alone(annotate, monkeypatch, gpu, options):
    with monkeypatch.context() as patch:
        patch.setattr(SentenceRows, "batch_size", 1)
        _, alone, _ = annotate(**FILES)
    sizes, split = [], Tokenizer.split

    def watched(tokenizer, passages, options):
        sizes.append(len(passages))
        return split(tokenizer, passages, options)

    monkeypatch.setattr(Tokenizer, "split", watched)
    assert annotate(*options, **FILES)[:2] == (0, alone)
    assert max(sizes) > 2
