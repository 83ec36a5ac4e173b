r"""Established from black's source: its forked workers parse and format the files.

Run: black --quiet --no-cache --diff --workers 2 {stdlib}/logging
First: format_file|format_str|lib2to3_parse
Never: fork|Popen|run_until_complete
"""
