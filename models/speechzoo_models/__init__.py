"""Networks that export as they stand: one module per family, and the layers that they share."""

from speechzoo_models.graph import GraphSpec, Input, Network, Output

__all__ = ["GraphSpec", "Input", "Network", "Output"]
