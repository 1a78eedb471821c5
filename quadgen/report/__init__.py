"""Predictions summed up as one HTML page, with no script and nothing to fetch."""

from quadgen.report.page import render_report

__all__ = ["render_report"]
