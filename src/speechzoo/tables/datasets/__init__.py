"""The layouts in which speech datasets are published. Each module yields one layout's items."""
