"""Reading and encoding: files and frames in, clean arrays out."""
