"""Any chunking gives the whole clip's audio, as early as it can be known."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechzoo.errors import InputError
from tests.vocos.builders import codes, log_mel, snr

pytestmark = pytest.mark.slow

CLIPS = {
    "vocos": lambda frames: log_mel(frames, 100),
    "vocos_mel_22khz": lambda frames: log_mel(frames, 80),
    "vocos_encodec": codes,
    "vocos_custom": lambda frames: log_mel(frames, 40),
}


def joined(pieces):
    return np.concatenate(list(pieces), axis=-1)


@pytest.mark.parametrize("recipe", CLIPS)
@settings(max_examples=10)
@given(sizes=st.lists(st.integers(0, 40), min_size=1, max_size=7).filter(lambda s: sum(s) > 1))
@example(sizes=[1] * 35)
@example(sizes=[0, 2, 0])
@example(sizes=[257, 3])
def test_any_chunking_equals_the_whole(vocoder, recipe, sizes):
    model, clip = vocoder(recipe).model, CLIPS[recipe](sum(sizes))
    pieces = list(model.stream(clip[:, a:b] for a, b in pairwise(np.cumsum([0, *sizes]))))
    assert all(piece.size for piece in pieces)
    actual, [whole], hop = joined(pieces), model.decode_batch([clip]), model.hop_length
    assert len(actual) == len(whole)
    for part in (slice(None), slice(hop), slice(-hop, None)):
        assert snr(actual[part], whole[part]) >= 90


@pytest.mark.parametrize(("recipe", "lookahead"), [("vocos", 29), ("vocos_encodec", 29)])
def test_audio_trails_the_input_by_the_lookahead(vocoder, recipe, lookahead):
    model, clip, taken = vocoder(recipe).model, CLIPS[recipe](60), []

    def source():
        for frame in clip.T:
            taken.append(frame)
            yield frame

    assert model.lookahead == lookahead
    samples = 0
    for piece in model.stream(source()):
        samples += len(piece)
        assert len(taken) == 60 or samples // model.hop_length == len(taken) - lookahead


def test_pushing_gives_the_whole_and_a_refused_chunk_changes_nothing(small):
    clip, live = log_mel(50, 40), small.model.live()
    pieces = [live.push(clip[:, :0]), live.push(clip[:, 0]), live.push(clip[:, 1:30])]
    assert [piece.shape for piece in pieces[:2]] == [(0,), (0,)]
    with pytest.raises(InputError, match="first at frame 30"):
        live.push(np.full((40, 3), np.nan))
    pieces += [live.push(clip[:, 30:]), live.close()]
    assert snr(joined(pieces), small.model.decode(clip)) >= 90
    for call in (live.close, lambda: live.push(clip)):
        with pytest.raises(InputError, match="closed"):
            call()


@pytest.mark.parametrize("recipe", ["vocos_custom", "vocos_encodec"])
def test_streams_in_one_call_may_begin_and_end_at_any_time(vocoder, recipe):
    model, first_turns = vocoder(recipe).model, [0, 0, 2, 1]
    if model.bandwidths:
        clips = [codes(70, 4), codes(37, 2), codes(48, 4, seed=1), codes(5, 16)]
    else:
        clips = [log_mel(frames, 40, seed=frames) for frames in (70, 37, 48, 5)]
    streams, audio = [model.live() for _ in clips], [[] for _ in clips]
    for turn in range(6):
        chunks = {}
        for index, clip in enumerate(clips):
            start = 16 * (turn - first_turns[index])
            if 0 <= start < clip.shape[1]:
                chunks[index] = clip[:, start : start + 16]
            elif 0 <= start - clip.shape[1] < 16:
                audio[index].append(streams[index].close())
        pieces = model.push_batch([streams[index] for index in chunks], chunks.values())
        for index, piece in zip(chunks, pieces, strict=True):
            audio[index].append(piece)
    for pieces, whole in zip(audio, model.decode_batch(clips), strict=True):
        assert snr(joined(pieces), whole) >= 90


def test_a_fault_in_a_batch_of_streams_is_named_and_moves_none_of_them(small, mel):
    model, clip = small.model, log_mel(40, 40)
    first, second = model.live(), model.live()
    for streams, chunks, message in [
        ([first, second], [clip, clip * np.nan], "Stream 1: The features hold NaN"),
        ([first, first], [clip, clip], "Stream 1: It is listed twice"),
        ([first, mel.model.live()], [clip, clip], "Stream 1: It is not from this model"),
        ([first, second], [clip], "1 chunks for 2 streams"),
    ]:
        with pytest.raises(InputError, match=message):
            model.push_batch(streams, chunks)
    assert snr(joined([first.push(clip), first.close()]), model.decode(clip)) >= 90


def test_one_array_and_a_batch_axis(small):
    batch = np.stack([log_mel(30, 40, seed) for seed in range(3)])
    whole = small.model.decode(batch)
    assert snr(joined(small.model.stream(np.split(batch, 5, axis=2))), whole) >= 90
    assert snr(joined(small.model.stream(batch[0])), whole[0]) >= 90


def test_a_source_may_reuse_its_buffer(small):
    clip, buffer = log_mel(40, 40), np.empty((40, 8), np.float32)

    def source():
        for chunk in np.split(clip, 5, axis=1):
            buffer[:] = chunk
            yield buffer
        buffer[:] = np.nan

    assert snr(joined(small.model.stream(source())), small.model.decode(clip)) >= 90


def test_streams_of_one_model_do_not_share_state(small):
    clips = [log_mel(48, 40, seed) for seed in range(4)]

    def stream(clip):
        return small.model.stream(np.split(clip, 12, axis=1))

    in_turns = [joined(pieces) for pieces in zip(*zip(*map(stream, clips)), strict=True)]  # noqa: B905
    with ThreadPoolExecutor(4) as pool:
        in_threads = list(pool.map(lambda clip: joined(stream(clip)), clips))
    for clip, first, second in zip(clips, in_turns, in_threads, strict=True):
        np.testing.assert_array_equal(first, second)
        assert snr(first, small.model.decode(clip)) >= 90


def test_faults_name_their_place_in_the_stream(mel, codec):
    bad = log_mel(10)
    bad[3, 4] = np.nan
    with pytest.raises(InputError, match="NaN or infinity, first at frame 44"):
        list(mel.model.stream([log_mel(40), bad]))
    with pytest.raises(InputError, match="transposed"):
        list(mel.model.stream([log_mel(16).T]))
    with pytest.raises(InputError, match=r"at frame 5 has shape \[4, 5\].*began with \[8\]"):
        list(codec.model.stream([codes(5, 8), codes(5, 4)]))
    for chunks in ([], [log_mel(0)], [log_mel(1)]):
        with pytest.raises(InputError, match=r"Too few frames.*at least 2"):
            list(mel.model.stream(chunks))


def test_an_overflow_in_one_stream_moves_no_other(small):
    clip, streams = log_mel(50, 40), [small.model.live(any_scale=True) for _ in range(2)]
    with pytest.raises(InputError, match="overflowed"):
        small.model.push_batch(streams, [clip, np.full((40, 51), 3e38, np.float32)])
    for live in streams:
        assert snr(joined([live.push(clip), live.close()]), small.model.decode(clip)) >= 90
