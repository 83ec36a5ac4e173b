"""What the servers of servers.py compute: a cart, from a database to a page."""

import sqlite3
import threading

ROWS = [(number, f"item {number * 7919 % 1000}", number % 50 + 0.99) for number in range(2000)]
own = threading.local()


def database() -> sqlite3.Connection:
    if not hasattr(own, "database"):
        own.database = sqlite3.connect(":memory:")
        own.database.execute("create table items (id integer primary key, name, price)")
        own.database.executemany("insert into items values (?, ?, ?)", ROWS)
    return own.database


def cart(user: int) -> dict[str, object]:
    rows = database().execute("select * from items where id % 40 = ?", [user % 40]).fetchall()
    items = [{"id": id, "name": name.title(), "price": price} for id, name, price in rows]
    return {"items": items, "total": round(sum(row[2] for row in rows), 2)}
