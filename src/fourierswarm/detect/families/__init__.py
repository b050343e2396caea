"""Families of fixed features, each of which sees one kind of difference."""
