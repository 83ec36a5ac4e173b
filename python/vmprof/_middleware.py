"""The classes of _requests.py, from the copy of it that libvmprof runs."""

from vmprof import _capture

ASGIMiddleware = _capture.requests().ASGIMiddleware
WSGIMiddleware = _capture.requests().WSGIMiddleware
