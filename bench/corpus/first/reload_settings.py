r"""Planted: a helper parses the same YAML for each item.

First: yaml\.safe_load
"""

import yaml

TEXT = "\n".join(f"key{i}: [1, 2, {{a: b}}]" for i in range(40))


def setting(name: str) -> list:
    return yaml.safe_load(TEXT)[name]


def price(item: int) -> int:
    return item * setting("key3")[1]


print(sum(price(item) for item in range(120)))
