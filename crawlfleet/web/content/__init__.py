"""What is made of a page: its main content, metadata and fields. Most of this builds a DOM."""
