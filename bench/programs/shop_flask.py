import flask
import shop

app = flask.Flask(__name__)
PAGE = app.jinja_env.from_string(
    "{% for item in items %}<li>{{ item.name }}: {{ item.price }}{% endfor %}<p>{{ total }}"
)


@app.get("/cart/<int:user>")
def show_cart(user: int) -> str:
    return PAGE.render(shop.cart(user))
