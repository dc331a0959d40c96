"""Audit sampling, and estimates of counts and concentrations with confidence intervals."""
