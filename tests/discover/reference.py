"""Expected counts and order, slowly and plainly, from whole tables of step by item."""

import functools
import math

import numpy as np

from seqmine.search.discover.chance import ROUNDS
from seqmine.search.discover.contexts import LEAST_EVIDENCE


class Reference:
    """It shares with the kernels only how the steps fall into periods, size classes and so on."""

    def __init__(self, data, log):
        steps = np.cumsum(data.scopes > 0) - 1
        self.sequences = data.event_sequences()[data.scopes > 0]
        self.times = data.event_times()[data.scopes > 0]
        self.blocks, self.periods = log.blocks, log.periods
        self.holds = np.zeros((len(self.times), len(data.item_names)), bool)
        self.holds[steps, data.items] = True
        groups = data.hierarchy.is_group if data.hierarchy else np.zeros(self.holds.shape[1], bool)
        self.sizes = self.holds[:, ~groups].sum(axis=1)
        had = np.array(
            [
                self.holds[:step][self.sequences[:step] == self.sequences[step]].any(axis=0)
                for step in range(len(self.times))
            ]
        )
        self.observed = [self.holds & ~had, self.holds & had]
        self.margins = [
            [log.periods, log.size_classes],
            [self.sequences, log.periods, log.size_classes],
        ]
        self.expected = [np.zeros(self.holds.shape), np.zeros(self.holds.shape)]
        for kind, possible in enumerate((~had, had)):
            paces = self._fit(kind, ~groups, possible, None)
            self._fit(kind, groups, possible, self.sizes if kind else paces)
        self.contexts = log.contexts.T

    @functools.cache  # noqa: B019
    def _in_context(self, kind, item, same_step):
        """One item's expected counts, scaled to the contexts in which it stands out."""
        seen, due = self.observed[kind][:, item], self.expected[kind][:, item]
        factors, stands_out = [], False
        for sort in self.contexts:
            scaled = due * math.prod(totals(one, sort) / np.bincount(sort)[sort] for one in factors)
            scaled = scaled * ratio(seen.sum(), scaled.sum())
            groups = np.full(len(sort), -1)
            for context in np.unique(sort):
                own = sort == context
                o, e = seen[own].sum(), scaled[own].sum()
                is_spread = len(set(self.blocks[own & seen])) >= 5
                if is_spread and o > e and o * math.log(o / e) - (o - e) >= LEAST_EVIDENCE:
                    groups[own], stands_out = context, True
            factors.append(ratio(totals(seen, groups), totals(scaled, groups)))
        return due * math.prod(factors if same_step else factors[:-1]) if stands_out else due

    def _fit(self, kind, items, possible, paces):
        """Scale the table to each margin in turn. Without given `paces`, steps are a margin too."""
        observed = self.observed[kind][:, items]
        table = possible[:, items] * totals(observed, self.periods)
        if kind:
            table *= totals(observed, self.sequences) > 0
        own = paces
        for margin in self.margins[kind] * ROUNDS:
            if paces is None:
                own = ratio(observed.sum(axis=1), table.sum(axis=1))
            table *= ratio(totals(observed, margin), totals(table * own[:, None], margin))
        self.expected[kind][:, items] = table * own[:, None]
        return own

    def follows(self, limits):
        """Whether the step of each column may follow that of each row. None is the same step."""
        steps = np.arange(len(self.times))
        apart, waits = steps - steps[:, None], self.times - self.times[:, None]
        if limits is None:
            return apart == 0
        return (
            (self.sequences == self.sequences[:, None])
            & (limits.min_gap_steps <= apart)
            & (apart <= min(limits.max_gap_steps, limits.max_span_steps))
            & (limits.min_gap <= waits)
            & (waits <= min(limits.max_gap, limits.max_span))
        )

    def tally(self, source, target, follows):
        """For each kind: observed, expected, and the blocks' squared differences."""
        exposed = follows[self.holds[:, source]].any(axis=0)
        counts = []
        for kind in (0, 1):
            seen, plain = self.observed[kind][:, target], self.expected[kind][:, target]
            due = self._in_context(kind, target, same_step=follows.diagonal().all())
            blocks = self.blocks if kind else self.sequences
            spread = (np.bincount(blocks, (seen - due) * exposed) ** 2).sum()
            counts.append((seen @ exposed.astype(int), max(due @ exposed, plain @ exposed), spread))
        return counts

    def lean(self, source, target, follows):
        """The mean lean, and the lesser of its z and that of its excess over the calendar's."""
        counts = self.holds[:, [source, target]].astype(float)
        rates = totals(counts, self.periods) / totals(self.sizes[:, None], self.periods)
        leans, excesses = [], []
        for block in np.unique(self.blocks):
            own = self.blocks == block
            pairs, calendar = (
                one[own].T @ follows[own][:, own] @ one[own]
                for one in (counts, rates * self.sizes[:, None])
            )
            if pairs[0, 1] + pairs[1, 0]:
                leans.append(balance(pairs))
                excesses.append(balance(pairs) - balance(calendar))
        z = min(sum(one) / math.sqrt(sum(np.square(one)) + 1e-6) for one in (leans, excesses))
        return np.mean(leans or [0]), z


def totals(table, kinds_of_step):
    """In each cell, its item's total over the steps of the same kind."""
    return (kinds_of_step == kinds_of_step[:, None]).astype(float) @ table


def ratio(observed, expected):
    return np.divide(observed, expected, out=np.zeros(expected.shape), where=expected > 0)


def balance(pairs):
    return (pairs[0, 1] - pairs[1, 0]) / (pairs[0, 1] + pairs[1, 0])
