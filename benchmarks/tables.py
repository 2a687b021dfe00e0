"""Markdown tables, printed a row at a time, as each is measured."""


def header(*names):
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(names, rows):
    header(*names)
    for cells in rows:
        row(*cells)
