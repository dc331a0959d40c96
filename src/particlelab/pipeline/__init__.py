"""The DVC project: parameters, stages, and the interface for study notebooks."""
