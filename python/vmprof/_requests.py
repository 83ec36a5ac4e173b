"""Tells the recorder where web requests begin and end, and which route each has.

This file is compiled into libvmprof, and never imported. Under `vmprof record --requests` it runs
before the interpreter can import anything from a file, hence the quoted annotations.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterable, Iterator
    from contextvars import ContextVar
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    Function = Callable[..., Any]
    Router = Callable[[Any], str | None]
    Hook = tuple[str, str, Callable[[Function], Function]]

# src/recorder/requests.c has put these here. begin_request() gives None inside another request.
LABELS: "ContextVar[object]" = globals()["LABELS"]
begin_request: "Callable[[], object | None]" = globals()["begin_request"]
enter_mount: "Callable[[str], None]" = globals()["enter_mount"]
set_route: "Callable[[object], None]" = globals()["set_route"]
end_request: "Callable[[object], None]" = globals()["end_request"]


# ---- WSGI and ASGI ----


class StreamedBody:
    """A server need not close a body, so the labels hold only while the application runs."""

    __slots__ = ("_body", "_chunks", "_labels", "_request")

    def __init__(self, body: "Iterable[bytes]", request: object) -> None:
        self._body = body
        self._labels = self._request = request
        self._chunks: Iterator[bytes] | None = None

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._body, name)

    def __iter__(self) -> "StreamedBody":
        return self

    def __next__(self) -> bytes:
        token = LABELS.set(self._labels)
        try:
            if self._chunks is None:
                self._chunks = iter(self._body)
            return next(self._chunks)
        except BaseException:
            end_request(self._request)
            raise
        finally:
            self._labels = LABELS.get()
            LABELS.reset(token)

    def close(self) -> None:
        end_request(self._request)
        close = getattr(self._body, "close", None)
        if close is not None:
            close()


def is_streamed(body: object, environ: "Any") -> bool:
    """Servers have their own ways with a file or a body of known length, so those stay whole."""
    if hasattr(body, "__len__") or not getattr(body, "streaming", True):
        return False
    wrapper = environ.get("wsgi.file_wrapper")
    return not (isinstance(body, wrapper) if isinstance(wrapper, type) else hasattr(body, "read"))


def around_wsgi(call: "Function") -> "Function":
    def serve_wsgi(self: object, environ: "Any", start_response: "Function") -> "Any":
        request = begin_request()
        if request is None:
            return call(self, environ, start_response)
        token = LABELS.set(request)
        try:
            body = call(self, environ, start_response)
            if is_streamed(body, environ):
                return StreamedBody(body, request)
        except BaseException:
            end_request(request)
            raise
        finally:
            LABELS.reset(token)
        end_request(request)
        return body

    return serve_wsgi


def around_asgi(call: "Function") -> "Function":
    async def serve_asgi(
        self: object, scope: "Any", receive: "Function", send: "Function"
    ) -> "Any":
        request = begin_request() if scope["type"] == "http" else None
        if request is None:
            return await call(self, scope, receive, send)

        # Background tasks run after the response, and the client does not wait for them.
        async def send_response(message: "Any") -> None:
            await send(message)
            if message["type"] == "http.response.body" and not message.get("more_body"):
                end_request(request)

        outer = LABELS.get()
        LABELS.set(request)
        try:
            return await call(self, scope, receive, send_response)
        finally:
            end_request(request)
            # A coroutine that was abandoned is closed in whatever context the collector runs in.
            if LABELS.get() is request:
                LABELS.set(outer)

    return serve_asgi


class Middleware:
    def __init__(self, app: "Function", route: "Router | None" = None) -> None:
        self.app, self.route = app, route
        add_hooks(ROUTE_HOOKS)

    def _ask_route(self, environ: "Any") -> None:
        """It is asked before and after the application has routed, and may fail either time."""
        if self.route is not None:
            try:
                set_route(self.route(environ))
            except Exception:
                return


class WSGIMiddleware(Middleware):
    """Times the requests of a WSGI application. `route(environ)` gives a request's pattern."""

    @around_wsgi
    def __call__(self, environ: "Any", start_response: "Function") -> "Any":
        self._ask_route(environ)
        try:
            return self.app(environ, start_response)
        finally:
            self._ask_route(environ)


