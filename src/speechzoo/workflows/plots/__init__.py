"""Pictures of results, drawn with matplotlib (the `plot` extra) and no display."""
