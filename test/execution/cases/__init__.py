"""Importing this package registers every case in it. harness.py says how a case is written."""

import importlib
import pkgutil

from harness import CHECKS

__all__ = ["CHECKS"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
