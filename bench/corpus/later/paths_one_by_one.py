r"""Planted: a callback that gives networkx the weight of an edge formats and parses dates.

First: strptime
"""

from datetime import datetime

import networkx as nx


def travel_time(start: int, end: int, _edge: dict) -> int:
    leaves = datetime.strptime(f"2024-01-{start % 28 + 1:02} 10:{end % 60:02}", "%Y-%m-%d %H:%M")
    return leaves.minute + 1


roads = nx.gnm_random_graph(1000, 4000, seed=0)
for town in range(25):
    nx.single_source_dijkstra_path_length(roads, town, weight=travel_time)
