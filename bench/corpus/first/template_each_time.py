r"""Planted: under a decorator and a middleware, a Flask view compiles its template each time.

First: render_template_string.*(compile|from_string)
Never: start_response|\*args
"""

import functools
from collections.abc import Callable
from typing import Any

import flask

app = flask.Flask(__name__)
PAGE = "{% for i in range(3) %}{% if i %}{{ i + 1 }}{% endif %}{% endfor %}" * 8


class Counting:
    def __init__(self, inner: Callable[..., Any]) -> None:
        self.inner = inner

    def __call__(self, environ: dict, start_response: Callable[..., Any]) -> Any:
        return self.inner(environ, start_response)


def logged(view: Callable[..., str]) -> Callable[..., str]:
    @functools.wraps(view)
    def wrapper(*args: Any, **kwargs: Any) -> str:
        return view(*args, **kwargs)

    return wrapper


@app.get("/")
@logged
def index() -> str:
    return flask.render_template_string(PAGE)


app.wsgi_app = Counting(app.wsgi_app)
client = app.test_client()
for _ in range(200):
    client.get("/")
