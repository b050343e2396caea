"""Pictures, from folders and arrays."""
