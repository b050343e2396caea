"""What a column is: its kind, format and role, and how two tables line up."""
