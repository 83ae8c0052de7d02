"""Level 4: the primitives in which a step is recorded, and the executors that repeat it."""
