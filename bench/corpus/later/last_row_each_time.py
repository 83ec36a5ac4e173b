r"""Planted: openpyxl looks at every cell to find the last row, and this asks before each new row.

First: max_row
Never: waits|waiting
"""

import io

import openpyxl


def add_order(sheet: openpyxl.worksheet.worksheet.Worksheet, number: int) -> None:
    row = sheet.max_row + 1
    for column in range(1, 7):
        sheet.cell(row, column, f"order {number}" if column == 1 else number * column)


book = openpyxl.Workbook()
for number in range(4000):
    add_order(book.active, number)
book.save(io.BytesIO())
