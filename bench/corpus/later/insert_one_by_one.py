r"""Planted: DuckDB gets its rows one at a time, and then answers a far cheaper query.

First: executemany
Never: lock|GIL
"""

import duckdb


def load(database: duckdb.DuckDBPyConnection) -> None:
    database.execute("create table sales (shop integer, amount double)")
    database.executemany("insert into sales values (?, ?)", [(i % 50, i) for i in range(6000)])


def summarise(database: duckdb.DuckDBPyConnection) -> list[tuple]:
    query = "select shop, sum(amount * range) from sales, range(10000) group by shop"
    return database.execute(query).fetchall()


connection = duckdb.connect()
load(connection)
print(len(summarise(connection)))
