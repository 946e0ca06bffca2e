"""The names of one Silero VAD network's tensors, in the original and in ours."""

from speechzoo_conversion.mapping import Drop, Rename


def network_rules(theirs: str, ours: str) -> list[Rename | Drop]:
    return [
        Drop(rf"{theirs}\.adaptive_normalization\.filter_", "version 5.0 never calls this module"),
        Rename(rf"{theirs}\.stft\.forward_basis_buffer", f"{ours}.encoder.basis"),
        Rename(rf"{theirs}\.encoder\.(\d)\.reparam_conv\.(\w+)", rf"{ours}.encoder.conv\1.\2"),
        Rename(rf"{theirs}\.decoder\.rnn\.(\w+)", rf"{ours}.rnn.\1_l0"),
        Rename(rf"{theirs}\.decoder\.decoder\.2\.(\w+)", rf"{ours}.output.\1"),
    ]
