"""Which passages answer a query, best first, and whether any does."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from memory.database import Db
from memory.search import store, vectors, words
from memory.search.dates import Span
from memory.search.query import Query
from memory.search.store import BLOCK, Block, Kind, Passage
from memory.search.vectors import QueryVector

Scores = dict[int, float]

WINDOW = ((0, 1), (1, 1 / 2), (2, 1 / 4), (3, 1 / 8), (4, 1 / 8), (-1, 1 / 4), (-2, 1 / 8))
"""What a match counts for, by distance after the passage that has it. Answers follow their questions."""
SPEAKER_BOOST = 2
DATE_BOOST = 3
LATE_BOOST, TOLD_WITHIN = 2, 7 * 86400
"""For passages soon after a named date: people tell of things some days later."""
ASSISTANT = 0.75
SCENE = 0.1
MEANING = 0.75
"""The weight of the best match by embedding, where the best match by words has 1."""
COVERAGE, PERSONAL_COVERAGE = 0.4, 0.15
"""How much of a query must match somewhere for anything to be relevant."""
CLOSE = 0.35
"""Or how close an embedding must be."""
FLOOR = 0.05
"""The least share of the best score that is still shown."""
MOST_FOUND = 16
"""Of a long query's words that the chat has, only so many of the rarest are scored."""


class _Word(NamedTuple):
    text: str
    weight: float
    said: set[int]
    named: set[int]
    """Passages whose speaker or document has the word in its name."""


def rarity(count: int, total: int) -> float:
    """BM25's weight for a word that is in `count` passages."""
    return math.log(1 + (max(total - count, 0) + 0.5) / (max(count, 1) + 0.5))


def _look_up(db: Db, blocks: Sequence[Block], query: Query, skipped: set[int]) -> list[_Word]:
    """The query's words, rarest first."""
    sought = {terms: word for word, terms in (query.date_words | query.words).items()}
    wanted = {term for terms, word in sought.items() for term in (*terms, words.name_term(word))}
    postings = store.postings(db, blocks, wanted)
    # A small chat says little about which words are common, so it counts as part of a larger one.
    total = sum(block.passages for block in blocks) + 100
    sizes = {terms: max(sum(len(row[1]) for row in postings[term]) for term in terms) for terms in sought}
    commonest = sorted(filter(sizes.__getitem__, sought), key=sizes.__getitem__)[MOST_FOUND:]
    found = []
    for terms, word in sought.items():
        if terms in commonest and not postings[words.name_term(word)]:
            continue
        said, named = store.unpack(postings, terms), store.unpack(postings, [words.name_term(word)])
        said -= skipped
        named -= skipped
        found.append(_Word(word, rarity(len(said) + len(named), total), said, named))
    return sorted(found, key=lambda word: -word.weight)


def _best(scores: Scores, count: int) -> list[int]:
    """Among equals, the later passage wins."""
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)[:count]


