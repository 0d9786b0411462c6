import random

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memory import search
from memory.search import Item, Kind, store
from tests.search.conftest import index_rows

PADDING = "Soil, light and water all matter to a plant that lives indoors. "


def test_passages_are_dated_labelled_and_oldest_first(archive):
    archive.fact("Keeps bees", "2026-03-03")
    archive.entry("Talked about bees.", "2026-03-02")
    archive.say("My bees swarmed", "2026-03-01")
    archive.say("The car is red", "2026-03-04")
    assert archive.recall("bees").splitlines() == [
        "[2026-03-01] An: My bees swarmed",
        "[2026-03-02] Summary: Talked about bees.",
        "[2026-03-03] Fact: Keeps bees",
    ]


def test_an_answer_comes_with_its_question_but_other_topics_do_not(archive):
    archive.say("Which locker is yours?", "2026-03-01 10:00", thread=7)
    archive.say("Lunch at noon", "2026-03-01 10:01", thread=8)
    archive.say("Number 318", "2026-03-01 10:02", thread=7)
    found = archive.recall("locker")
    assert "Number 318" in found
    assert "Lunch" not in found


def test_what_the_user_said_outranks_advice_and_questions(archive):
    archive.say("I am allergic to sesame")
    archive.reply("Many are allergic to nuts")
    archive.say("Are cats allergic to milk?")
    assert archive.recall("What am I allergic to?", budget=60).endswith("An: I am allergic to sesame")


def test_the_named_speaker_comes_first(archive):
    archive.say("I play the oboe", speaker="Bo Lind")
    archive.say("I play the harp", speaker="Cy")
    assert archive.recall("What does Bo play?", budget=45).endswith("oboe")


def test_one_shared_word_is_enough_only_for_a_personal_message(archive):
    archive.say("My sister cannot eat peanuts")
    assert "peanuts" in archive.recall("Suggest a quick dinner recipe for when my sister visits")
    assert archive.recall("Which Bronte sister wrote Wuthering Heights?") == ""


def test_a_long_reply_gives_the_passage_that_matches(archive):
    reply = PADDING * 60 + "Use neem oil against aphids. " + PADDING * 60
    archive.reply(reply)
    found = archive.recall("aphids", budget=700)
    assert "Use neem oil against aphids." in found
    assert found.partition(": ")[2].strip("…") in reply


def test_passages_that_all_fit_are_joined_verbatim(archive):
    reply = "".join(f"Step {number}:  prune the roses…\n\n" for number in range(50))
    archive.reply(reply, "2026-03-01")
    assert archive.recall("roses") == f"[2026-03-01] Assistant: {reply}"


def test_a_budget_smaller_than_the_passage_keeps_the_part_that_matches(archive):
    archive.say(PADDING * 8 + "The gate code is 7741.")
    assert "gate code is 7741" in archive.recall("gate code", budget=120)


def test_a_page_of_a_document_is_found_by_its_number(archive):
    for page in range(1, 301):
        text = f"Sales in region {page * 7} grew by 200 units."
        archive.say(text, "2026-03-01", speaker=f"report.pdf, page {page}", role="document")
    for query in ("what is on page 200 of the report", "Was steht auf Seite 200?", "第200页写了什么"):
        found = archive.recall(query, budget=120)
        assert found.startswith("[2026-03-01] Document report.pdf, page 200: Sales in region 1400"), query
    assert archive.recall("What is 17 times 23?") == ""


def test_a_secret_is_masked_even_across_a_cut(archive):
    archive.say("deploy " + "." * 580 + "sk-" + "a1b2" * 10 + " deploy")
    found = archive.recall("deploy")
    assert "[secret]" in found
    assert "a1b2" not in found


def test_skipped_items_neither_appear_nor_make_their_neighbours_relevant(archive):
    archive.say("Nice weather", "2026-03-01 10:00")
    asked = archive.say("Who was Plato?", "2026-03-01 10:01")
    assert archive.recall("Who was Plato?", skip=[(Kind.MESSAGE, asked)]) == ""
    assert "Plato" in archive.recall("Who was Plato?", skip=[(Kind.FACT, asked)])


def test_repeats_do_not_crowd_out_the_answer(archive):
    archive.say("The spare key hangs behind the shed door, on the left, under the old blue raincoat")
    for _ in range(30):
        archive.say("spare key")
    assert "shed" in archive.recall("spare key", budget=300)


def test_a_question_after_a_huge_paste_is_still_read(archive):
    archive.say("My landlord is Mr Okafor")
    assert "Okafor" in archive.recall(PADDING * 1600 + "Should I send this to my landlord?")


