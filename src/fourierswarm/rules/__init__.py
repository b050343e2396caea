"""Rules that a table's rows obey: their types, their parser, and the search for them."""
