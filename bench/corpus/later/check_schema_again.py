r"""Planted: jsonschema.validate() checks the schema itself for every document.

First: validate\(.*check_schema
"""

import jsonschema

SCHEMA = {"type": "object", "properties": {f"p{i}": {"type": "integer"} for i in range(12)}}


class Importer:
    def add(self, document: dict) -> None:
        jsonschema.validate(document, SCHEMA)


importer = Importer()
for number in range(500):
    importer.add({"p1": number})
