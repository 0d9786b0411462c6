"""How much of the evidence recall finds, and how fast. docs/recall.md has the method and the figures.

    python benchmarks/recall.py locomo10.json [EMBEDDINGS_URL MODEL]
    python benchmarks/recall.py locomo10.json --speed

The data is LoCoMo (Maharana et al., 2024; snap-research/LoCoMo; CC BY-NC 4.0), with its authors' labels.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean, median, quantiles
from tempfile import TemporaryDirectory

from tabulate import tabulate

from memory import Database, connect, search, transaction

CATEGORIES = {1: "Several turns", 2: "Time", 3: "Inference", 4: "One turn"}
UNRELATED = [
    "What is the capital of Mongolia?",
    "How do I reverse a linked list in Python?",
    "Explain quantum entanglement",
    "What's 17 times 23?",
    "Write a haiku about autumn rain",
    "Who won the 1998 World Cup?",
    "How far is the Moon from Earth?",
    "What is the boiling point of ethanol?",
    "Tell me a joke",
    "How does a diesel engine work?",
    "What's the weather today?",
    "Why is the sky blue?",
    "Convert 5 miles to kilometres",
    "What causes inflation?",
    "How do I change a flat tyre?",
    "When did the Roman Empire fall?",
    "Can you explain photosynthesis?",
    "Wie hoch ist der Mount Everest?",
    "¿Cuál es la capital de Perú?",
    "Сколько весит слон?",
]


def turns(sample):
    """Each turn's id, mapped to its speaker, text and time."""
    talk, found = sample["conversation"], {}
    for session in (key for key in talk if re.fullmatch(r"session_\d+", key)):
        start = datetime.strptime(talk[f"{session}_date_time"] + "Z", "%I:%M %p on %d %B, %Y%z").timestamp()
        for second, turn in enumerate(talk[session]):
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            found[turn["dia_id"]] = turn["speaker"], turn["text"] + photo, int(start) + second
    return found


def questions(sample):
    """The question, category and evidence texts of each question that has an answer in the conversation."""
    said = turns(sample)
    for each in sample["qa"]:
        evidence = [said[key][1] for key in re.findall(r"D\d+:\d+", " ".join(each["evidence"])) if key in said]
        if each["category"] in CATEGORIES and evidence:
            yield " ".join(each["question"].split()), each["category"], evidence


def telegram_export(sample):
    messages = [
        {"id": number, "type": "message", "date_unixtime": str(at), "from": speaker, "text": text}
        for number, (speaker, text, at) in enumerate(turns(sample).values(), 1)
    ]
    return json.dumps({"name": sample["sample_id"], "type": "personal_chat", "id": 1, "messages": messages})


def measure_evidence(samples, folder, url, model):
    env = {"PATH": os.environ["PATH"], "REMEMBOT_DATA_DIR": str(folder / "data"), "TZ": "UTC"}
    if url:
        env |= {"REMEMBOT_API_BASE": url, "REMEMBOT_API_MODEL": "none", "REMEMBOT_EMBEDDING_MODEL": model}

    def remembot(*arguments, lines=()):
        command = [Path(sys.executable).with_name("remembot"), *map(str, arguments)]
        options = {"env": env, "cwd": folder, "encoding": "utf-8", "stdout": subprocess.PIPE}
        return subprocess.run(command, input="\n".join(lines), check=True, **options).stdout

    results = {budget: defaultdict(list) for budget in (6000, search.DEFAULT_BUDGET)}
    for chat, sample in enumerate(samples, 1):
        (folder / "result.json").write_text(telegram_export(sample))
        remembot("import", "--chat", chat, "result.json")
        asked = list(questions(sample))
        for budget, shares in results.items():
            lines = [question for question, _, _ in asked] + UNRELATED
            printed = remembot("search", "--chat", chat, "--budget", budget, "--json", lines=lines)
            contexts = [json.loads(line)["context"] for line in printed.rstrip().split("\n")]
            assert len(contexts) == len(lines) and max(map(len, contexts)) <= budget
            for (_, category, evidence), context in zip(asked, contexts, strict=False):
                for group in ("All", CATEGORIES[category], sample["sample_id"]):
                    shares[group].append(fmean(text.strip() in context for text in evidence))
            shares["Unrelated, left empty"] += [not context for context in contexts[len(asked) :]]
    groups = ["All", *CATEGORIES.values(), *(each["sample_id"] for each in samples), "Unrelated, left empty"]
    rows = [
        [group, len(results[6000][group]), *(100 * fmean(shares[group]) for shares in results.values())]
        for group in groups
        if results[6000][group]
    ]
    print(tabulate(rows, ["Questions", "Count", *(f"% at {budget}" for budget in results)], floatfmt=".1f"))


