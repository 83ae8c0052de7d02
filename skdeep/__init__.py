"""Boltzmann machines, deep belief networks and autoencoders for scikit-learn."""
