"""`flowops ui`: a local web page for viewing, running and editing flows."""
