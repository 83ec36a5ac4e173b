"""Analyses a web server's log, with the faults that such scripts usually have. Profile it:

python -m vmprof examples/demo.py
"""

import gzip
import hashlib
import json
import random
import re
from collections import Counter
from datetime import datetime

LINE = re.compile(r'(?P<client>\S+) \[(?P<time>[^]]+)\] "GET (?P<path>\S+)" (?P<size>\d+)')


def invent_log(count: int) -> list[str]:
    pick = random.Random(1).randrange
    return [
        f"10.0.{pick(8)}.{pick(256)} [{pick(1, 29):02}/Jan/2027:{pick(24):02}:{pick(60):02}:00] "
        f'"GET /item/{pick(500)}" {pick(50_000)}'
        for _ in range(count)
    ]


def parse(line: str) -> dict[str, str]:
    match = LINE.match(line)
    assert match
    request = match.groupdict()
    request["time"] = datetime.strptime(request["time"], "%d/%b/%Y:%H:%M:%S").isoformat()
    return request


def distinct_clients(requests: list[dict[str, str]]) -> list[str]:
    clients: list[str] = []
    for request in requests:
        if request["client"] not in clients:
            clients.append(request["client"])
    return clients


def archive(requests: list[dict[str, str]]) -> str:
    packed = gzip.compress(json.dumps(requests).encode())
    return hashlib.sha256(packed).hexdigest()


def main() -> None:
    requests = [parse(line) for line in invent_log(80_000)]
    busiest, hits = Counter(request["path"] for request in requests).most_common(1)[0]
    print(f"{len(distinct_clients(requests))} clients; {busiest} was asked for {hits} times")
    print(f"archived with checksum {archive(requests)[:12]}\n")


if __name__ == "__main__":
    main()
