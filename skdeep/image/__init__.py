"""Readers and descriptors that turn images into rows of features."""
