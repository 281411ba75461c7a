"""Seeded logs in which only one bot, users' habits or the calendar could make a finding."""

from collections.abc import Callable
from functools import lru_cache, partial

import polars as pl

import seqmine
from tests.known_logs import add_bot, add_session_bot, generate_news, generate_user_sessions, shop


@lru_cache(maxsize=2)
def generate_shop(seed: int, path_count: int = 0) -> tuple[pl.DataFrame, list[list[str]]]:
    return shop(seed, paths=path_count)  # type: ignore[no-any-return]


def read_bot_log(seed: int, items: list[str], event_count: int = 9000) -> seqmine.Sequences:
    return seqmine.read(add_bot(generate_shop(seed)[0], items, event_count=event_count))


def read_session_log(
    seed: int, user_count: int = 500, bot_session_count: int = 0
) -> seqmine.Sequences:
    log = generate_user_sessions(seed, user_count=user_count).drop("label")
    if bot_session_count:
        log = add_session_bot(log, ["p30", "login", "export"], session_count=bot_session_count)
    return seqmine.read(log, session_gap="30min")


def generate_planted_bot_log(seed: int) -> tuple[pl.DataFrame, list[list[str]]]:
    """Return a shop and its planted paths, with a bot that loops over one path backwards."""
    log, paths = generate_shop(seed, 9)
    return add_bot(log, paths[1][::-1]), paths


NULL_LOGS: dict[str, Callable[[int], seqmine.Sequences]] = {
    "a bot that loops": partial(read_bot_log, items=["i5", "i90", "i150"]),
    "a small bot": partial(read_bot_log, items=["i5", "i90", "i150"], event_count=150),
    "a crawler": partial(read_bot_log, items=[f"i{index}" for index in range(200)]),
    "users' sessions": read_session_log,
    "a bot with 3,000 sessions": partial(read_session_log, bot_session_count=3000),
    "a bot with 100 sessions": partial(read_session_log, bot_session_count=100),
    "a bot among 30 users": partial(read_session_log, user_count=30, bot_session_count=60),
    "news": lambda seed: seqmine.read(generate_news(seed)),
}
