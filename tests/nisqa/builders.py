"""NISQA checkpoints with random weights, made by the original in its own file formats."""

import contextlib
import datetime
import io
from pathlib import Path

import torch

from tests.audio import builders as audio

_NO_STAGE = dict.fromkeys(
    [
        *("sa_d_model", "sa_nhead", "sa_pos_enc", "sa_num_layers", "sa_h", "sa_dropout"),
        *("lstm_h", "lstm_num_layers", "lstm_dropout", "lstm_bidirectional"),
    ]
)


def speech(rate=16_000, seconds=2.0):
    """The built-in speech from inside its first word, so that even a short clip is not silence."""
    return audio.speech(rate, 8.0)[rate // 2 :][: round(rate * seconds)]


def attention(stage="td", size=64, heads=1, layers=2, positions=False):
    options = {"d_model": size, "nhead": heads, "num_layers": layers, "pos_enc": positions}
    options |= {"h": 64, "dropout": 0.1}
    return {stage: "self_att"} | {f"{stage}_sa_{name}": value for name, value in options.items()}


def lstm(stage="td", size=128, layers=1, bidirectional=True):
    options = {"h": size, "num_layers": layers, "bidirectional": bidirectional, "dropout": 0}
    return {stage: "lstm"} | {f"{stage}_lstm_{name}": value for name, value in options.items()}


# The architecture of the released five-score model.
NISQA = {
    "name": "random",
    "model": "NISQA_DIM",
    "ms_sr": None,
    "ms_fmax": 20000,
    "ms_n_fft": 4096,
    "ms_hop_length": 0.01,
    "ms_win_length": 0.02,
    "ms_n_mels": 48,
    "ms_seg_length": 15,
    "ms_seg_hop_length": 4,
    "ms_max_segments": 1300,
    "cnn_model": "adapt",
    "cnn_c_out_1": 16,
    "cnn_c_out_2": 32,
    "cnn_c_out_3": 64,
    "cnn_kernel_size": (3, 3),
    "cnn_dropout": 0.2,
    "cnn_fc_out_h": None,
    "cnn_pool_1": [24, 7],
    "cnn_pool_2": [12, 5],
    "cnn_pool_3": [6, 3],
    **{f"{stage}_{name}": None for stage in ("td", "td_2") for name in _NO_STAGE},
    **attention(),
    "td_2": "skip",
    "pool": "att",
    "pool_att_h": 128,
    "pool_att_dropout": 0,
    "tr_parallel": False,
}

# Changes that give the other two released architectures.
MOS = {"model": "NISQA"}
TTS = {
    **MOS,
    **lstm(),
    "ms_fmax": 8000,
    "ms_seg_hop_length": 1,
    "ms_max_segments": 6000,
    "cnn_model": "standard",
    "cnn_fc_out_h": 20,
    "pool": "last_step_bi",
    "pool_att_h": None,
}
DOUBLE_ENDED = {
    "model": "NISQA_DE",
    "de_align": "cosine",
    "de_align_apply": "hard",
    "de_fuse": "x/y/-",
    "de_fuse_dim": None,
}


def checkpoint(path, *, seed=0, from_trainer=False, **changes):
    """Write a checkpoint to `path` and return the path. `changes` replace entries of `NISQA`.

    Export it with `export("model=nisqa_custom", f"checkpoint={path}")`. Its scores lie around 3
    and depend on the audio. With `from_trainer`, the original's trainer saves it, extras and all.
    """
    from nisqa.NISQA_model import nisqaModel

    path, args = Path(path), NISQA | changes
    run = {"mode": "predict_file", "deg": "", "ms_channel": None, "pretrained_model": False}
    with torch.random.fork_rng(), contextlib.redirect_stdout(io.StringIO()):
        torch.manual_seed(seed)
        original = nisqaModel(args | run | {"tr_device": "cpu"})
        _as_if_trained(original.model)
    if from_trainer:
        _save_with_trainer(original, path)
    else:
        torch.save({"args": args, "model_state_dict": original.model.state_dict()}, path)
    return path


@torch.no_grad()
def _as_if_trained(model):
    """Leave no tensor at a neutral value, or equal to another, where a mix-up would not show."""
    for name, tensor in model.named_parameters():
        if tensor.dim() > 1:
            torch.nn.init.kaiming_normal_(tensor, nonlinearity="linear")
        else:
            tensor.add_(0.2 * torch.randn_like(tensor))
        if name.startswith("pool") and name.endswith("bias") and tensor.numel() == 1:
            tensor.add_(3)
    norms = [m for m in model.modules() if hasattr(m, "running_var")]
    for norm in norms:
        norm.running_mean.normal_(0, 0.2)
        norm.running_var.uniform_(0.4, 1.0)
    norms[0].running_var.mul_(40**2)  # The first one sees decibels.


def _save_with_trainer(original, path):
    import pandas

    optimiser = torch.optim.Adam(original.model.parameters(), lr=0.0)
    sum(parameter.sum() for parameter in original.model.parameters()).backward()
    optimiser.step()
    original.runname = path.stem
    original.args |= {"output_dir": str(path.parent), "tr_checkpoint": "best_only"}
    original.args["now"] = datetime.datetime(2024, 1, 1)
    table = pandas.DataFrame({"db": ["a", "b"], "r_p_file": [0.9, 0.8]}).astype({"db": "category"})
    results = {"r_p_mean_file": table.r_p_file.mean()}
    original._saveResults(
        original.model, original.model_args, optimiser, 0, 0.5, 1.0, results, table, True
    )
    (path.parent / path.stem / f"{path.stem}.tar").replace(path)


def converted(path, recipe="nisqa_custom"):
    """The checkpoint as our network and its settings, without exporting it."""
    from speechzoo_pipeline.convert import convert
    from speechzoo_pipeline.recipes import compose_jobs

    return convert(compose_jobs([f"model={recipe}", f"checkpoint={path}"])[0])
