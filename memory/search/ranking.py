"""Which passages answer a query, best first, and whether any does."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from heapq import nlargest
from typing import NamedTuple

import regex

from memory.database import Db
from memory.search import store, vectors, words
from memory.search.dates import Span, find_dates
from memory.search.store import BLOCK, Block, Kind, Passage
from memory.search.vectors import QueryVector

QUERY_CHARS = 1000
MOST_WORDS = 64
MOST_HITS = 4000
"""Past this many postings, commoner words only add to passages that rarer ones found."""
WINDOW = ((0, 1.0), (1, 0.5), (2, 0.25), (-1, 0.25), (-2, 0.125))
"""What a word counts for, by distance after the passage that has it. Answers follow their questions."""
SATURATION = 1.0
SPEAKER_BOOST = 2.0
DATE_BOOST = 3.0
TOLD_WITHIN = 7 * 86400
ASSISTANT = 0.75
COVERAGE, PERSONAL_COVERAGE = 0.4, 0.15
CLOSE = 0.35
FLOOR = 0.1
LENGTH = 0.0
MEANING = 1.0

# "Will" and "May" are grammar unless they are written as names.
_MODAL = regex.compile(
    r"\b(?:will|may)\b(?<!(?:\d|in|of|last) may)(?! \d)|^(?:Will|May)(?= (?:I|we|you|it|the|my)\b)"
)


@dataclass(frozen=True)
class Query:
    words: dict[str, tuple[int, ...]]
    date_words: dict[str, tuple[int, ...]]
    """These may match, as in "the exam is on 5 March", but need not."""
    spans: list[Span]
    personal: bool


def parse(text: str, now: float, zone: tzinfo) -> Query:
    """Of a long text only the start and the end are read, since that is where people put the question."""
    if len(text) > QUERY_CHARS:
        text = f"{text[: QUERY_CHARS // 2]} {text[-QUERY_CHARS // 2 :]}"
    text = " ".join(words.lower(_MODAL.sub(" ", text)).split())
    spans, rest, written = find_dates(text, now, zone)
    found = [*words.keywords(rest).items()]
    if len(found) > MOST_WORDS:
        found = found[: MOST_WORDS // 2] + found[-MOST_WORDS // 2 :]
    return Query(dict(found), words.keywords(written), spans, bool(words.listed("personal").search(text)))


class _Word(NamedTuple):
    weight: float
    said: set[int]
    named: set[int]
    """Passages whose speaker or document has the word in its name."""
    needed: bool


def rarity(count: int, total: int) -> float:
    return math.log(1 + (max(total - count, 0) + 0.5) / (max(count, 1) + 0.5))


def _look_up(db: Db, blocks: Sequence[Block], query: Query, skipped: set[int]) -> list[_Word]:
    """The query's words, rarest first."""
    sought = {terms: word for word, terms in (query.date_words | query.words).items()}
    wanted = {term for terms, word in sought.items() for term in (*terms, words.name_term(word))}
    postings = store.postings(db, blocks, wanted)
    # A small chat says little about which words are common, so it counts as part of a larger one.
    total = sum(block.passages for block in blocks) + 100
    found = []
    for terms, word in sought.items():
        said = store.unpack(row for term in terms for row in postings[term]) - skipped
        named = store.unpack(postings[words.name_term(word)]) - skipped
        weight = rarity(len(said) + len(named), total)
        found.append(_Word(weight, said, named, word in query.words))
    return sorted(found, key=lambda word: -word.weight)


