"""A bundle of any network, with its graphs and no methods."""
