"""Generic text, JSON, HTML and plots. It knows no result class, and nothing here prints."""
