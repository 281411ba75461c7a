import dataclasses
import datetime
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import seqmine
from seqmine import PatternFeatures
from seqmine.synthetic.planted import CHURN_PATH, SHOP_COLUMNS
from tests.messages import refused
from tests.random_logs import ITEMS, choice_options, random_log, seeded, some, store_of


@pytest.fixture(scope="module")
def shop():
    return seqmine.read(seqmine.generate("shop", sequences=600), **SHOP_COLUMNS)


def assert_agrees(data, found):
    matrix = seqmine.match(data, found)
    assert matrix.shape == (len(data), len(found))
    assert matrix.sum(axis=0).tolist() == found["support"].to_list()
    return len(found)


@pytest.mark.parametrize("miner", ["frequent", "utility", "weighted", "segments", "rules"])
def test_columns_add_up_to_each_miners_supports(miner):
    checked = 0
    for rng in seeded():
        log, depth = random_log(rng, events=6, negative=True)
        traits = {name: rng.choices(["x", "y", None], k=len(log)) for name in ("p", "q")}
        data = store_of(log, depth, attributes=traits)
        options = choice_options(rng) | {"min_support": rng.randint(1, 3)}
        if miner == "weighted":
            options["weights"] = {item: rng.randint(1, 4) / 2 for item in ITEMS}
        checked += assert_agrees(data, getattr(seqmine, miner)(data, **options))
    assert checked > 200


def test_a_periodic_pattern_counts_where_it_qualifies():
    checked = 0
    for rng in seeded():
        dated = rng.random() < 0.5
        data = store_of(random_log(rng, depth=0, events=16)[0], dated=dated)
        tests = some(rng, 0.5, max_period=[2, 5], max_std=[1, 1.5])
        tests = {name: f"{value}d" if dated else value for name, value in tests.items()}
        ratios = [0.1, Fraction(1, 3), Fraction(5, 6)]
        tests |= some(rng, 0.4, min_support_ratio=ratios, min_utility_ratio=ratios)
        found = seqmine.periodic(data, min_sequences=1, min_occurrences=rng.randint(1, 3), **tests)
        checked += assert_agrees(data, found)
    assert checked > 200


@pytest.mark.parametrize(
    "options",
    [{}, {"max_gap": "60d"}, {"first": 3}, {"first": "90d"}, {"first": datetime.timedelta(90)}],
)
def test_significant_patterns_are_matched_up_to_the_same_landmark(shop, options):
    found = seqmine.significant(shop, max_length=2, min_support="2%", **options)
    assert assert_agrees(shop, found)
    positives = seqmine.match(shop, found)[shop.label.codes == 1].sum(axis=0)
    assert positives.tolist() == found["support_positive"].to_list()


def test_new_data_has_its_own_items_and_time_scale():
    def log(times, items):
        return pl.DataFrame({"sequence": [1, 1, 2, 2], "time": times, "item": list(items)})

    found = seqmine.frequent(log([0, 1, 0, 1], "bdbc"), min_support=1, max_gap=1.5)
    assert found.to_polars(text=True)["pattern"].to_list() == ["b", "c", "d", "b -> c", "b -> d"]
    new = log([0.0, 1.5, 0.0, 1.6], "bdbd").vstack(log([0.0] * 4, "aaaa"))
    assert seqmine.match(new, found).toarray().tolist() == [[1, 0, 1, 0, 1], [1, 0, 1, 0, 0]]
    assert seqmine.match(new, found, max_gap=2).toarray()[:, 4].tolist() == [1, 1]


def test_patterns_can_be_text_or_lists():
    data = [[["a", "b"], ["c"]], [["c"], ["a"]], []]
    patterns = ["(b, a) -> c", [["c"], ["a"]], "z -> a", "c"]
    assert seqmine.match(data, patterns).toarray().tolist() == [[1, 0, 0, 1], [0, 1, 0, 1], [0] * 4]
    assert seqmine.match(data, []).shape == (3, 0)
    assert seqmine.match(data, ["z"]).toarray().tolist() == [[0]] * 3


def test_a_segment_matches_by_value_in_new_data():
    def visits(cities):
        table = pl.DataFrame({"sequence": range(len(cities)), "item": "a", "city": cities})
        return seqmine.read(table, attributes="city")

    features = PatternFeatures("segments", min_support=1).fit(visits(["Oslo", "Rome"]))
    assert list(features.get_feature_names_out()) == ["(all): a", "city=Oslo: a", "city=Rome: a"]
    matrix = features.transform(visits(["Rome", None, "Bern"]))
    assert matrix.toarray().tolist() == [[1, 0, 1], [1, 0, 0], [1, 0, 0]]
    with refused("attribute 'city'"):
        features.transform([["a"]])


def test_cross_validation_mines_each_training_fold():
    # The planted path alone scores about 0.66. Smaller folds stray from that by chance.
    shop = seqmine.read(seqmine.generate("shop", sequences=2100), **SHOP_COLUMNS)
    pipeline = make_pipeline(PatternFeatures("significant", max_length=2), LogisticRegression())
    folds = cross_validate(
        pipeline, shop, shop.label.codes, cv=3, scoring="roc_auc", return_estimator=True
    )
    assert folds["test_score"].min() > 0.6
    for fitted in folds["estimator"]:
        assert fitted[0].patterns_.data_description[0].startswith("Read 1,400 sequences")
        assert CHURN_PATH.row_in(fitted[0].patterns_) == 1


