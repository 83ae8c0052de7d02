"""Saving and loading estimators, as arrays and JSON. docs/file_format.md describes the file."""

from .files import load, save

__all__ = ["load", "save"]
