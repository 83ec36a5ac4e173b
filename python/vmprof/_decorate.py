"""Lets a context manager decorate a function of any kind."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def decorate(manager: AbstractContextManager[object], function: Function) -> Function:
    def run(*args: Any, **kwargs: Any) -> Any:
        with manager:
            return function(*args, **kwargs)

    async def run_coroutine(*args: Any, **kwargs: Any) -> Any:
        with manager:
            return await function(*args, **kwargs)

    def run_generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with manager:
            return (yield from function(*args, **kwargs))

    if inspect.isasyncgenfunction(function):
        raise TypeError("an async generator cannot be decorated: use a `with` block inside it")
    wrapper: Callable[..., Any] = run
    if inspect.iscoroutinefunction(function):
        wrapper = run_coroutine
    elif inspect.isgeneratorfunction(function):
        wrapper = run_generator
    return functools.wraps(function)(wrapper)  # type: ignore[return-value]
