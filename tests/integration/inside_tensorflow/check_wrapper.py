"""`as_function`, in tf.data and tf.function."""

import dataclasses
import importlib.util

import numpy as np
import pytest
import tensorflow as tf

import speechzoo
from speechzoo import InputError
from speechzoo.tensorflow import as_function
from tests.audio.builders import encoded, speech
from tests.integration.inside_tensorflow.recordings import CHECKPOINTS, expected_scores

pytestmark = pytest.mark.filterwarnings("ignore::speechzoo.SpeechZooWarning")
CLIPS = np.stack([speech()[:16000], speech()[16000:], 0.1 * speech()[8000:24000]])
TEXTS = ["The café's open. Don't go!", "", "One more\n\nand another 😀"]


def in_dataset(function, *elements):
    """The static shapes and the result of mapping `function` over one element."""
    dataset = tf.data.Dataset.from_tensors(elements).map(function)
    shapes = tf.nest.map_structure(lambda spec: spec.shape.as_list(), dataset.element_spec)
    return shapes, next(dataset.as_numpy_iterator())


def test_there_is_no_torch_here():
    assert importlib.util.find_spec("torch") is None


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_parallel_dataset_gives_the_originals_scores(zoo, name):
    clips = [clip for clip in expected_scores(zoo, name) if clip[1].any()]  # Silence is refused.
    score = as_function(zoo(name), "score", threads=1)
    if clips[0][0]:
        dataset = tf.data.Dataset.from_tensor_slices([path for path, *_ in clips])
    else:
        specs = tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)
        dataset = tf.data.Dataset.from_generator(
            lambda: (clip[1:3] for clip in clips), output_signature=specs
        )
    [batch] = dataset.map(score, num_parallel_calls=2).batch(len(clips))
    scores = np.stack([batch[output] for output in speechzoo.load(zoo(name)).outputs], 1)
    np.testing.assert_allclose(scores, [clip[3] for clip in clips], rtol=0, atol=1e-4)


def test_a_padded_batch_gives_each_clips_own_scores(zoo):
    nisqa, sizes = as_function(zoo("nisqa")), [32000, 9000, 20001]
    dataset = tf.data.Dataset.from_tensor_slices(sizes).map(
        lambda n: (tf.constant(speech())[:n], n)
    )
    dataset = dataset.padded_batch(3).map(lambda *batch: nisqa(*batch, sample_rate=16000))
    assert dataset.element_spec == {"scores": tf.TensorSpec([None, 5])}
    alone = speechzoo.load(zoo("nisqa")).score_batch([speech()[:n] for n in sizes], 16000)
    expected = list(map(dataclasses.astuple, alone))
    np.testing.assert_allclose(next(iter(dataset))["scores"], expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("run", [lambda function: function, tf.function], ids=["eager", "graph"])
def test_audio_is_a_path_or_its_contents_or_samples(zoo, tmp_path, run):
    pcm = np.append(np.rint(speech() * 32767), np.zeros(100)).astype(np.int16)
    path = tmp_path / "née 日本.wav"
    path.write_bytes(encoded(pcm, 16000))  # it ends in zero bytes, which numpy's strings drop
    score = run(as_function(zoo("nisqa"), "score"))
    expected = vars(speechzoo.load(zoo("nisqa")).score(path))
    for arguments in [
        [tf.constant(str(path))],
        [tf.io.read_file(str(path))],
        [tf.constant(pcm), 16000],
        tf.audio.decode_wav(tf.io.read_file(str(path))),
    ]:
        assert {name: float(value) for name, value in score(*arguments).items()} == expected


@pytest.mark.parametrize(("name", "method"), [("nisqa", "score"), ("silero_vad", "detect")])
def test_a_batch_is_not_mixed_into_one_clip(zoo, name, method):
    function = as_function(zoo(name), method)
    batches = tf.data.Dataset.from_tensor_slices(CLIPS).padded_batch(8)
    with pytest.raises(tf.errors.InvalidArgumentError, match="map before you batch"):
        list(batches.map(lambda audio: function(audio, 16000)))
    alone = function(CLIPS[1], 16000)
    for same in function(CLIPS, 16000, channel=1), function(np.stack([CLIPS[1]] * 2, 1), 16000):
        np.testing.assert_equal(*(tf.nest.map_structure(np.array, each) for each in (same, alone)))


def test_a_bad_file_is_named_and_can_be_skipped(zoo, tmp_path):
    (tmp_path / "good.wav").write_bytes(encoded(speech(), 16000))
    (tmp_path / "bad.wav").write_text("not audio")
    paths = [str(tmp_path / name) for name in ("bad.wav", "missing.wav", "good.wav")]
    dataset = tf.data.Dataset.from_tensor_slices(paths).map(as_function(zoo("nisqa"), "score"))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"AudioError: .*bad\.wav"):
        list(dataset)
    assert len(list(dataset.ignore_errors())) == 1


