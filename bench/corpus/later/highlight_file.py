r"""Established from its source: the command of Pygments spends its time in the lexer's loop.

Run: pygmentize -l python -f null -o /dev/null {stdlib}/_pydecimal.py
First: get_tokens_unprocessed|Pattern.match
"""
