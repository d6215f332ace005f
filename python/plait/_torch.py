"""Stands in for the extension module of this name, which is built for the installed torch."""

import sys

from plait._torch_build import load

sys.modules[__name__] = load()