def test_silero_vad(zoo):
    model, audio = speechzoo.load(zoo("silero_vad")), speech(16000, 7)
    shapes, result = in_dataset(as_function(zoo("silero_vad")), audio[None])
    assert shapes == {"probabilities": [1, None], "next_state": [1, 320]}
    np.testing.assert_allclose(
        result["probabilities"][0], model.probabilities(audio, 16000), 0, 1e-6
    )

    shapes, result = in_dataset(as_function(zoo("silero_vad"), "probabilities"), audio, 16000)
    assert shapes == [None]
    np.testing.assert_array_equal(result, model.probabilities(audio, 16000))

    detect = as_function(zoo("silero_vad"), "detect")
    _, result = in_dataset(lambda audio: detect(audio, 16000, padding=0.1), audio)
    expected = [(s.start, s.end) for s in model.detect(audio, 16000, padding=0.1)]
    assert list(zip(result["start"], result["end"], strict=True)) == expected != []
    assert in_dataset(detect, 0 * audio, 16000)[1]["start"].shape == (0,)


@pytest.mark.parametrize("name", ["silero_stt", "silero_stt_replayed", "wav2vec2"])
def test_speech_to_text(zoo, name):
    model = speechzoo.load(zoo(name))
    expected = model.probabilities(speech(), 16000)
    shapes, result = in_dataset(as_function(zoo(name)), speech()[None])
    assert shapes["probabilities"] == [1, None, len(model.labels)]
    np.testing.assert_array_equal(result["probabilities"][0], expected)
    _, result = in_dataset(as_function(zoo(name), "probabilities"), speech(), 16000)
    np.testing.assert_array_equal(result, expected)

    transcribe, transcript = as_function(zoo(name), "transcribe"), model.transcribe(speech(), 16000)
    _, result = in_dataset(transcribe, speech(), 16000)
    assert result["text"].decode() == transcript.text != ""
    words = zip(result["words"], result["start"], result["end"], strict=True)
    assert list(words) == [(word.text.encode(), word.start, word.end) for word in transcript.words]
    _, result = in_dataset(transcribe, 0 * speech(), 16000)
    assert (result["text"], result["words"].shape) == (b"", (0,))


def test_whisper(zoo):
    transcript = speechzoo.load(zoo("whisper")).transcribe(speech(), 16000, language="de")
    transcribe = as_function(zoo("whisper"), "transcribe")
    _, result = in_dataset(lambda audio: transcribe(audio, 16000, language="de"), speech())
    assert (result["text"].decode(), result["language"]) == (transcript.text, b"de")
    assert list(result["start"]) == [word.start for word in transcript.words] != []


def test_vocos(zoo):
    model, audio = speechzoo.load(zoo("vocos")), speech(24000, 1)
    extract, decode = as_function(zoo("vocos"), graph="features"), as_function(zoo("vocos"))
    shapes, result = in_dataset(lambda audio: decode(extract(audio)["features"]), audio[None])
    assert shapes == {"waveform": [1, None], "waveform_lengths": [1]}
    np.testing.assert_array_equal(result["waveform"][0], model.resynthesize(audio, 24000))
    for method, shape in ("features", [100, None]), ("resynthesize", [None]):
        shapes, result = in_dataset(as_function(zoo("vocos"), method), speech(), 16000)
        assert shapes == shape
        np.testing.assert_array_equal(result, getattr(model, method)(speech(), 16000))


