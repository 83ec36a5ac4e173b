r"""Established by a stopwatch: astroid's trees cost most, to build, to collect and to free.

Run: pylint --exit-zero --persistent=n {stdlib}/json
First: astroid|shutdown|[Gg]arbage
Also: shutdown|[Gg]arbage
"""
