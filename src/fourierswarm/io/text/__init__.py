"""Tables that are written as text: CSV, JSON and workbooks."""
