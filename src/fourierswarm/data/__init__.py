"""What every use does with a table: sample it, find how its rows depend, align it, encode it."""
