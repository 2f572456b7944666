"""Turns results into the bytes of each output format. Nothing here names or opens an output."""