def test_a_rare_old_match_survives_thousands_of_common_ones(archive):
    archive.db.execute("BEGIN")
    archive.say("The studio alarm is 7741")
    for number in range(3500):
        archive.say(f"studio visit {number}", "2026-03-01")
    assert archive.recall("studio alarm", budget=50).endswith("7741")
    assert archive.recall("studio", budget=50).startswith("[2026-03-01]")


def test_an_old_passage_with_two_common_words_beats_thousands_with_one(archive):
    archive.db.execute("BEGIN")
    archive.say("studio alarm 7741")
    for number in range(2000):
        archive.say(f"{'studio' if number % 2 else 'alarm'} {number}")
    assert "7741" in archive.recall("studio alarm", budget=50)


def test_another_chat_changes_nothing(archive, other):
    archive.say("apple")
    archive.say("pear")
    before = archive.recall("apple pear", budget=25)
    for _ in range(200):
        other.say("pear with a secret")
    assert archive.recall("apple pear", budget=25) == before != ""
    assert archive.recall("secret") == ""


def test_erasing_leaves_the_index_as_if_nothing_was_said(archive):
    def postings():
        return [tuple(row) for row in archive.db.execute("SELECT * FROM search_postings")]

    kept = archive.say("Lunch in town", "2026-03-01 10:00")
    before = postings()
    archive.erase(archive.say("Lunch in Porto. " * 100, "2026-03-01 10:01", speaker="Bo"))
    assert postings() == before
    assert archive.recall("Porto") == ""
    archive.erase(kept)
    assert index_rows(archive.db) == 0


def test_a_chat_cannot_unindex_anothers_items(archive, other):
    search.unindex(other.db, other.id, Kind.MESSAGE, [archive.say("Porto")])
    assert "Porto" in archive.recall("Porto")


def test_dropping_a_chat_leaves_only_the_others(archive, other):
    other.say("Graz")
    before = index_rows(archive.db)
    archive.say("Porto")
    archive.fact("Porto")
    search.drop_chat(archive.db, archive.id)
    assert index_rows(archive.db) == before
    assert "Graz" in other.recall("Graz")


def test_a_moved_chat_joins_what_the_new_one_holds(archive, other):
    archive.say("tea one")
    other.say("tea two")
    search.move_chat(archive.db, archive.id, other.id)
    other.say("tea three")
    assert other.recall("tea").count("tea") == 3
    assert archive.recall("tea") == ""


def test_related_facts_are_this_chats_best_matches(archive, other):
    other.fact("Drinks coffee daily")
    coffee, tea = archive.fact("Drinks coffee daily"), archive.fact("Drinks tea")
    archive.fact("Keeps bees")
    archive.say("coffee")
    transcript = PADDING * 100 + "\nI stopped drinking coffee\n" + PADDING * 100
    assert search.related_facts(archive.db, archive.id, transcript, 5) == [coffee, tea]
    assert search.related_facts(archive.db, archive.id, transcript, 1) == [coffee]


def test_a_batch_is_indexed_like_its_items_one_by_one(db):
    items = [Item(number, f"note {number % 9}", number * 60.0, "An") for number in range(store.BLOCK + 50)]
    dumps = []
    for batches in ([items], [[item] for item in items]):
        db.execute("BEGIN")
        for batch in batches:
            search.index_many(db, 1, Kind.MESSAGE, batch)
        dumps.append([line for line in db.iterdump() if line.startswith('INSERT INTO "search_')])
        db.rollback()
    assert dumps[0] == dumps[1] != []


def test_finds_exactly_what_was_added_and_not_erased(archive, monkeypatch):
    monkeypatch.setattr(store, "BLOCK", 32)
    rng, alive = random.Random(1), {}
    for step in range(300):
        if alive and rng.random() < 0.4:
            archive.erase(*[alive.pop(text) for text in rng.sample(sorted(alive), min(len(alive), 2))])
        else:
            text = f"tag{step % 3} item{step}."
            alive[text] = archive.say(text, thread=rng.randrange(3))
        found = {line.partition("An: ")[2] for line in archive.recall("tag0", budget=9000).splitlines()}
        assert found == {text for text in alive if text.startswith("tag0")}


PIECES = st.sampled_from(["0", "31", "2024", "-", "/", " ", "feb", "may", "999 years ago", "月", "page ", '"'])


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(text=st.lists(PIECES | st.text(max_size=8)).map("".join), budget=st.integers(0, 300))
def test_any_text_can_be_stored_and_asked_within_the_budget(archive, text, budget):
    archive.say(text)
    assert len(archive.recall(text + "\ud800", budget=budget)) <= budget
