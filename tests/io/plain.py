"""A store as plain Python values, and files to read it from."""

from fractions import Fraction

import seqmine


def contents(data):
    """Everything that a miner could see, with no codes or scales: one tuple for each sequence."""
    names, scale = data.item_names.to_list(), data.clock.ticks_per_unit
    times = data.event_times().tolist()
    events = [
        (scope, Fraction(time, scale), names[item], Fraction(utility, data.utility_scale))
        for scope, time, item, utility in zip(
            data.scopes.tolist(), times, data.items, data.event_utilities().tolist(), strict=True
        )
    ]
    columns = data.attributes_and_label
    return [
        (
            name,
            events[data.offsets[row] : data.offsets[row + 1]],
            {c.name: c.values[c.codes[row]] for c in columns if c.codes[row] >= 0},
        )
        for row, name in enumerate(data.sequence_ids())
    ]


def steps(data):
    """Each sequence as text, such as 'a+b c' for an itemset and then an item."""
    return [
        "".join((" " if scope else "+") + item for scope, _, item, _ in events)[1:]
        for _, events, _ in contents(data)
    ]


def utilities(data):
    return [float(event[3]) for _, events, _ in contents(data) for event in events]


def read_text(folder, text, name="events.csv", **options):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return seqmine.read(path, **options)
