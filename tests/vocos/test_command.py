"""`speechzoo vocode`."""

import io

import numpy as np
import pytest
import soundfile

from speechzoo.audio import builtin_speech
from speechzoo.cli import main
from speechzoo.tasks.vocos.task import Vocos
from tests.vocos.builders import codes, log_mel, snr

pytestmark = pytest.mark.slow


@pytest.fixture
def vocode(cli, small, tmp_path):
    def run(*arguments, model=small.bundle, **options):
        return cli("vocode", *arguments, "--model", model, cwd=tmp_path, **options)

    np.save(tmp_path / "clip.npy", log_mel(300, 40))
    return run


def read(file):
    return soundfile.read(file, dtype="float32")


def test_features_to_a_16_bit_wav(vocode, small, tmp_path):
    result = vocode("clip.npy", "-o", "out.wav")
    assert (result.returncode, result.stdout) == (0, "")
    samples, rate = read(tmp_path / "out.wav")
    assert (rate, soundfile.info(tmp_path / "out.wav").subtype) == (16000, "PCM_16")
    expected = small.original.decode(log_mel(300, 40))
    np.testing.assert_allclose(samples, expected / max(1, np.abs(expected).max()), atol=1.1 / 32768)


def test_audio_that_would_clip_is_turned_down(small, tmp_path, monkeypatch):
    loud = np.array([0.5, -1, 2, 0.25], np.float32)
    monkeypatch.setattr(Vocos, "decode", lambda *_, **__: loud)
    output = tmp_path / "out.wav"
    with pytest.raises(SystemExit, match="0"):
        main(["vocode", str(builtin_speech()), "-m", str(small.bundle), "-o", str(output)])
    np.testing.assert_allclose(read(output)[0], [0.25, -0.5, 1, 0.125], atol=1 / 32768)


def test_decibels_are_decoded_only_on_request(vocode, small, tmp_path):
    np.save(tmp_path / "db.npy", 8.7 * log_mel(9, 40))
    result = vocode("db.npy", "-o", "out.wav")
    assert (result.returncode, "--any-scale" in result.stderr) == (1, True)
    vocode("db.npy", "-o", "out.wav", "--float", "--any-scale")
    assert snr(read(tmp_path / "out.wav")[0], small.original.decode(8.7 * log_mel(9, 40))) >= 75


def test_an_output_without_a_suffix_is_a_folder_even_for_one_input(vocode, tmp_path):
    assert vocode("clip.npy", "-o", "out").returncode == 0
    assert (tmp_path / "out" / "clip.wav").is_file()


def test_audio_through_pipes(vocode, small):
    result = vocode("-", "--float", input=builtin_speech().read_bytes())
    samples, _ = read(io.BytesIO(result.stdout))
    assert snr(samples, small.model.resynthesize(builtin_speech())) >= 90


def test_codes_with_a_bandwidth(vocode, codec, tmp_path):
    np.save(tmp_path / "codes.npy", codes(20))
    vocode("codes.npy", "-o", "out.wav", "--float", "--bandwidth", "12", model=codec.bundle)
    assert snr(read(tmp_path / "out.wav")[0], codec.original.decode(codes(20), 3)) >= 90
    result = vocode(builtin_speech(), "-o", "speech.wav", model=codec.bundle)
    assert result.returncode == 1
    assert "cannot make features" in result.stderr


def test_arrays_as_people_save_them(vocode, tmp_path):
    features = log_mel(300, 40)
    forms = {
        "batch.npy": features[None],
        "double.NPY": features.astype(">f8"),
        "fortran.npy": np.asfortranarray(features),
        "no suffix": features,
    }
    for name, array in forms.items():
        with (tmp_path / name).open("wb") as file:
            np.save(file, array)
    assert vocode("clip.npy", *forms, "-o", "out").returncode == 0
    results = [path.read_bytes() for path in (tmp_path / "out").glob("[!.]*")]
    assert (len(results), len(set(results))) == (5, 1)