def test_vocos_from_codes(zoo):
    codes = np.random.default_rng(0).integers(0, 1024, (1, 4, 30), np.int32)
    decode = tf.function(as_function(zoo("vocos_encodec_fp16")))
    expected = speechzoo.load(zoo("vocos_encodec_fp16")).decode_codes(codes)
    np.testing.assert_array_equal(decode(codes, bandwidth_id=[1])["waveform"], expected)


def test_stanza_on_strings(zoo):
    annotate, documents = as_function(zoo("stanza")), speechzoo.load(zoo("stanza")).annotate(TEXTS)
    texts = tf.data.Dataset.from_tensor_slices(TEXTS)
    [batch], singles = texts.batch(3).map(annotate), list(texts.map(annotate))
    assert batch.keys() >= {"text", "lemma", "upos", "sentence", "start_char", "conllu"}
    for index, (single, document) in enumerate(zip(singles, documents, strict=True)):
        for result in single, annotate(TEXTS[index]), {k: v[index] for k, v in batch.items()}:
            assert result["conllu"].numpy().decode() == document.to_conllu()
            for column in "text", "lemma", "upos", "xpos", "feats":
                expected = [(getattr(word, column) or "").encode() for word in document.words]
                assert result[column].numpy().tolist() == expected
            sentences = [s.index for s in document.sentences for _ in s.words]
            assert result["sentence"].numpy().tolist() == sentences
            ends = [-1 if word.end_char is None else word.end_char for word in document.words]
            assert result["end_char"].numpy().tolist() == ends
    assert annotate(tf.constant([], tf.string))["text"].to_list() == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda zoo: as_function(zoo("nisqa"), "detect"), "no method 'detect'.*only score"),
        (lambda zoo: as_function(zoo("nisqa"), "score", graph="model"), "not both"),
        (lambda zoo: as_function(zoo("nisqa"))(CLIPS), "Pass sample_rate="),
        (lambda zoo: as_function(zoo("nisqa"))(CLIPS, rate=1), "takes waveform.*'rate'"),
        (lambda zoo: as_function(zoo("nisqa"))(CLIPS[0], 16000), r"\[batch, samples\]"),
        (lambda zoo: as_function(zoo("nisqa"))(CLIPS, 16000), "Expected lengths"),
        (lambda zoo: as_function(zoo("nisqa"))("a.wav"), "choose a method"),
        (lambda zoo: as_function(zoo("silero_vad"))(CLIPS.astype(np.int16)), "but got int16"),
        (lambda zoo: as_function(zoo("nisqa"), "score")(["a.wav"]), "map before you batch"),
        (lambda zoo: as_function(zoo("nisqa"), "score")(b""), "audio file is empty"),
        (lambda zoo: as_function(zoo("stanza"))([[1]]), "vector of strings"),
        (lambda zoo: as_function(zoo("stanza"))(["ok", b"caf\xe9"]), "Text 2 is not UTF-8"),
    ],
)
def test_misuse_gets_one_clear_error(zoo, call, message):
    with pytest.raises(InputError, match=message):
        call(zoo)


def test_a_file_that_changed_is_read_again(zoo, tmp_path):
    path, score = tmp_path / "take.wav", as_function(zoo("nisqa"), "score")
    path.write_bytes(encoded(CLIPS[0], 16000))
    first = speechzoo.load(zoo("nisqa")).score(path).mos

    def record_again():
        path.write_bytes(encoded(CLIPS[2], 16000))
        return []

    @tf.function
    def before_and_after():
        before = score(str(path))["mos"]
        tf.numpy_function(record_again, [], [])
        return before, score(str(path))["mos"]

    before, after = map(float, before_and_after())
    assert before == first != after == speechzoo.load(zoo("nisqa")).score(path).mos