class ASGIMiddleware(Middleware):
    """Times the requests of an ASGI application. `route(scope)` gives a request's pattern."""

    @around_asgi
    async def __call__(self, scope: "Any", receive: "Function", send: "Function") -> "Any":
        if self.route is None or scope["type"] != "http":
            return await self.app(scope, receive, send)

        def send_routed(message: "Any") -> "Awaitable[None]":
            if message["type"] == "http.response.start":
                self._ask_route(scope)
            return send(message)  # type: ignore[no-any-return]

        self._ask_route(scope)
        try:
            return await self.app(scope, receive, send_routed)
        finally:
            self._ask_route(scope)


# ---- Routes ----


def around_django_resolver(resolve: "Function") -> "Function":
    def resolve_request(self: object, request: object) -> "Any":
        match = resolve(self, request)
        set_route("/" + (match.route or "").lstrip("^"))
        return match

    return resolve_request


def around_flask_matcher(match: "Function") -> "Function":
    def match_request(self: "Any") -> None:
        match(self)
        set_route(getattr(self.request.url_rule, "rule", None))

    return match_request


def around_starlette_mount(handle: "Function") -> "Function":
    async def await_mount(self: "Any", scope: "Any", receive: "Function", send: "Function") -> None:
        enter_mount(self.path)
        await handle(self, scope, receive, send)

    return await_mount


def around_starlette_route(handle: "Function") -> "Function":
    # The report knows this name, and by it tells the endpoint's task from those of middleware.
    async def await_endpoint(
        self: "Any", scope: "Any", receive: "Function", send: "Function"
    ) -> None:
        # FastAPI keeps the prefix of an included router apart from that router's routes.
        included = scope.get("fastapi", {}).get("effective_route_context")
        set_route(included.path if getattr(included, "original_route", None) is self else self.path)
        await handle(self, scope, receive, send)

    return await_endpoint


# ---- Thread pools, which unlike tasks take no context with them ----


def around_work_creation(create: "Function") -> "Function":
    def create_work(self: "Any", *arguments: object, **keywords: object) -> None:
        create(self, *arguments, **keywords)
        self._vmprof_labels = LABELS.get()

    return create_work


def around_work(run: "Function") -> "Function":
    def run_work(self: object, *arguments: object) -> "Any":
        token = LABELS.set(getattr(self, "_vmprof_labels", LABELS.get()))
        try:
            return run(self, *arguments)
        finally:
            LABELS.reset(token)

    return run_work


# ---- Hooks, by module. One whose class or method is missing belongs to another version. ----

REQUEST_HOOKS: "dict[str, list[Hook]]" = {
    "django.core.handlers.asgi": [("ASGIHandler", "__call__", around_asgi)],
    "django.core.handlers.wsgi": [("WSGIHandler", "__call__", around_wsgi)],
    "flask.app": [("Flask", "__call__", around_wsgi)],
    "starlette.applications": [("Starlette", "__call__", around_asgi)],
}
ROUTE_HOOKS: "dict[str, list[Hook]]" = {
    "concurrent.futures.thread": [
        ("_WorkItem", "__init__", around_work_creation),
        ("_WorkItem", "run", around_work),
    ],
    "django.core.handlers.base": [("BaseHandler", "resolve_request", around_django_resolver)],
    "fastapi.routing": [("APIRoute", "handle", around_starlette_route)],
    "flask.ctx": [
        ("AppContext", "match_request", around_flask_matcher),
        ("RequestContext", "match_request", around_flask_matcher),
    ],
    "starlette.routing": [
        ("Mount", "handle", around_starlette_mount),
        ("Route", "handle", around_starlette_route),
    ],
}
hooks: "dict[str, list[Hook]]" = {}


def apply_hooks(name: str, module: "ModuleType") -> None:
    from functools import wraps

    for class_name, method_name, around in hooks[name]:
        owner = vars(module).get(class_name)
        method = vars(owner).get(method_name) if owner else None
        if method and not hasattr(method, "_vmprof_hook"):
            wrapper: Any = wraps(method)(around(method))
            wrapper._vmprof_hook = True
            setattr(owner, method_name, wrapper)


class HookingLoader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        apply_hooks(self._spec.name, module)


class HookingFinder:
    @classmethod
    def find_spec(cls, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in hooks:
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(cls) + 1 :]:
            spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = HookingLoader(spec)
                return spec  # type: ignore[no-any-return]
        return None


def add_hooks(added: "dict[str, list[Hook]]") -> None:
    if not hooks:
        sys.meta_path.insert(0, HookingFinder)
    hooks.update(added)
    for name in added.keys() & sys.modules.keys():
        apply_hooks(name, sys.modules[name])


def time_all_requests() -> None:
    add_hooks({**REQUEST_HOOKS, **ROUTE_HOOKS})
