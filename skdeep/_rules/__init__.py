"""Level 2: rules of learning and inference. Each records one step, and may then drive it."""
