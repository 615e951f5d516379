"""Every kind of label and of column comes back as it was saved."""

import datetime as dt
import json
import zipfile
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import pynmfr as p
from tests.matrices import X

# The clocks go back within these hours, so one local time occurs twice.
AUTUMN = pd.date_range("2020-10-25 01:00", periods=4, freq="h", tz="Europe/Paris")
MONTHS = pd.period_range("2020-01", periods=4, freq="M")
SCALARS = [
    *(b"\xff\0", Decimal("1.10"), Fraction(1, 3), 1 + 2j, UUID(int=7), 2**70, True, "\udc80"),
    *(dt.date(1500, 1, 2), dt.time(1, 2, 3, 4), dt.timedelta(-1, 2, 3), dt.datetime(9999, 1, 2)),
    dt.datetime(2020, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")),
    *(AUTUMN[1], AUTUMN[2], MONTHS[0], pd.Timedelta(1), pd.Timestamp(1), pd.Interval(0, 1, "both")),
    *(np.datetime64(1, "ns"), np.timedelta64(1, "M"), np.longdouble(1) / 3),
    *(frozenset([1]), (MONTHS[0], (b"a", None))),
]
LABELS = {
    "periods": MONTHS,
    "periods with a gap": pd.PeriodIndex(["2020Q1", None, "2020Q3", "2021Q1"], freq="Q-MAR"),
    "fortnights": pd.period_range("2020-01-01", periods=4, freq="2W"),
    "intervals": pd.interval_range(0, 4, closed="left"),
    "intervals with a gap": pd.IntervalIndex.from_tuples([(0, 1), None, (1, np.inf), (2, 3)]),
    "intervals in a zone": pd.IntervalIndex.from_arrays(AUTUMN, AUTUMN.shift(1)),
    "bins": pd.CategoricalIndex(pd.cut([1, 5, np.nan, 9], 3)),
    "zoned": AUTUMN,
    "UTC with a gap": pd.DatetimeIndex(["2020", None, "2021", "2022"], tz="UTC").as_unit("s"),
    "offset": AUTUMN.tz_convert(dt.timezone(dt.timedelta(hours=5.5))),
    "month ends": pd.date_range("2020", periods=4, freq="ME", unit="ms"),
    "durations": pd.timedelta_range(0, periods=4, freq="90s"),
    "dates": pd.Index([dt.date(2020, 1, day) for day in range(1, 5)]),
    "times as objects": pd.Index(list(AUTUMN), dtype=object),
    "text as objects": pd.Index(["a", np.nan, "nan", None], dtype=object),
    "text": pd.Index(["a", np.nan, "nan", "1"]),
    "string": pd.Index(["a", None, "<NA>", "1"], dtype="string"),
    "nullable integers": pd.Index([2**62 + 1, None, 1, 2], dtype="Int64"),
    "nullable flags": pd.Index([True, None, False, True], dtype="boolean"),
    "nullable floats": pd.Index([0.1, None, 1, 2], dtype="Float32"),
    "unsigned": pd.Index([2**63, 1, 2, 3], dtype="uint64"),
    "complex": pd.Index([1j, 2, 3, 4]),
    "bytes": pd.Index([b"a", b"\xff", b"", b"a\0"]),
    "decimals": pd.Index([Decimal("1.10"), Decimal("Infinity"), None, Decimal(2)]),
    "tuples": pd.Index([(1, 2), (1, 3), (2, 2), (2, 3)], tupleize_cols=False),
    "ordered periods": pd.CategoricalIndex(MONTHS, MONTHS[::-1], ordered=True),
}


def reloaded(x, folder):
    p.save(x, folder / "x.nmf")
    return p.load(folder / "x.nmf")


@pytest.mark.parametrize("kind", LABELS)
def test_saved_labels_and_columns_keep_their_values_and_their_type(kind, tmp_path):
    labels = LABELS[kind].rename(("name", 1))
    assert getattr(reloaded(labels, tmp_path), "freq", None) == getattr(labels, "freq", None)
    levels = pd.MultiIndex.from_arrays([labels, [1, 1, None, 2]], names=["a", None])
    frame = pd.DataFrame({"a": pd.Series(labels, dtype=labels.dtype), "b": 1}).set_axis(levels)
    model = p.nmfModel(W=pd.DataFrame(X[:4, :2], labels))
    model.misc |= {"frame": frame, "turned": frame[["b"]].T, "none": frame[:0]}
    back = reloaded(model, tmp_path)
    pd.testing.assert_index_equal(back.features, model.features, exact=True)
    for name, table in model.misc.items():
        pd.testing.assert_frame_equal(back.misc[name], table, check_exact=True)


@pytest.mark.parametrize("kind", ["periods", "bins", "zoned", "durations", "dates", "bytes"])
def test_saved_fixed_terms_keep_their_variables(kind, tmp_path):
    variable = pd.Series(LABELS[kind].dropna()[:2].repeat(4))
    res = p.nmf("V ~ g", 2, data={"V": X, "g": variable}, seed=1, maxIter=2)
    pd.testing.assert_frame_equal(p.cterms(reloaded(res, tmp_path)), p.cterms(res))


@pytest.mark.parametrize("value", SCALARS, ids=ascii)
def test_saved_single_values_keep_their_type(value, tmp_path):
    (back,), (label,) = reloaded(
        [[value], pd.Index([value], dtype=object, tupleize_cols=False)], tmp_path
    )
    assert (type(back), back, str(back), label) == (type(value), value, str(value), value)


def test_saved_arrays_keep_their_objects_and_their_mask(tmp_path):
    objects, masked = np.array([["a", None], [1, b"x"]], object), np.ma.array([1, 2], mask=[0, 1])
    back = reloaded([objects, masked, pd.array([1, None])], tmp_path)
    assert [list(array) for array in back[0]] == objects.tolist()
    assert (back[1].tolist(), back[2].tolist()) == ([1, None], [1, pd.NA])


def test_a_saved_time_zone_from_dateutil_keeps_its_local_times(tmp_path):
    back = reloaded(AUTUMN.tz_convert("dateutil/Europe/Paris"), tmp_path)
    assert list(map(str, back)) == list(map(str, AUTUMN))


class Opaque:
    def __repr__(self):
        return "opaque"


def test_what_could_not_be_read_back_is_refused_when_it_is_saved(tmp_path):
    with pytest.warns(p.NMFWarning, match="not data"), pytest.raises(p.NMFError, match="Nothing"):
        p.save(pd.Categorical([Opaque(), Opaque()]), tmp_path / "x.nmf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("values", "dtype"),
    [(["<Period('2020-01', 'M')>"], "period[M]"), (["a", None], "str"), ([1], "int64[pyarrow]")],
)
def test_labels_of_a_type_that_cannot_be_restored_still_open(values, dtype, tmp_path):
    index = {"type": "index", "values": values, "dtype": dtype, "name": None}
    with zipfile.ZipFile(tmp_path / "x.nmf", "w") as archive:
        archive.writestr("pynmfr.json", json.dumps({"format": 1, "contents": index}))
    assert [None if pd.isna(label) else label for label in p.load(tmp_path / "x.nmf")] == values
