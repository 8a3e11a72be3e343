"""Purifications, applied to an image before it is scored."""
