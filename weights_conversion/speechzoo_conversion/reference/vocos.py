"""The released path of `speechzoo_conversion.vocos.reference`."""

from speechzoo_conversion.vocos.reference import Reference, build_original, import_torchaudio

__all__ = ["Reference", "build_original", "import_torchaudio"]
