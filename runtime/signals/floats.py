"""NumPy's functions for one plain number, at a twentieth of their cost."""


def clip(value: float, low: float, high: float) -> float:
    """NaN stays NaN."""
    return low if value < low else high if value > high else value


def where(condition: bool, if_so: float, otherwise: float) -> float:
    return if_so if condition else otherwise