def test_bad_inputs_are_named_and_do_not_stop_the_rest(vocode, tmp_path):
    late_nan = log_mel(600, 40)
    late_nan[0, 599] = np.nan
    np.save(tmp_path / "nan.npy", late_nan)
    np.save(tmp_path / "transposed.npy", log_mel(9, 40).T)
    np.save(tmp_path / "batch.npy", np.zeros((2, 40, 9)))
    np.save(tmp_path / "flat.npy", np.zeros(40))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "archive.npz", log_mel(9, 40))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "clip.npy").read_bytes()[:999])
    (tmp_path / "empty.npy").touch()
    soundfile.write(tmp_path / "short.wav", np.full(100, 0.1), 16000)
    expected = {
        "nan.npy": "frame 599",
        "transposed.npy": "look transposed",
        "batch.npy": "one clip per file",
        "flat.npy": "shape [40]",
        "objects.npy": "not a whole .npy",
        "archive.npz": "an archive",
        "cut.npy": "not a whole .npy",
        "empty.npy": "not a whole .npy",
        "absent.npy": "No such file",
        "short.wav": "too short",
    }
    result = vocode(*expected, "clip.npy", "-o", "out")
    assert result.returncode == 1
    errors = [line for line in result.stderr.splitlines() if line.startswith("error:")]
    for line, (name, cause) in zip(errors, expected.items(), strict=True):
        assert name in line
        assert cause in line
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["clip.wav"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clip.npy", "old.wav"], "need a folder"),
        (["clip.npy", "old.wav", "-o", "both.wav"], "a folder is needed"),
        (["clip.npy", "other/clip.wav", "-o", "out"], "would both be"),
        (["clip.npy", "-o", "old.wav"], "--overwrite"),
        (["old.wav", "-o", ".", "--overwrite"], "also an input"),
        (["clip.npy", "-o", "out.mp3"], "End the name with .wav"),
    ],
)
def test_wrong_usage_writes_nothing(vocode, tmp_path, arguments, message):
    (tmp_path / "old.wav").write_bytes(b"precious")
    result = vocode(*arguments)
    assert result.returncode == 2
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clip.npy", "old.wav"]
    assert (tmp_path / "old.wav").read_bytes() == b"precious"


def test_overwrite_replaces_a_file_only_on_success(vocode, tmp_path):
    (tmp_path / "old.wav").write_bytes(b"precious")
    np.save(tmp_path / "bad.npy", np.concatenate([log_mel(300, 40), np.full((40, 1), np.inf)], 1))
    assert vocode("bad.npy", "-o", "old.wav", "--overwrite").returncode == 1
    assert (tmp_path / "old.wav").read_bytes() == b"precious"
    assert vocode("clip.npy", "-o", "old.wav", "--overwrite").returncode == 0
    assert soundfile.info(tmp_path / "old.wav").frames == 300 * 151 + 1


def test_a_folder_in_worker_processes_and_then_resumed(vocode, tmp_path):
    np.save(tmp_path / "other.npy", log_mel(20, 40))
    assert vocode(".", "-o", "out", "--jobs", "2").returncode == 0
    np.save(tmp_path / "third.npy", log_mel(20, 40))
    assert "after 2 done before" in vocode(".", "-o", "out", "--resume").stderr
    results = {path.stem: path.read_bytes() for path in (tmp_path / "out").glob("*.wav")}
    assert sorted(results) == ["clip", "other", "third"]
    assert len(results["other"]) == len(results["third"]) < len(results["clip"])


@pytest.mark.parametrize(("jobs", "batch"), [(1, (8, 40, 45)), (2, (2, 40, 31))])
def test_files_in_a_batch_get_the_audio_that_they_get_alone(small, tmp_path, gpu, jobs, batch):
    lengths = [30, 31, 45, 28, 1100, 33, 40, 36, 29]  # One is streamed.
    for index, frames in enumerate(lengths):
        np.save(tmp_path / f"{index}.npy", log_mel(frames, 40))
    options = ["-m", small.bundle, "--float", "--provider", "cuda", "-j", jobs]
    with pytest.raises(SystemExit, match="0"):
        main(["vocode", *map(str, [tmp_path, "-o", tmp_path / "out", *options])])
    assert batch in [run.shapes.get("features") for run in gpu.runs]
    for index, frames in enumerate(lengths):
        alone = small.model.decode(log_mel(frames, 40))
        np.testing.assert_allclose(read(tmp_path / f"out/{index}.wav")[0], alone, atol=1e-5)
