"""Converting the rows of a text table on all cores, with pyarrow.

`Layout.read` defines what a table holds. pyarrow rounds as it does, and stands in for it in each
block of lines that has nothing unusual. So the result is the same without pyarrow, only slower.
"""

import io
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec

import numpy as np

from pynmfr.errors import NMFValueError
from pynmfr.io.cells import MISSING, as_label
from pynmfr.io.columns import Text
from pynmfr.io.layout import Body, Layout
from pynmfr.io.textfiles import TextFile, split_lines

# Characters in a block. pyarrow spends time on each column of each block, so wide ones are larger.
_LEAST_BLOCK, _BLOCK_PER_COLUMN, _LARGEST_BLOCK = 2**20, 2**12, 2**26
_MOST_COLUMNS = 2**15  # beyond this it is no faster than Python, and takes much more memory


def _usual_block(block: str, layout: Layout, sep: str, decimal: str) -> Body | None:
    import pyarrow as pa
    from pyarrow import csv

    data = block.encode()
    # Columns that are spare, after a separator at the end of each line, have to be empty.
    first_line = block[: block.find("\n")].rstrip("\r")
    spare = range(layout.width, first_line.count(sep) + 1) if first_line.endswith(sep) else range(0)
    as_text = {*layout.text, *spare}
    kinds = {
        str(j): pa.string() if j in as_text else pa.float64()
        for j in range(layout.width + len(spare))
    }
    # Between spaces no cell is empty.
    missing = MISSING - {""} if sep == " " else MISSING
    try:
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=[*kinds]),
            csv.ParseOptions(delimiter=sep),
            csv.ConvertOptions(column_types=kinds, null_values=[*missing], decimal_point=decimal),
        )
    except ValueError:
        return None
    if any(any(table.column(j).to_pylist()) for j in spare):
        return None
    table = table.select(range(layout.width)) if spare else table
    text = {j: table.column(j).to_pylist() for j in layout.text}
    for cells in text.values():
        joined = "\0".join(["", *cells, ""])
        if any(mark in joined for mark in ("\n", "\r", ' "', *["\0\0"] * (sep == " "))):
            return None
    if 0 in text and any(not cell.strip() or cell[0] in "#!" for cell in text[0]):
        return None  # perhaps a comment or an empty row
    blank = pa.array(np.zeros(len(table)))
    for j in text:
        table = table.set_column(j, str(j), blank)
    (batch,) = table.combine_chunks().to_batches()
    numbers = batch.to_tensor(null_to_nan=True).to_numpy()
    if 0 not in text and np.isnan(numbers).all(axis=1).any():
        return None
    return numbers, {j: [*map(as_label, cells)] for j, cells in text.items()}


def _converted_blocks(file: TextFile, layout: Layout, sep: str, decimal: str) -> Iterator[Body]:
    from pyarrow import cpu_count

    def convert(block: str) -> Body:
        usual = None if block.isspace() else _usual_block(block, layout, sep, decimal)
        lines = () if usual else io.StringIO(block, newline="")
        return usual or layout.read(split_lines(lines, sep, layout.start), decimal)

    size = min(max(_LEAST_BLOCK, _BLOCK_PER_COLUMN * layout.width), _LARGEST_BLOCK)
    pending: deque[Future[Body]] = deque()
    with file.open(layout.start - 1) as stream, ThreadPoolExecutor(cpu_count()) as threads:
        while block := stream.read(size) + stream.readline():
            pending.append(threads.submit(convert, block))
            if len(pending) > cpu_count():  # so that the text is never all in memory
                yield pending.popleft().result()
        yield from (job.result() for job in pending)


def _joined(blocks: Iterable[Body], layout: Layout) -> Body:
    numbers = bytearray()  # which grows in place, so the matrix is never held twice
    text: Text = {j: [] for j in layout.text}
    for values, columns in blocks:
        numbers += values.data
        for j, cells in columns.items():
            text[j] += cells
    return np.frombuffer(numbers).reshape(-1, layout.width), text


def read_body(file: TextFile, layout: Layout, sep: str, decimal: str) -> Body:
    """Read all rows of a table."""
    if find_spec("pyarrow") and layout.width <= _MOST_COLUMNS:
        # A block does not know its line numbers, and may end within a quoted cell.
        with suppress(NMFValueError):
            return _joined(_converted_blocks(file, layout, sep, decimal), layout)
    return layout.read(file.records(sep), decimal)
