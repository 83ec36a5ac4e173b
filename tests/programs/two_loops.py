"""Spends three times as long in `heavy` as in `light`, going by CPU time."""

import time


def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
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
