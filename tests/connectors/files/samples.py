"""The same events in each format."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet


def as_csv(events, delimiter=","):
    text = io.StringIO()
    rows = [events[0], *map(dict.values, events)]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def as_json_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def as_array(events):
    return json.dumps(events, indent=1).encode()


def as_parquet(events):
    pa.parquet.write_table(pa.Table.from_pylist(events), buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(list(row))
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def as_workbook(events):
    return workbook(Events=[events[0], *map(dict.values, events)])


FORMATS = [as_csv, as_json_lines, as_array, as_parquet, as_workbook]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)
