"""The built-in inputs on which each family is verified."""
