"""The search for rows that depend on each other: copies, units and time."""
