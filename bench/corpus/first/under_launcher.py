r"""Planted: one loop, in a script that uv starts and waits for.

Run: uv run --offline --no-project --python {python} {job}
First: spin \(
Never: futex|for a lock|blocked
"""


def spin() -> None:
    total = 0
    for i in range(15_000_000):
        total += i * i


spin()
