"""Learning curves over seeds, as a figure and a table. Nothing here imports torch."""

from twgq_fast.analysis.curves.report import Report, plot

__all__ = ["Report", "plot"]
