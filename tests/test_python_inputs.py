"""What pandas and NumPy users pass means what they think it does, or is refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import seqmine
from seqmine import SeqmineError
from tests.command import run

# The sequences' order, which is by first time, is the reverse of their ids'.
LOG = pd.DataFrame(
    {
        "sequence": range(1, 41),
        "time": range(40, 0, -1),
        "item": ["wait"] * 20 + ["fix"] * 20,
        "region": ["north", "south"] * 20,
        "left": ["yes"] * 20 + ["no"] * 20,
    }
)
BY_ID = LOG.set_index("sequence")


def labels(data):
    return dict(zip(data.sequence_ids(), data.label.texts(), strict=True))


@pytest.mark.parametrize(
    "given",
    [{"label": LOG["left"]}, {"attributes": LOG[["region"]]}, {"attributes": {"a": LOG["region"]}}],
)
def test_row_numbers_are_not_taken_for_ids(given):
    with pytest.raises(SeqmineError, match="may count rows"):
        seqmine.read(LOG, **given)


def test_an_index_may_repeat_an_id_but_not_contradict_itself():
    twice = pd.concat([BY_ID["left"], BY_ID["left"]])
    assert labels(seqmine.read(LOG, label=twice)) == labels(seqmine.read(LOG, label="left"))
    with pytest.raises(SeqmineError, match="an id twice"):
        seqmine.read(LOG, label=pd.concat([BY_ID["left"], BY_ID["region"]]))


def test_a_series_of_labels_goes_by_id_if_its_index_holds_ids():
    data, expected = seqmine.read(LOG), labels(seqmine.read(LOG, label="left"))
    by_position = pd.Series(list(expected.values()))
    for series in (BY_ID["left"], by_position):
        assert labels(seqmine.significant(data, label=series).data) == expected
    with pytest.raises(SeqmineError, match="by its index or by position"):
        seqmine.significant(data, label=BY_ID["left"].rename_axis(None))


def test_a_models_y_goes_by_position_whatever_its_index():
    features = seqmine.PatternFeatures("significant", positive="yes")
    features.fit([[item] for item in LOG["item"]], BY_ID["left"][::-1])
    assert features.patterns_.filter(favours="yes")["pattern"].to_list() == [[["fix"]]]


def test_segments_take_a_mapping_and_strata_refuse_one():
    sides = {"region": {number: "XY"[number > 20] for number in BY_ID.index}}
    found = seqmine.segments(LOG, by=sides, min_support=20).filter(pl.col("lift") > 1)
    pairs = {row["pattern"][0][0]: row["segment"]["region"] for row in found}
    assert pairs == {"wait": "X", "fix": "Y"}
    with pytest.raises(SeqmineError, match="strata takes names"):
        seqmine.significant(LOG, label="left", strata=sides)


def test_a_missing_column_is_blamed_on_the_option_that_named_it(tmp_path):
    with pytest.raises(SeqmineError, match=r"for by\..*Try: by='region'"):
        seqmine.segments(LOG, by="regio")
    with pytest.raises(SeqmineError, match=r"for strata\..*Try: strata='region'"):
        seqmine.significant(LOG, label="left", strata="regio")
    LOG.to_csv(path := tmp_path / "log.csv", index=False)
    ended = run("significant", path, "--label", "left", "--strata", "regio")
    assert ended.err.endswith("--label left --strata region\n") and "--by" not in ended.err


@pytest.mark.parametrize("kind", [list, set, np.array, pd.Series, pl.Series])
def test_where_takes_any_collection_of_values(kind):
    assert len(seqmine.read(LOG, where={"region": kind(["north", "west"])})) == 20
    with pytest.raises(SeqmineError, match="no value for 'region'"):
        seqmine.read(LOG, where={"region": kind([])})


def test_a_pickled_comparison_lists_only_the_sequences_that_it_compared():
    log = LOG.assign(left=LOG["left"].where(LOG["sequence"] > 5))
    found = seqmine.significant(log, label="left")
    loaded = pickle.loads(pickle.dumps(found))
    assert loaded.sequences(seqmine.read(log, label="left")).equals(found.sequences())
    assert len(found.sequences()) == found["support"].sum() == 35
    with pytest.raises(SeqmineError, match="no sequences"):
        seqmine.explain(loaded.data, loaded[0])


def test_a_result_is_selected_as_a_frame_is():
    found = seqmine.frequent(LOG[5:], min_support=1)
    common = found[:1].to_dicts()
    assert found[pl.col("support") > 15].to_dicts() == common
    assert found.filter(found.to_pandas()["support"] > 15).to_dicts() == common
    assert found.sort(by="support")[-1:].to_dicts() == common
    assert len(found.sequences(LOG)) == 40
    with pytest.raises(SeqmineError, match="to_polars"):
        found[["support", "share"]]
    with pytest.raises(SeqmineError, match="result itself"):
        seqmine.match(LOG, found.to_pandas())


def test_numpy_durations_and_fractional_times_are_exact():
    log = {"sequence": [1, 1], "time": ["2024-01-13", "2024-01-14"], "item": ["a", "b"]}
    day = np.timedelta64(1, "D").astype("m8[ns]")
    assert [seqmine.explain(log, "a -> b", max_gap=gap).support for gap in (day, day - 1)] == [1, 0]
    events = seqmine.explain(log | {"time": [0.009, 0.013]}, "a -> b").events
    assert events["time"].to_list() == [0.009, 0.013]


def test_info_speaks_python_in_python(tmp_path):
    LOG.to_csv(path := tmp_path / "log.csv", index=False)
    text = repr(seqmine.info(path))
    assert "seqmine.frequent(data" in text and "--" not in text
    assert "seqmine frequent " in run("info", path).out


def test_a_window_whose_findings_have_gone_says_so(tmp_path):
    stream = seqmine.Stream(window=40, positive="left", gone=True, scope="window")
    for sequence in [["a", "b"]] * 20 + [["a", "a"]] * 20:
        stream.push(sequence, "left")
        found = stream.push(["a", "a"], "stayed")
    found.write(tmp_path / "gone.html")
    assert "and have gone" in (tmp_path / "gone.html").read_text()


@pytest.mark.parametrize(
    "select",
    [
        lambda column: column.sort(descending=True),
        lambda column: column.unique(),
        lambda column: column.sample(fraction=1, shuffle=True),
        lambda column: column.shuffle(),
        lambda column: column.gather_every(2),
    ],
)
def test_a_reordered_pattern_column_keeps_its_limits(select):
    log = [["a", "b"], ["a", "x", "x", "b"], ["a", "x", "b"]]
    found = seqmine.frequent(log, min_support=1, max_gap=1)
    supports = {str(row["pattern"]): row["support"] for row in found}
    chosen = select(found["pattern"])
    expected = [supports[str(pattern)] for pattern in chosen.to_list()]
    assert seqmine.match(log, chosen).sum(axis=0).tolist() == expected


@pytest.mark.parametrize("given", [10.0, [10.0], np.array([10.0], np.float32), pd.Series([10.0])])
def test_an_item_given_as_a_whole_float_names_that_item(given):
    found = seqmine.frequent([[10.0, 2.5], [10.0, 2.5]], min_support=2, exclude=given)
    assert found["pattern"].to_list() == [[["2.5"]]]
