r"""Established from its source: the command of Pygments spends its time in the lexer's loop.

Run: pygmentize -f null -o /dev/null {stdlib}/pydoc_data/topics.py
First: get_tokens_unprocessed|Pattern.match
"""
