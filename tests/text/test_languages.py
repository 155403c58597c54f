import io
from unicodedata import normalize

import pytest

from headspan import HeadspanError
from headspan.text import Tokenizer, is_other_language, language, load_language, split_sentences

# In the expected strings, | separates tokens and || separates sentences.
CASES = {
    "french": [
        ("L'homme qu’il a vu n'est pas là.", "L'|homme|qu’|il|a|vu|n'|est|pas|là|."),
        ("Viendra-t-il ? Donne-le-moi !", "Viendra|-t-il|?||Donne|-le|-moi|!"),
        ("Est-ce un rendez-vous, ce jour-là ?", "Est|-ce|un|rendez-vous|,|ce|jour|-là|?"),
        ("Il part parce qu'il pleut aujourd'hui.", "Il|part|parce qu'|il|pleut|aujourd'hui|."),
        ("Parce\r\n  que jusqu’à ce que tu viennes", "Parce que|jusqu’à ce que|tu|viennes"),
        ("lors du vote au Sénat, avant des élections", "lors du|vote|au|Sénat|,|avant|des|élections"),
        ("C'est-à-dire l'ex-ministre du Royaume-Uni", "C'est-à-dire|l'|ex-|ministre|du|Royaume-Uni"),
        (
            "En 2019 500 élus ont 1\u202f250\u202f000,50 euros, soit 5 %.",
            "En|2019|500|élus|ont|1 250 000,50|euros|,|soit|5|%|.",
        ),
        ("Il dit : « Viens. » Elle vient.", "Il|dit|:|«|Viens|.|»||Elle|vient|."),
        ("« Pourquoi ? » demande-t-elle.", "«|Pourquoi|?|»|demande|-t-elle|."),
        ("M. J.-P. Roux voit H. Martin. Il est traité(e).", "M.|J.-P.|Roux|voit|H.|Martin|.||Il|est|traité(e)|."),
        ("Il parle de l'« affaire ».", "Il|parle|de|l'|«|affaire|»|."),
    ],
    "spanish": [
        ("¿Vienes? ¡Claro que sí! Y tú, ¿qué?", "¿|Vienes|?||¡|Claro|que|sí|!||Y|tú|,|¿|qué|?"),
        ("—¿Vienes? —preguntó Ana. —No.", "—|¿|Vienes|?|—|preguntó|Ana|.||—|No|."),
        ("El Sr. Ruiz-Mateos quiere dárselo al juez.", "El|Sr.|Ruiz-Mateos|quiere|dárselo|al|juez|."),
        ("Sube un 3,5% en EE.UU. y un -0,7% aquí.", "Sube|un|3,5%|en|EE.UU.|y|un|-0,7%|aquí|."),
        ("Un café\nEl café se bebe solo.", "Un|café||El|café|se|bebe|solo|."),
        ("Es bueno -y lo sabe-, pero va a 90 km/h.", "Es|bueno|-|y|lo|sabe|-|,|pero|va|a|90|km/h|."),
    ],
    "dutch": [
        ("’t Is koud. 's Avonds rijden de auto's.", "’t|Is|koud|.||'s|Avonds|rijden|de|auto's|."),
        ("Zo'n man woont in ’s-Hertogenbosch met z'n hond.", "Zo'n|man|woont|in|’s-Hertogenbosch|met|z'n|hond|."),
        ("De land- en tuinbouw kost o.a. 1500,- per dag.", "De|land-|en|tuinbouw|kost|o.a.|1500,-|per|dag|."),
        ("Dr. A. de Vries zei: „Kom om 12:30.”", "Dr.|A.|de|Vries|zei|:||„|Kom|om|12:30|.|”"),
    ],
    "indonesian": [
        ("Anak-anak membaca bukunya di rumahku.", "Anak|-|anak|membaca|buku|nya|di|rumah|ku|."),
        ("Pelakunya hanya bertanya. Kamu mengaku.", "Pelaku|nya|hanya|bertanya|.||Kamu|mengaku|."),
        ("Biasanya KTP-nya ada di Jl. Merdeka No. 5.", "Biasanya|KTP|-|nya|ada|di|Jl.|Merdeka|No.|5|."),
    ],
}


@pytest.mark.parametrize(("name", "text", "expected"), [(name, *case) for name in CASES for case in CASES[name]])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_tokenization_matches_the_treebank(name, text, expected, form):
    text, expected = normalize(form, text), normalize(form, expected)
    segments = list(split_sentences(io.StringIO(text, newline=""), Tokenizer(name), 100))
    assert "||".join("|".join(segment.words) for segment in segments) == expected
    written = [" ".join(text[start:end].split()) for segment in segments for start, end in segment.offsets]
    assert written == expected.replace("||", "|").split("|")


def test_every_language_has_cases():
    assert set(language.load_bundled_languages()) == {"english", *CASES}


def test_language_loads_by_name_or_code():
    assert load_language("French") is load_language("fr")


def test_a_misspelt_field_is_named_with_its_line(tmp_path):
    (tmp_path / "latin.txt").write_text("code la\nclitic que\n")
    with pytest.raises(HeadspanError, match=r"latin.txt.*2.*'clitics'"):
        language._read_language(tmp_path / "latin.txt")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Le vieux bac traverse la rivière", False),
        ("effets indésirables fréquents hépatiques graves", False),
        ("The old ferry crosses the river and it is slow", True),
        ("on a mis son or contre son or", False),
        ("le " + "projet de loi de finances " * 8, False),
        ("старый паром пересекает реку " * 8, True),
    ],
)
def test_foreign_text_is_detected_with_a_multilingual_vocabulary(text, expected):
    assert is_other_language([text.split()], load_language("fr"), lambda word: True) == expected
