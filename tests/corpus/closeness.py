"""Comparing rows whose last digits may depend on their batch."""

import pytest


def near(value):
    """The same rows, but for the last digits of their numbers."""
    if isinstance(value, dict):
        return {name: near(each) for name, each in value.items()}
    if isinstance(value, list):
        return [near(each) for each in value]
    return pytest.approx(value, abs=1e-4) if isinstance(value, float) else value


def numbers(rows):
    return [{k: float(v) if k.endswith("_pred") and v else v for k, v in r.items()} for r in rows]