def fill(db, chat, said, count):
    """Repeat the turns until the chat holds `count` messages, in sessions of twenty, four a day."""
    insert = "INSERT INTO messages (chat_id, speaker, text, at, role, state) VALUES (?,?,?,?,'user','archived')"
    with transaction(db):
        items = []
        for number, (speaker, text, _) in enumerate(islice(cycle(said), count)):
            at, text = 1.67e9 + number // 20 * 22_000, f"{text} ({number})"
            items.append(search.Item(db.execute(insert, (chat, speaker, text, at)).lastrowid, text, at, speaker))
        search.index_many(db, chat, search.Kind.MESSAGE, items)


async def embed_at_random(folder):
    """Random vectors cost as much to search as real ones. Returns one for a query."""
    import numpy as np

    rng = np.random.default_rng(0)

    async def embed(texts, timeout):
        return rng.normal(size=(len(texts), 384)).tolist()

    async with Database.open(folder) as database:
        embedder = search.Embedder(database, embed, "random")
        await embedder.catch_up()
        return await embedder.query("anything relevant")


def measure_speed(samples, folder):
    said = [turn for sample in samples for turn in turns(sample).values()]
    asked = [question for sample in samples for question, _, _ in questions(sample)]
    pastes = [" ".join(text for _, text, _ in said[start:])[:100_000] for start in range(0, 500, 10)]
    rows = []

    def timed(case, chat, queries, vector=None):
        took = []
        for query in queries:
            started = time.thread_time()
            with transaction(db, writes=False):
                search.recall(db, chat, query, budget=search.DEFAULT_BUDGET, now=1.7e9, zone=UTC, vector=vector)
            took.append(1000 * (time.thread_time() - started))
        rows.append([case, median(took), quantiles(took, n=20)[-1]])

    with closing(connect(folder)) as db:
        sizes = {1: 5000, 2: 100_000}
        for chat, size in sizes.items():
            fill(db, chat, said, size)
            timed(f"{size:,} messages", chat, asked)
            timed("  a paste as the query", chat, pastes)
        vector = asyncio.run(embed_at_random(folder))
        for chat, size in sizes.items():
            timed(f"{size:,} with embeddings", chat, asked, vector)
        for chat in range(3, 1003):
            fill(db, chat, said, 1000)
        for chat, size in sizes.items():
            timed(f"{size:,} beside a million", chat, asked)
    print(tabulate(rows, ["Chat", "Median, CPU ms", "p95"], floatfmt=".1f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("url", nargs="?", help="an OpenAI-compatible base URL that serves embeddings")
    parser.add_argument("model", nargs="?")
    parser.add_argument("--speed", action="store_true", help="time recall in large chats instead")
    arguments = parser.parse_args()
    if arguments.url and not arguments.model:
        parser.error("name the embedding model after its URL")
    samples = json.loads(arguments.locomo.read_bytes())
    with TemporaryDirectory() as folder:
        if arguments.speed:
            measure_speed(samples, Path(folder))
        else:
            measure_evidence(samples, Path(folder), arguments.url, arguments.model)


if __name__ == "__main__":
    main()