def _score(found: list[_Word], only: set[int] | None, dated: set[int]) -> dict[int, float]:
    """BM25 over a window of neighbours, since a reply seldom repeats the words of its question."""
    scores = defaultdict[int, float](float)
    room = MOST_HITS
    for word in found:
        hits = word.said if len(word.named) < MOST_HITS // 100 or len(found) == 1 else set()
        hits, named = (word.said, word.named) if only is None else (word.said & only, word.named & only)
        if len(hits) > room:
            hits = {
                *_newest(hits.intersection(scores), MOST_HITS // 4),
                *_newest(hits & dated, MOST_HITS // 4),
            } | (set() if scores else {*_newest(hits, room)})
        room = max(room - len(hits), 0)
        counts = defaultdict[int, float](float)
        for distance, share in WINDOW:
            for hit in hits:
                counts[hit + distance] += share
        for passage in _newest(named, 100) if len(named) <= 100 or not scores else named.intersection(scores):
            counts[passage] += 1
        for passage, count in counts.items():
            scores[passage] += word.weight * count * (SATURATION + 1) / (count + SATURATION)
    return scores


def _newest(ids: set[int], count: int) -> Iterable[int]:
    return ids if len(ids) <= count else sorted(ids)[len(ids) - count :]


def _covered(found: list[_Word], ids: Iterable[int]) -> float:
    """The greatest share of the query's weight that lies around one passage. Four words make a whole."""
    needed = [word for word in found if word.needed] or found
    whole = sum(word.weight for word in needed[:4])
    around = ((i, range(i - store.REACH, i + store.REACH + 1)) for i in ids)
    met = (sum(w.weight for w in found if i in w.named or not w.said.isdisjoint(near)) for i, near in around)
    return max(met, default=0) / (whole or 1)


def _best(scores: dict[int, float], count: int) -> list[int]:
    return nlargest(count, scores, key=lambda passage: (scores[passage], passage))


def _overview(blocks: Sequence[Block], ids: set[int], count: int) -> dict[int, float]:
    """Scores for a period as a whole: its summaries first, then an even sample of what else it holds."""
    summaries = {block.id for block in blocks if block.kind == Kind.ENTRY}
    ordered = sorted(ids)
    entries = [i for i in ordered if i // BLOCK in summaries]
    sample = [i for group in (ordered, entries) for i in group[:: len(group) // count + 1]]
    return {i: 2.0 if i // BLOCK in summaries else 1.0 for i in sample}


def rank(
    db: Db,
    chat_id: int,
    query: Query,
    *,
    count: int,
    skipped: set[int],
    between: Span | None,
    vector: QueryVector | None,
) -> list[Passage]:
    """Up to `count` relevant passages, best first."""
    if not (query.words or query.spans or between):
        return []
    blocks = store.blocks(db, chat_id)
    only = store.during(db, blocks, [between]) - skipped if between else None
    dated = store.during(db, blocks, query.spans) - skipped
    told = store.during(db, blocks, [(end, end + TOLD_WITHIN) for _, end in query.spans])
    found = _look_up(db, blocks, query, skipped)
    named = [word.named for word in found if word.named]
    personal = query.personal or bool(named) or bool(between)

    def allowed(scores: dict[int, float]) -> dict[int, float]:
        return {i: s for i, s in scores.items() if i not in skipped and (only is None or i in only)}

    def boosted(scores: dict[int, float]) -> dict[int, float]:
        scores = allowed(scores)
        for ids, boost in (
            ({i for each in named for i in each.intersection(scores)}, SPEAKER_BOOST),
            (dated.intersection(scores), DATE_BOOST),
            (told.intersection(scores) - dated, math.sqrt(DATE_BOOST)),
        ):
            for i in ids:
                scores[i] *= boost
        return scores

    scores = _score(found, only, dated)
    best = _best(boosted(scores), count)
    if _covered(found, best[:20]) < (PERSONAL_COVERAGE if personal else COVERAGE):
        best = []
    top = max((scores[i] for i in best), default=1)
    scores = {i: scores[i] / top for i in best}
    embedded = [block for block in blocks if vector and block.model == vector.model_id]
    if vector and embedded and query.words:
        ours = {block.id for block in embedded}
        ids = {*vectors.shortlist(db, embedded, vector, only), *(i for i in best if i // BLOCK in ours)}
        close = vectors.closeness(db, ids - skipped, vector)
        top = max(close.values(), default=0)
        if top > (0 if best else CLOSE):
            for i, c in close.items():
                scores[i] = scores.get(i, 0) + MEANING * max(2 * c / top - 1, 0)
    if not query.words or (personal and query.spans):
        period = dated if only is None else only & dated if query.spans else only
        for i, score in _overview(blocks, period, count // 2).items():
            scores[i] = scores.get(i, 0) + score * (0.1 if query.words else 1)
    scores = boosted(scores)
    passages = store.passages(db, _best(scores, count))
    for p in passages:
        scores[p.id] *= (ASSISTANT if p.role == "assistant" else 1) * (p.stop - p.start + 30) ** LENGTH
    passages.sort(key=lambda p: (scores[p.id], p.at), reverse=True)
    return [p for p in passages if scores[p.id] > FLOOR * scores[passages[0].id]]
