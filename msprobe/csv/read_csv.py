"""read_csv.py FILE COLUMN...: sends some columns of a CSV file to csv_reader.cc.

Each field ends in a NUL. First come "delimiter" and that character, then for each row its line
number and its cells, and last "end", or else "error" and a message.
"""

import csv
import sys
from collections.abc import Iterator
from typing import TextIO

DELIMITERS = ",;\t|"
# Of titles and blank rows above the header.
MAX_LEADING_LINES = 100
AS_WRITTEN = "use the file as it was written"


class UnreadableError(Exception):
    pass


def plain(title: str) -> str:
    return "".join(title.lstrip("\ufeff").split()).casefold()


def find_header(file: TextIO, column: str) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its titles."""
    for number in range(1, MAX_LEADING_LINES + 1):
        line = file.readline(csv.field_size_limit())
        if "\0" in line:
            raise UnicodeError
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            titles = [plain(cell) for cell in cells]
            if len(titles) > 1 and plain(column) in titles:
                return number, delimiter, titles
    raise UnreadableError(f"no header has the column '{column}'; name a CSV file of a check")


def records(file: TextIO, columns: list[str]) -> Iterator[list[str]]:
    header_line, delimiter, titles = find_header(file, columns[0])
    for column in columns:
        if (count := titles.count(plain(column))) != 1:
            raise UnreadableError(
                f"the header has the column '{column}' {count} times; {AS_WRITTEN}"
                if count
                else f"the header has no column '{column}'; check that it is the right one of the "
                "result and details files, and save it as CSV UTF-8"
            )
    places = [titles.index(plain(column)) for column in columns]
    first, width = places[0], len(titles)
    # msprobe leaves out an empty message, and so do spreadsheets.
    least = max(place for place in places if titles[place] != "message") + 1
    yield ["delimiter", delimiter]

    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = header_line + 1
    try:
        for row in reader:
            number, start = start, header_line + reader.line_num + 1
            if not any(map(str.strip, row)):
                continue
            if len(row) < least or any(map(str.strip, row[width:])):
                raise UnreadableError(
                    f"line {number}: the row has {len(row)} cells and the header {width}; "
                    f"delete the row if it is cut short or a note, or {AS_WRITTEN}"
                )
            row += [""] * (width - len(row))
            # Files that were joined end to end repeat their header.
            if "." in row[first] or plain(row[first]) != titles[first]:
                yield [str(number), *[row[place] for place in places]]
    except csv.Error as error:
        raise UnreadableError(
            f"line {start}: {error}; delete the row if it is cut short, or {AS_WRITTEN}"
        ) from error


def main(path: str, *columns: str) -> None:
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as out:

        def send(fields: list[str]) -> None:
            text = "\0".join(fields) + "\0"
            if text.count("\0") != len(fields):
                raise UnreadableError(f"line {fields[0]}: it has a NUL byte; {AS_WRITTEN}")
            out.write(text)

        try:
            with open(path, encoding="utf-8-sig", newline="") as file:
                for record in records(file, list(columns)):
                    send(record)
            send(["end"])
        except UnicodeError:
            send(["error", "it is not UTF-8 text, but perhaps GBK or UTF-16; save it as CSV UTF-8"])
        except OSError as error:
            send(["error", f"{error.strerror}; name a CSV file that you may read"])
        except (UnreadableError, csv.Error) as error:
            send(["error", str(error)])


if __name__ == "__main__":
    main(*sys.argv[1:])
