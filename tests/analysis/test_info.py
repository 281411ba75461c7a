import datetime
import json
import random
import shlex

import polars as pl
import pytest

import seqmine
from seqmine.analysis import guesses
from tests.command import run_line
from tests.locations import DATA, EXAMPLES, needs_data
from tests.messages import refused
from tests.random_logs import random_log, seeded, store_of

pytestmark = pytest.mark.usefixtures("in_empty_folder")

EXPORT_NAMES = {"sequence": "Customer No", "time": "Order date", "item": "Product"}
EXPORT_NAMES |= {"quantity": "Qty", "price": "Unit price"}


@pytest.fixture(scope="module")
def export():
    return seqmine.generate("shop", sequences=500).rename(EXPORT_NAMES)


def found_by(python, data):
    return eval(python, {"seqmine": seqmine, "data": data})


def test_columns_are_guessed_when_none_is_named(export):
    described = seqmine.info(export)
    assert described.guessed == EXPORT_NAMES | {
        "attributes": described.guessed["attributes"],
        "label": "churned",
    }
    assert set(described.guessed["attributes"]) == {"region", "age"}
    assert seqmine.read(export, **described.guessed).describe() == described.data.describe()


def test_named_columns_are_never_overruled(export):
    assert "item" not in seqmine.info(export, item="region").guessed
    named = seqmine.info(export, sequence="Customer No", item="Product", attributes="age")
    assert (named.guessed, named.data.times) == ({}, None)
    with refused("no column 'Prodct'"):
        seqmine.info(export, item="Prodct")


def test_a_wrong_guess_is_named_in_the_error(export):
    prices = pl.Series("Unit price", ["1"] * (len(export) - 1) + ["free"])
    with refused(r"(?s)'free'.*guessed.*--price 'Unit price'"):
        seqmine.info(export.with_columns(prices))


def test_a_label_that_later_rows_rule_out_is_not_used(export, monkeypatch):
    monkeypatch.setattr(guesses, "_SAMPLE_ROWS", 1000)
    conflict = export[-1].with_columns(churned=pl.lit("maybe"))
    table = pl.concat([export.cast({"churned": pl.String}), conflict])
    assert seqmine.info(table).guessed == EXPORT_NAMES


def test_sizes_items_and_outliers():
    start = datetime.datetime(2024, 1, 1)
    rows = [
        (s, start + datetime.timedelta(s + 2 * n), "ab"[n], 1) for s in range(9) for n in (0, 1)
    ]
    rows += [(9, datetime.datetime(1970, 1, 1), "a", 5000), (None, start, "a", 1)]
    table = pl.DataFrame(rows, ["sequence", "time", "item", "utility"], orient="row")
    described = seqmine.info(table)
    assert described.items.rows() == [("a", 10, 1, 10, 5009), ("b", 9, 0.9, 9, 9)]
    assert described.sizes["min", "max"].rows() == [(1, 2), (1, 2), (1, 1), (2, 2)]
    assert described.outliers.rows() == [
        ("large utility", 1, "5,000", "9", "a"),
        ("stray date", 1, "1970-01-01", "9", "a"),
    ]
    summary = json.loads(described.to_json())
    assert (summary["utility"], summary["left_out"]) == (5018, {"no sequence": 1})
    assert summary["last_time"] == "2024-01-11T00:00:00"


def suggested_commands(path):
    status, output, _ = run_line(f"seqmine info {shlex.quote(str(path))}")
    assert status == 0
    return [line for line in output.splitlines() if line.startswith("seqmine ")]


def assert_each_finds_a_screenful(commands):
    for command in commands:
        status, output, errors = run_line(f"{command} --format jsonl")
        assert status == 0, errors
        if command.split()[1] == "rules" and not output:
            assert "No rule is more than chance" in errors
        elif command.split()[1] not in ("significant", "discover"):
            assert 0 < len(output.splitlines()) <= 500 or "explain" in command, command


