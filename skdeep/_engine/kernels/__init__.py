"""Cython sources that `skdeep/_gibbs.pyx` includes, and its builds for wider vectors."""
