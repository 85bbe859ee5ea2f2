"""What the pages, the report and the API show, as plain data."""
