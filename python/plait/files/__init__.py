"""Compressed files: the archive format, and what goes into it."""
