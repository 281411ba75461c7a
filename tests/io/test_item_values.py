"""The files of profits and weights."""

import pytest

import seqmine
from tests.io.plain import read_text, utilities
from tests.io.test_forms import workbook
from tests.messages import refused

LOG = "sequence,item\n1,a\n1,é\n"


def profits(folder, text, name="profits.csv", log=LOG, **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return utilities(read_text(folder, log, profits=folder / name, **options))


@pytest.mark.parametrize(
    "text",
    [
        "item,weight,profit\na,9,1.25\né,9,2\n",
        ",profit\na,1.25\né,2\n",
        ",0\na,1.25\né,2\n",
        '"","x"\n"a",1.25\n"é",2\n',
        "item,profit\na,1.250\né,2\nz,NA\ny,1\ny,2\nx,5%\n",
        "Prices, 2024\nProduct;Margin\na;1,25\né;2,0\n",
        "item;profit\na;1,250\né;2\nunused;0,5\n",
        "a,1.25\nA,1.25\né,2\n",
    ],
)
@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_profits_read_alike_whatever_the_log_uses(tmp_path, text, decimal):
    assert profits(tmp_path, text, decimal=decimal) == [1.25, 2]


def test_rows_like_a_missing_header_are_data(tmp_path):
    assert profits(tmp_path, "1,2\n2,1\n", log="sequence,item\n1,1\n1,2\n") == [2, 1]


def test_a_json_object_is_a_mapping(tmp_path):
    assert profits(tmp_path, '{\n"a": 1.125,\n"é": 2}', "p.json", decimal="comma") == [1.125, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,weight,unit profit\na,1,2\né,1,2\n", "Name the columns item and profit"),
        ("item,price,cost,margin\na,3,2,1\né,3,2,1\n", "Name the columns item and profit"),
        ("a 1.5\né 2\n", "Put a comma"),
        ("item,profit\na,15%\né,2\n", "'15%' is a percentage"),
        ("a,1\né,2\n".encode("cp1252"), "--values-encoding cp1252"),
    ],
)
def test_doubtful_profits_are_refused(tmp_path, text, message):
    with refused(message):
        profits(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_each_file_has_its_own_encoding(tmp_path, encoding):
    text = "a,1\né,2\n"
    assert profits(tmp_path, text, log=LOG.encode(encoding), encoding=encoding) == [1, 2]
    assert profits(tmp_path, text.encode(encoding), values_encoding=encoding) == [1, 2]


def test_a_sheet_is_taken_only_if_it_is_certain(tmp_path):
    prices, rows = [["item", "price"], ["a", 9], ["é", 9]], [["a", 1.125], ["é", "2,5"]]
    path = workbook(tmp_path, Prices=prices, Margins=[["product", "margin"], *rows])
    with refused(r"'Prices', 'Margins'\. Name the columns item and prof"):
        read_text(tmp_path, LOG, profits=path)
    path = workbook(tmp_path, Prices=prices, Margins=[["item", "profit"], *rows])
    assert utilities(read_text(tmp_path, LOG, profits=path)) == [1.125, 2.5]


def test_a_sheet_needs_no_header(tmp_path):
    path = workbook(tmp_path, Data=[["a", 1.125], [], ["é", "2,5"]])
    assert utilities(read_text(tmp_path, LOG, profits=path)) == [1.125, 2.5]


def weights(source, **options):
    found = seqmine.weighted([["a"], ["b"]] * 20, weights=source, min_support=1, **options)
    return {row["pattern"][0][0]: row["weight"] for row in found}


def test_weights_may_be_percentages(tmp_path):
    (tmp_path / "weights.csv").write_text("a;15%\nb;7,5 %\n")
    assert weights(tmp_path / "weights.csv") == {"a": 0.15, "b": 0.075}


def test_the_default_weight():
    with refused(r"lacks 'b'.*--default-weight"):
        weights({"a": 2})
    assert weights({"a": 2.5}, default_weight=0.125) == {"a": 2.5, "b": 0.125}
    assert weights({"a": 2}, default_weight=0, weight_range=(1, 3)) == {"a": 3, "b": 1}
    with refused("lacks 'a', 'b'"):
        weights({"other": 2}, default_weight=1)


def test_a_result_cannot_replace_its_weights(tmp_path):
    (path := tmp_path / "weights.csv").write_text("a,1\n")
    with refused("it is an input"):
        seqmine.weighted([["a"]], weights=path, min_support=1).write(path)
    assert path.read_text() == "a,1\n"
