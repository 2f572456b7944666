"""The processes in which pages are extracted, so that a slow page can be given up."""
