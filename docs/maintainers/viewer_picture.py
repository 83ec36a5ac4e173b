"""Records a small order service, and saves its page as viewer.png."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
from browser import chromium, visit
from harness import DEFAULT_PYTHON, ROOT, vmprof

SERVICE = """\
import fractions, json, random, re, sqlite3, threading, time, zlib
from statistics import median

def order(n):
    price = random.randint(1, 999)
    return {"id": n, "price": price, "note": f"gift {n}"}

def make_orders(count):
    return [order(n) for n in range(count)]

def store(orders):
    database = sqlite3.connect(":memory:")
    database.execute("create table orders (id, price, note)")
    database.executemany("insert into orders values (:id, :price, :note)", orders)
    database.close()

def tax(price):
    return fractions.Fraction(price, 100) * fractions.Fraction(19, 100)

def price(orders):
    taxes = [tax(order["price"]) for order in orders]
    return median(taxes)

def render(order):
    return re.sub(r"\\d+", "#", order["note"]).title()

def checkout(orders):
    price(orders[:1500])
    return [render(order) for order in orders]

def archive(orders):
    for _ in range(6):
        zlib.compress(json.dumps(orders).encode())
        time.sleep(0.2)

def serve():
    for _ in range(60):
        checkout(make_orders(3000))
        time.sleep(0.02)

def main():
    orders = make_orders(90000)
    store(orders)
    threads = [threading.Thread(target=serve, name=f"server-{n}") for n in (1, 2)]
    threads.append(threading.Thread(target=archive, args=[orders], name="archiver"))
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

main()
"""


def take_picture(folder):
    (folder / "orders.py").write_text(SERVICE)
    vmprof("record", "-o", "orders.vmprof", "--", DEFAULT_PYTHON, "orders.py", cwd=folder)
    vmprof("convert", "orders.vmprof", "-o", "orders.html", cwd=folder)
    with chromium() as browser:
        tab = visit(
            browser.new_page(viewport={"width": 1360, "height": 850}), folder / "orders.html"
        )
        shown = tab.inner_text("body")
        assert str(folder) not in shown and str(Path.home()) not in shown, "a path is in view"
        tab.screenshot(path=ROOT / "docs/viewer.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        take_picture(Path(temporary))
