"""The original vmprof distribution also held this package, and its clients import it."""
