"""Bundles: what one holds, where it is found, and how its graphs are run and checked."""

from speechzoo.bundle.folder import Bundle
from speechzoo.bundle.manifest import (
    CARD,
    LICENSE,
    MAIN_GRAPH,
    MANIFEST,
    PROBES,
    REPORT,
    FileInfo,
    GraphInfo,
    Manifest,
    Port,
)

__all__ = [
    "CARD",
    "LICENSE",
    "MAIN_GRAPH",
    "MANIFEST",
    "PROBES",
    "REPORT",
    "Bundle",
    "FileInfo",
    "GraphInfo",
    "Manifest",
    "Port",
]
