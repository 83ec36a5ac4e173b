r"""Planted: SciPy's default solver takes tiny steps through stiff equations.

First: solve_ivp
Never: waits|waiting|spin
"""

from scipy.integrate import solve_ivp


def reactions(time: float, amounts: list[float]) -> list[float]:
    a, b, c = amounts
    return [-0.04 * a + 1e4 * b * c, 0.04 * a - 1e4 * b * c - 3e7 * b * b, 3e7 * b * b]


def simulate() -> int:
    return solve_ivp(reactions, (0, 60), [1.0, 0.0, 0.0], rtol=1e-6, atol=1e-9).nfev


print(simulate())