def build_target(data):
    """The labels, indexed by integer id, in the order of `data`."""
    index = pd.Index(data.sequence_ids().cast(int).to_list(), name="customer")
    return pd.Series(data.label.codes, index)


@pytest.fixture(scope="module")
def shuffled_shop(shop):
    ids = pl.Series(np.random.default_rng(0).permutation(len(shop)) + 1)
    return dataclasses.replace(shop, ids=ids)


@pytest.mark.parametrize("miner", ["significant", "frequent"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y,
        lambda y: y.to_frame(),
        lambda y: y.rename_axis(None),
        lambda y: y.rename(index=str).rename_axis(None),
        lambda y: y.rename(index=float),
    ],
)
def test_a_target_indexed_by_id_in_another_order_is_refused(shuffled_shop, miner, convert):
    with refused("in another order than X"):
        PatternFeatures(miner).fit(shuffled_shop, convert(build_target(shuffled_shop).sort_index()))


def test_cross_validation_refuses_a_misaligned_target_and_accepts_the_advice(shuffled_shop):
    def compute_scores(y):
        pipeline = make_pipeline(PatternFeatures(top=20, max_length=2), LogisticRegression())
        folds = cross_validate(pipeline, X, y, cv=2, scoring="roc_auc", error_score="raise")
        return folds["test_score"].tolist()

    X = shuffled_shop
    y = build_target(X).sort_index()
    with refused(r"y = y.rename\(index=str\).loc\[list\(X.sequence_ids\(\)\)\]"):
        compute_scores(y)
    expected = compute_scores(X.label.codes)
    assert compute_scores(y.rename(index=str).loc[list(X.sequence_ids())]) == expected
    assert compute_scores(pd.Series(X.label.codes)) == expected


def test_a_target_is_checked_against_a_series_composite_ids_and_session_owners():
    features = PatternFeatures(min_support=1)
    series = pd.Series({"ann": ["a"], "bob": ["b"]})
    log = pl.DataFrame({"sequence": ["bob", "ann"], "site": 1, "time": [1, 2], "item": "a"})
    for X, keys in [
        (series, ["ann", "bob"]),
        (seqmine.read(log, sequence=["sequence", "site"]), [("bob", 1), ("ann", 1)]),
        (seqmine.read(log, session_gap=5), ["bob", "ann"]),
    ]:
        y = pd.Series(dict(zip(keys, [0, 1], strict=True)))
        assert len(features.fit(X, y).patterns_)
        with refused("in another order than X"):
            features.fit(X, y[::-1])


def test_a_grid_search_tunes_the_miner_on_plain_lists():
    sequences, labels = [["a", "b"], ["b", "a"]] * 6, ["up", "down"] * 6
    forest = RandomForestClassifier(5, random_state=0)
    pipeline = make_pipeline(PatternFeatures(min_support=2), forest)
    search = GridSearchCV(pipeline, {"patternfeatures__max_length": [1, 2]}, cv=2)
    search.fit(sequences, labels)
    assert search.best_params_ == {"patternfeatures__max_length": 2}
    saved = pickle.loads(pickle.dumps(search.best_estimator_))
    assert saved.predict([["x", "b", "a"]]).tolist() == ["down"]


def test_misuse_is_named():
    features = PatternFeatures(min_support=5)
    assert clone(features).get_params() == {"miner": "frequent", "min_support": 5}
    with pytest.raises(NotFittedError):
        features.transform([["a"]])
    with refused("no pattern"):
        features.fit([["a"]])
    with refused("row for each event"):
        features.fit(pl.DataFrame({"sequence": [1], "item": ["a"]}))
    with refused("one label for each"):
        PatternFeatures("significant").fit([["a"], ["b"]], np.zeros(3))
    with refused("list of patterns"):
        seqmine.match([["a"]], "a")
    with refused("same levels"):
        seqmine.match([["a"]], seqmine.frequent([[[["a"]]]], min_support=1))


def test_a_periodic_threshold_is_matched_exactly():
    just_above_half = Fraction(10**9 + 1, 2 * 10**9)
    data = seqmine.read([list("aabb"), list("aaab")])
    found = seqmine.periodic(data, min_sequences=1, min_support_ratio=just_above_half)
    assert seqmine.match(data, found).toarray().tolist() == [[0], [1]]


def test_a_misspelt_parameter_is_refused():
    with refused("Did you mean max_length"):
        PatternFeatures().set_params(max_lenght=2)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_output_can_be_a_frame(library):
    features = PatternFeatures(min_support=2).set_output(transform=library)
    frame = clone(features).fit_transform([["a", "b"], ["a", "b"], ["b"]])
    assert list(frame.columns) == ["b", "a", "a -> b"]
    assert frame["a -> b"].to_list() == [1, 1, 0]


# The other checks feed in matrices of numbers, which are not sequences.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_get_params_invariance",
        "check_estimators_unfitted",
        "check_transformers_unfitted",
        "check_get_feature_names_out_error",
        "check_mixin_order",
        "check_set_params",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
    ],
)
def test_scikit_learns_own_checks(check):
    assert getattr(estimator_checks, check)("PatternFeatures", PatternFeatures(top=5)) is None