def _sample(ids: Collection[int], count: int) -> list[int]:
    """Evenly spaced. The step is odd so that both sides of a dialogue are heard."""
    return sorted(ids)[:: len(ids) // count | 1]


def _spread(matches: Scores) -> defaultdict[int, float]:
    spread = defaultdict[int, float](float)
    for distance, share in WINDOW:
        for i, match in matches.items():
            spread[i + distance] += match * share
    return spread


def _shortlist(ids: set[int], favoured: Iterable[set[int]], count: int) -> list[int]:
    """At most `count` ids: the latest in each favoured set in turn, then the latest of all."""
    chosen: list[int] = []
    for group in (*favoured, ids):
        if len(chosen) < count:
            chosen += sorted(ids & group, reverse=True)[: count - len(chosen)]
    return chosen


def _by_words(found: list[_Word], only: set[int] | None, dated: set[int], count: int) -> Scores:
    """BM25 over a window of neighbours, since a reply seldom repeats the words of its question.

    The work is bounded: of a common word's passages, only the most promising are scored.
    """
    scores = defaultdict[int, float](float)
    room = count * 4
    for position, word in enumerate(found):
        said, named = (word.said, word.named) if only is None else (word.said & only, word.named & only)
        if len(said) > room:
            leaders = _best({i: scores[i] for i in said.intersection(scores)}, count)
            others = (commoner.said for commoner in found[position + 1 :])
            said = {*leaders, *_shortlist(said, (dated, *others), room)}
        room = max(room - len(said), 0)
        counts = _spread(dict.fromkeys(said, 1))
        for i in named.intersection(scores) if scores and len(named) > count else _sample(named, count):
            counts[i] += 1
        for i, times in counts.items():
            scores[i] += word.weight * times / (times + 1)
    return scores


def _coverage(found: list[_Word], query: Query, ids: Iterable[int]) -> float:
    """The greatest share of the query's weight that lies around one passage.

    Four words make a whole, so that a long message can be relevant for one thing that it mentions.
    """
    needed = [word for word in found if word.text in query.words] or found
    pieces_per_word = 3 if any(words.is_unspaced(word.text) for word in needed) else 1
    whole = sum(word.weight for word in needed[: 4 * pieces_per_word])
    around = ((i, range(i - 2, i + 2)) for i in ids)
    met = (sum(w.weight for w in found if i in w.named or not w.said.isdisjoint(near)) for i, near in around)
    return max(met, default=0) / (whole or 1)


def _scenes(scores: Scores, best: Iterable[int]) -> Scores:
    """The wider conversation around the best passages, which tends to stay on their subject."""
    around = defaultdict[int, float](float)
    for i in best:
        for near in range(i - store.GAP, i + store.GAP + 1):
            around[near] += scores[i]
    return around


def _overview(blocks: Sequence[Block], period: set[int], count: int) -> Scores:
    """A period as a whole: its summaries first, then the rest in an order that spreads over all of it."""
    summaries = {block.id for block in blocks if block.kind == Kind.ENTRY}
    entries = [i for i in period if i // BLOCK in summaries]
    return {
        i: weight * (1 + position * 0.618 % 1 / 10)
        for ids, weight in ((period, 1), (entries, 2))
        for position, i in enumerate(_sample(ids, count))
    }


def _add(scores: Scores, more: Scores, weight: float) -> None:
    """Add scores, scaled so that the best of them is `weight`."""
    top = max(more.values(), default=1)
    for i, score in more.items():
        scores[i] = scores.get(i, 0) + weight * score / top


def rank(
    db: Db,
    chat_id: int,
    query: Query,
    *,
    count: int,
    skipped: set[int],
    now: float,
    between: Span | None,
    vector: QueryVector | None,
) -> list[Passage]:
    """Up to `count` relevant passages, best first."""
    if not (query.words or query.spans or between):
        return []
    blocks = store.blocks(db, chat_id)
    only = store.during(db, blocks, [between]) if between else None
    dated = store.during(db, blocks, query.spans)
    late = store.during(db, blocks, [(end, end + TOLD_WITHIN) for _, end in query.spans]) - dated
    found = _look_up(db, blocks, query, skipped)
    named = [word.named for word in found if word.named]
    personal = query.personal or named or between

    def wanted(i: int) -> bool:
        return i not in skipped and (only is None or i in only)

    def boosted(raw: Scores) -> Scores:
        scores = {i: raw[i] for i in (raw.keys() if only is None else only.intersection(raw)) - skipped}
        spoken = {i for ids in named for i in ids.intersection(scores)}
        for ids, boost in ((spoken, SPEAKER_BOOST), (dated, DATE_BOOST), (late, LATE_BOOST)):
            for i in ids.intersection(scores) if ids else ():
                scores[i] *= boost
        return scores

    scores: Scores = {}
    by_words = _by_words(found, only, dated, count)
    best = _best(boosted(by_words), count)
    needed = 0 if named else PERSONAL_COVERAGE if personal else COVERAGE
    if _coverage(found, query, best[:20]) >= needed:
        _add(scores, {i: by_words[i] for i in best}, 1)
        _add(scores, _scenes(by_words, [p.id for p in store.passages(db, best[:10])]), SCENE)
    embedded = {block.id for block in blocks if vector and block.model == vector.model_id}
    if vector and embedded and query.words:
        also = [i for i in (*best, *_sample(dated, count)) if i // BLOCK in embedded]
        by_meaning, closeness = vectors.nearest(db, embedded, vector, also, wanted)
        if closeness > (0 if scores else CLOSE):
            _add(scores, by_meaning, MEANING / 2)
            _add(scores, _spread(by_meaning), MEANING / 2)
    # "What did I eat yesterday?" shares no word with its answer, but "I am tired today" asks nothing.
    if not query.words or (personal and any(end <= now for _, end in query.spans)):
        period = dated if query.spans or only is None else only
        _add(scores, _overview(blocks, period - skipped, count // 2), 0.1 if query.words else 1)
    scores = boosted(scores)
    passages = store.passages(db, _best(scores, count))
    for passage in passages:
        scores[passage.id] *= passage.worth * (ASSISTANT if passage.role == "assistant" else 1)
        if query.words:
            scores[passage.id] /= (passage.stop - passage.start + 30) ** 0.25
    passages.sort(key=lambda passage: (scores[passage.id], passage.at), reverse=True)
    return [passage for passage in passages if scores[passage.id] > FLOOR * scores[passages[0].id]]
