import pytest

from memory.search import matcher

# What was said, queries that must find it, and one that must find nothing.
LANGUAGES = [
    ("I bought two bicycles", ["What did I buy?", "bicycle"], "What is the capital of Peru?"),
    ("My son broke his hat in the war museum", ["son", "my son", "hat", "war"], "Who was Plato?"),
    ("Will lent me a SIM in Nice", ["Where is Will?", "SIM card", "trip to Nice"], "it will rain"),
    ("Ben prefers C++ and e-mail", ["Ben", "C++", "what's his e-mail"], "Explain gravity"),
    ("我下周去杭州出差", ["杭州", "我去哪里出差？"], "蒙古的首都是哪里？"),
    ("今天部署redis集群", ["redis", "集群"], "天空为什么是蓝色的"),
    ("我的猫叫小白", ["猫", "我的猫叫什么名字？"], "你的名字是什么"),
    ("来週ラーメンを食べに京都へ行きます", ["京都", "ﾗｰﾒﾝ", "私はどこへ行きますか"], "東京の人口は何人ですか"),
    ("고양이가 부산에서 살아요", ["고양이", "부산", "내 고양이는 어디 살아?"], "프랑스의 수도는 어디입니까"),
    ("แมวของฉันชอบกินปลาทู", ["แมว", "แมวชอบกินอะไร"], "เมืองหลวงของฝรั่งเศสคืออะไร"),
    ("मेरी बहन दिल्ली में किताबें बेचती है", ["किताब", "मेरी बहन कहाँ है?"], "दाल कैसे बनती है?"),
    ("Tôi sống ở Đà Nẵng", ["da nang", "Đà Nẵng", "Tôi sống ở đâu?"], "Thủ đô của Pháp là gì?"),
    ("toi thich ca phe", ["cà phê"], "Mấy giờ rồi?"),
    ("أحب القَهْوَة", ["القهوة", "احب", "قهوة", "قهوتي"], "ما هي عاصمة فرنسا؟"),
    ("הַכֶּלֶב שלי גר בירושלים", ["כלב", "ירושלים", "איפה הכלב שלי?"], "מה הבירה של צרפת?"),
    ("Я купила ёлку и гуляла с собакой в Москве", ["собака", "Москва", "елки"], "Что такое инфляция?"),
    ("Моя донька живе у Львові", ["доньки", "донька"], "Що таке інфляція?"),
    ("Ο σκύλος μου μένει στην Αθήνα", ["ΑΘΗΝΑ", "σκύλου"], "Τι είναι ο πληθωρισμός;"),
    ("Ich wohne mit zwei Hunden in der Hauptstraße", ["Hund", "hauptstrasse"], "Wie hoch ist der Everest?"),
    ("Mis perros comieron en Málaga", ["perro", "malaga", "comer"], "¿Cuál es la capital de Perú?"),
    ("J'adore les chevaux de l'école", ["cheval", "ecole"], "Quelle est la capitale du Pérou ?"),
    ("Köpeğim İstanbul'da kitapları yedi", ["köpek", "istanbul", "kitap"], "Fransa'nın başkenti nedir?"),
    ("Asun Helsingissä punaisessa talossa", ["Helsinki", "talo"], "Mikä on Ranskan pääkaupunki?"),
    ("Mam kota i mieszkam w Warszawie", ["kot", "Warszawa"], "Jaka jest stolica Francji?"),
]
SMALL_TALK = [
    *("hi", "Thanks!", "ok", "ok, thanks a lot", "Good morning!", "how are you today?", "great", "👍"),
    *("danke schön", "Guten Morgen", "hola", "muchas gracias", "merci beaucoup", "ciao", "obrigado"),
    *("dzięki", "teşekkürler", "kiitos", "cảm ơn", "привет", "спасибо большое", "شكرا", "תודה", "धन्यवाद"),
    *("你好", "好的，谢谢", "ありがとうございます", "감사합니다", "ขอบคุณครับ"),
]


@pytest.mark.parametrize(("said", "queries", "unrelated"), LANGUAGES, ids=range(len(LANGUAGES)))
def test_finds_words_in_their_other_forms_and_nothing_for_another_subject(archive, said, queries, unrelated):
    archive.say(said)
    assert [query for query in queries if said not in archive.recall(query)] == []
    assert archive.recall(unrelated) == ""


def test_small_talk_recalls_nothing_even_if_it_was_said_before(archive):
    for text in SMALL_TALK:
        archive.say(text, "2026-06-17 08:00")
    assert [text for text in SMALL_TALK if archive.recall(text)] == []


def test_english_is_not_read_as_another_language(archive):
    archive.say("We won the match and it was in the rain")
    assert archive.recall("wine") == ""


@pytest.mark.parametrize(
    ("words", "holds", "lacks"),
    [
        ("porto", "I live in PORTO.", "an oporto wine"),
        ("port live", "I live in Porto", "I was in Porto"),
        ("the who", "who saw the band", "who saw a band"),
        ("da nang", "ở Đà Nẵng", "ở Hà Nội"),
        ("İZMİR", "izmir'de", "Ankara"),
        ("4821", "pin:4821", "pin 94821"),
        ("4821", "الرمز ٤٨٢١", "٤٨٢"),
        ("an@example.org", "(An@Example.org)", "an@example.com or example.org"),
        ("sk-ab_12", "KEY=sk-ab_1234", "task-ab_12"),
        ("C++", "I like c++", "I like cats"),
        ("杭州", "我下周去杭州出差", "广州和杭"),
        ("redis", "部署redis集群", "predis"),
        ("❤️", "love❤you", "love you"),
        ('"Porto",', "Porto it is", "Graz"),
        ("don't", "I don’t", "I do"),
    ],
)
def test_matcher_wants_every_word_at_the_start_of_one(words, holds, lacks):
    assert matcher(words)(holds)
    assert not matcher(words)(lacks)


@pytest.mark.parametrize("blank", ["", " \n", "\u0301", "\u200d"])
def test_matcher_refuses_what_would_match_everything(blank):
    with pytest.raises(ValueError, match="at least one word"):
        matcher(blank)
