"""A Django site of books and their authors, with a middleware that does next to nothing."""

from collections.abc import Callable

import django
from django.conf import settings
from django.db import connection, models
from django.http import HttpRequest, HttpResponse
from django.test import Client

PAGE = "{% for book in object_list %}{{ book.author.name }}{% endfor %}"
LOADER = ("django.template.loaders.locmem.Loader", {"books.html": PAGE})
settings.configure(
    ALLOWED_HOSTS=["*"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=["library_site.stamping", "django.middleware.common.CommonMiddleware"],
    ROOT_URLCONF="__main__",
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {"loaders": [LOADER]},
        }
    ],
)
django.setup()
View = Callable[[HttpRequest], HttpResponse]


def stamping(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        request.stamp = 1
        return get_response(request)

    return middleware


class Author(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "library"


class Book(models.Model):
    author = models.ForeignKey(Author, models.CASCADE)

    class Meta:
        app_label = "library"


def visit(path: str, times: int) -> None:
    with connection.schema_editor() as editor:
        editor.create_model(Author)
        editor.create_model(Book)
    authors = Author.objects.bulk_create(Author(name=str(i)) for i in range(200))
    Book.objects.bulk_create(Book(author=author) for author in authors)
    client = Client()
    for _ in range(times):
        assert client.get(path).status_code == 200
