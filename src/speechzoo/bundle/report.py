"""A bundle's `report.json`: what it was compared with, and how far from it the answers lay."""

import math
from typing import Literal

from speechzoo.records import Json, Record

Evidence = Literal["authors", "network", "architecture", "recorded", "original"]
"""What stood for the original, from the weakest to the strongest. For `authors`, nothing did."""

Metric = Literal["edit_rate", "max_abs", "max_drop", "max_of_peak", "mismatch_rate", "snr_db"]

PUBLISHABLE: tuple[Evidence, ...] = ("recorded", "original")


class Tolerance(Record, frozen=True):
    """The largest deviation that passes or, for `snr_db`, the smallest ratio."""

    metric: Metric
    limit: float

    def __post_init__(self) -> None:
        if not math.isfinite(self.limit):
            raise ValueError("Expected a finite limit")

    def excess(self, value: float | None) -> float:
        """How far a value lies on the wrong side of the limit."""
        if value is None:
            return math.inf
        return self.limit - value if self.metric == "snr_db" else value - self.limit


class Deviation(Record, frozen=True):
    """One quantity on one probe. Without a `value`, `fault` says why there is none."""

    probe: str
    quantity: str
    metric: Metric
    limit: float
    value: float | None
    fault: str | None
    passed: bool

    @property
    def excess(self) -> float:
        return Tolerance(self.metric, self.limit).excess(self.value)

    def __str__(self) -> str:
        result = self.fault or f"{self.metric} {self.value:.3g} (limit {self.limit:g})"
        return f"{self.quantity} on {self.probe}: {result}"


class Report(Record, frozen=True, kw_only=True):
    """The outcome of a verification.

    Attributes:
        absence: Why the original did not run, if it did not.
        diagnosis: Where the fault lies, if the bundle failed.
        summary: The worst probe of each quantity.
        fingerprint: Of the manifest that was verified.
        files: The SHA-256 of each file that was verified.
    """

    passed: bool
    evidence: Evidence
    absence: str | None
    diagnosis: str | None
    released: bool
    notes: Json
    tolerances: dict[str, Tolerance]
    summary: list[Deviation]
    deviations: list[Deviation]
    versions: dict[str, str]
    reference_versions: dict[str, str]
    fingerprint: str
    files: dict[str, str]

    @property
    def probe_count(self) -> int:
        return len({deviation.probe for deviation in self.deviations})
