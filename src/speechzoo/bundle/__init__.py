"""Bundles: what one holds, and how its graphs are run and checked."""
