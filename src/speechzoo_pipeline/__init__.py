"""Export, verify and publish bundles. The pipeline knows recipes, and no model family."""

import speechzoo  # noqa: F401 (switches onnxruntime's telemetry off before anything imports it)
