"""Results in; text, figures and files of pictures out. Nothing here prints."""
