"""The ways to combine the values of ranks."""

from enum import StrEnum, auto


class Op(StrEnum):
    """A reduction. Calls also take its name, such as "sum"."""

    SUM = auto()
    AVG = auto()
    PRODUCT = auto()
    MIN = auto()
    MAX = auto()
    BAND = auto()
    BOR = auto()
    BXOR = auto()
    PREMUL_SUM = auto()