def test_the_printed_commands_run_as_pasted(export):
    export.write_csv("my orders.csv", separator=";")
    commands = suggested_commands("my orders.csv")
    assert [command.split()[1] for command in commands] == [
        *("discover", "frequent", "utility", "utility", "periodic", "rules", "segments"),
        *("significant", "explain"),
    ]
    assert_each_finds_a_screenful(commands)


@needs_data
@pytest.mark.parametrize("name", ["events/sepsis.csv", "plain/BMS1.txt", "utility/SIGN.txt"])
def test_the_commands_suit_public_data(name):
    assert_each_finds_a_screenful(suggested_commands(DATA / name))


def test_every_suggestion_finds_something_in_any_log():
    for rng, _ in zip(seeded(), range(60), strict=False):
        log, depth = random_log(rng, events=12, negative=True)
        cities = {"city": rng.choices(["x", "y", None], k=len(log))}
        data = store_of(log, depth, dated=rng.random() < 0.5, attributes=cities)
        described = seqmine.info(data)
        assert "What was read" in repr(described)
        for python in described.commands["python"]:
            if not any(name in python for name in ("discover", "rules", "segments")):  # null logs
                found = found_by(python, data)
                assert found.support if "explain" in python else len(found), python


def test_many_equal_pairs_do_not_explode():
    data = seqmine.read([list(map(str, range(300)))] * 2)
    assert len(found_by(seqmine.info(data).commands["python"][1], data)) == 20


def test_near_steps_are_suggested_when_everything_follows_everything():
    rng = random.Random(0)
    strands = [rng.choices("acgt", k=40) + list("tataa") * (n % 2) for n in range(80)]
    table = pl.DataFrame({"item": strands, "label": [0, 1] * 40}).with_row_index("sequence")
    described = seqmine.info(table.explode("item"))
    [python] = (one for one in described.commands["python"] if "significant" in one)
    assert "max_gap=1" in python
    assert not any("rules" in one for one in described.commands["python"])
    assert found_by(python, described.data)[0]["pattern"] == [[base] for base in "tataa"]


def test_the_command_exports():
    command = f"seqmine info {EXAMPLES / 'web.csv'} --level day --level visit"
    assert json.loads(run_line(f"{command} --format json")[1])["columns"]["levels"] == [
        "day",
        "visit",
    ]
    assert run_line(f"{command} --table commands -o next.csv")[0] == 0
    assert all("--level day --level visit" in one for one in pl.read_csv("next.csv")["command"])


def test_the_suggested_segments_reach_past_one_that_dominates():
    rng = random.Random(0)
    baskets = [rng.sample("abcdefgh", 4) for _ in range(970)] + [list("xyab")] * 30
    table = pl.DataFrame({"item": baskets, "country": ["UK"] * 970 + ["DE"] * 30})
    described = seqmine.info(table.with_row_index("sequence").explode("item"), attributes="country")
    [python] = (one for one in described.commands["python"] if "segments" in one)
    assert found_by(python, described.data)[0]["segment"] == {"country": "DE"}


def messages(count=400):
    rng = random.Random(0)
    start = datetime.datetime(2024, 1, 1)
    return pl.DataFrame(
        {
            "sender_id": [f"p{rng.randrange(40)}" for _ in range(count)],
            "receiver_id": [f"p{rng.randrange(40)}" for _ in range(count)],
            "sent": [start + datetime.timedelta(hours=n) for n in range(count)],
            "event": rng.choices("abcde", k=count),
        }
    )


def test_close_guesses_give_choices_in_place_of_commands():
    messages().write_csv("mail.csv")
    assert sorted(suggested_commands("mail.csv")) == [
        "seqmine info mail.csv --one-sequence",
        "seqmine info mail.csv --sequence receiver_id",
        "seqmine info mail.csv --sequence sender_id",
    ]
    message = run_line("seqmine frequent mail.csv").err
    assert "The sequence could be" in message
    assert "--sequence COL" in message
    assert not seqmine.info("mail.csv", sequence="sender_id").doubts


