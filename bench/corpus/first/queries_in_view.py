r"""Planted: a Django view behind a middleware makes a query for each book's author.

First: book\.author.*ForwardManyToOneDescriptor
Never: get_response\(request\)
"""

from django.http import HttpRequest, JsonResponse
from django.urls import path
from library_site import Book, visit


def books(request: HttpRequest) -> JsonResponse:
    names = []
    for book in Book.objects.all():
        names.append(book.author.name)
    return JsonResponse({"names": names})


urlpatterns = [path("books/", books)]
visit("/books/", 30)
