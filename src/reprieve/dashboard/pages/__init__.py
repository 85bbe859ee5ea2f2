"""The dashboard's data as HTML, Markdown and CSV. Nothing here needs the server."""