def test_sequences_of_one_step_are_called_out():
    table = messages().select("event", order_id=pl.int_range(400) // 2, day=pl.int_range(400) // 2)
    described = seqmine.info(table)
    assert described.doubts == ("Hardly any sequence has a second step, so no order can show.",)
    assert all(one.startswith("seqmine.info(source") for one in described.commands["python"])


def test_a_rank_is_no_id_and_a_counter_no_item():
    table = messages().select(c="event", b="sender_id")
    table = table.select(pl.int_range(1, pl.len() + 1).over("b").alias("a"), user="b", c="c")
    guessed = seqmine.info(table).guessed
    assert (guessed["sequence"], guessed["time"], guessed["item"]) == ("user", "a", "c")


def test_one_sequence_is_counted_by_occurrences():
    described = seqmine.info(messages(), one_sequence=True)
    counting = [one for one in described.commands["python"] if "count='occurrences'" in one]
    assert len(counting) == 2
    patterns, rules = (found_by(python, described.data) for python in counting)
    assert len(patterns)
    assert "No rule is more than chance" in rules.stats.notes[-1]


def test_units_are_not_called_earnings(export):
    text = repr(seqmine.info(export.drop("Unit price")))
    assert "the utility counts units of Qty" in text
    assert "Which move the most units?" in text
    assert "earn" not in text
    assert "Qty \u00d7 Unit price" in repr(seqmine.info(export))


def test_the_report_names_no_folder(tmp_path):
    (folder := tmp_path / "secret client").mkdir()
    pl.DataFrame({"sequence": 1, "sku": [1, 2]}).write_csv(folder / "log.csv")
    pl.DataFrame({"sku": [1], "item": "a"}).write_csv(folder / "names.csv")
    seqmine.info(folder / "log.csv", join=folder / "names.csv").write("info.html")
    page = (tmp_path / "info.html").read_text()
    assert "log.csv" in page
    assert "secret client" not in page


def tickets(case):
    """Each ticket has one customer, and passes through the hands of several users."""
    rng, start = random.Random(0), datetime.datetime(2024, 1, 1)
    rows = [
        (1000 + n, f"c{n % 60}", f"u{rng.randrange(30)}", start + datetime.timedelta(n + k / 9), to)
        for n in range(300)
        for k, to in enumerate(["open", *rng.choices(["assign", "reply", "wait"], k=3), "close"])
    ]
    return pl.DataFrame(rows, [case, "customer_id", "user_id", "time", "action"], orient="row")


@pytest.mark.parametrize("case", ["ticket_id", "Incident Number", "issue_id"])
@pytest.mark.parametrize("other", ["customer_id", "user_id"])
def test_a_ticket_is_the_sequence_or_among_the_choices(case, other):
    described = seqmine.info(tickets(case).select(other, case, "time", "action"))
    assert described.guessed["sequence"] == case
    if described.doubts:
        assert f"seqmine.info(source, sequence={other!r})" in described.commands["python"]


def test_an_id_with_no_telling_name_shows_by_its_runs_of_rows():
    table = tickets("ref").rename({"customer_id": "caller_id", "action": "incident_state"})
    assert seqmine.info(table.drop("user_id")).guessed["sequence"] == "ref"
    assert "The sequence could be 'user_id' or 'ref'." in seqmine.info(table).doubts


def test_ids_that_cut_across_each_other_are_both_offered():
    described = seqmine.info(tickets("thread_id").drop("customer_id"))
    assert described.doubts == ("The sequence could be 'user_id' or 'thread_id'.",)


def test_ids_within_each_other_leave_no_doubt():
    described = seqmine.info(tickets("session_id").drop("user_id"))
    assert (described.guessed["sequence"], described.doubts) == ("customer_id", ())
