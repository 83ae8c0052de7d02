"""Level 1: the estimators. They validate, choose units and a rule, and hold plain arrays."""
