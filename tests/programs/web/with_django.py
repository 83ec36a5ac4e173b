import views
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, StreamingHttpResponse
from django.urls import include, path


def pass_on(get_response):
    return lambda request: get_response(request)


shop = [path("items/<name>", lambda request, name: HttpResponse(views.query()))]
urlpatterns = [
    path("shop/", include(shop)),
    path("pool", lambda request: HttpResponse(views.compute_in_pool())),
    path("stream", lambda request: StreamingHttpResponse(views.stream())),
    path("fail", lambda request: views.fail()),
]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=[f"{__name__}.pass_on"])
app = get_wsgi_application()
asgi = get_asgi_application()
