"""Opening TorchScript files, and replaying their graphs so that they can be exported.

This package knows no family.

- `files` opens a file.
- `program` copies its frozen graph into plain records.
- `replay` runs those as PyTorch calls, through `operators` and `layers`.
"""
