"""Graphs made from a seed, for the faults that no written case foresees. search.py runs and shrinks them."""

from generated import rare
from generated.steps import generate

__all__ = ["generate", "rare"]
