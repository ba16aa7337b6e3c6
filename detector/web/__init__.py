"""The workbench: a local server, and the page in `static/` that it serves."""
