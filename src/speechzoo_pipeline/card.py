"""The model card."""

from typing import Any

from speechzoo.bundle import Manifest


def render_card(manifest: Manifest, report: dict[str, Any]) -> str:
    return f"# {manifest.name}\n\nLicence: {manifest.license['name']}. Evidence: {report['evidence']}.\n"
