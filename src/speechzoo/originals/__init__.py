"""The authors' own files: fetching them, checking them, and reading them without PyTorch."""
