"""Jobs that are made of tasks and rows: evaluating, comparing and splitting."""
