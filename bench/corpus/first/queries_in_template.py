r"""Planted: the template of a generic Django view makes a query for each book's author.

First: ForwardManyToOneDescriptor
Never: get_response\(request\)
"""

from django.urls import path
from django.views.generic import ListView
from library_site import Book, visit

urlpatterns = [path("books/", ListView.as_view(model=Book, template_name="books.html"))]
visit("/books/", 30)
