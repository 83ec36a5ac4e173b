import flask
import views

app = flask.Flask(__name__)
shop = flask.Blueprint("shop", __name__, url_prefix="/shop")
shop.add_url_rule("/items/<name>", "item", lambda name: views.query())
app.register_blueprint(shop)
app.add_url_rule("/pool", view_func=views.compute_in_pool)
app.add_url_rule("/stream", view_func=views.stream)
app.add_url_rule("/fail", view_func=views.fail)
