r"""Planted: for each row of a page, BeautifulSoup searches the whole page again.

First: soup\.find\(
"""

from bs4 import BeautifulSoup

rows = "".join(f'<tr id="r{i}"><td><a href="#r{i}">{i}</a></td></tr>' for i in range(700))
soup = BeautifulSoup(f"<table>{rows}</table>", "html.parser")
for link in soup.find_all("a"):
    target = soup.find(id=link["href"][1:])
    link.string = target["id"]
