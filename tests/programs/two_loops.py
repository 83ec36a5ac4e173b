"""Spends three times as long in `heavy` as in `light`, going by CPU time."""

import time


def burn(seconds):
    """Reads the CPU clock seldom, for the reason that work.py gives."""
    end = time.thread_time() + seconds
    while (left := end - time.thread_time()) > 0:
        pause = time.perf_counter() + left
        while time.perf_counter() < pause:
            for _ in range(100_000):
                pass


def heavy():
    burn(0.3)


def light():
    burn(0.1)


def main():
    heavy()
    light()


if __name__ == "__main__":
    main()
