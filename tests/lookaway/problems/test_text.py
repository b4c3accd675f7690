import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.core.errors import LookawayError
from lookaway.problems import text

WESTERN = "ab 1,\nßéüñ€£°²½\u00d7÷“”"
ANY = WESTERN + "担辑劳炽πθ√≤😀Ã"


def read(path, content):
    path.write_bytes(content)
    with text.open_text(path) as file:
        return file.read()


@pytest.mark.parametrize(
    ("encoding", "letters"),
    [("utf-8", ANY), ("utf-8-sig", ANY), ("utf-16", ANY), ("cp1252", WESTERN)],
)
@given(data=st.data())
def test_text_reads_as_it_was_saved(tmp_path_factory, encoding, letters, data):
    words = data.draw(st.lists(st.text(letters, max_size=1), max_size=20))
    saved = "question\n" + " ".join(words)
    assert read(tmp_path_factory.getbasetemp() / "a.csv", saved.encode(encoding)) == saved


@pytest.mark.parametrize("size", [100, 101, 102])
def test_the_sample_may_end_inside_a_character(tmp_path, monkeypatch, size):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", size)
    saved = "question\n" + "担辑劳炽" * 40
    assert read(tmp_path / "a.csv", saved.encode()) == saved


def test_a_binary_file_is_refused(tmp_path):
    with pytest.raises(LookawayError, match="is not text"):
        read(tmp_path / "a.csv", bytes(range(256)))


def test_control_characters_do_not_make_a_file_binary(tmp_path):
    saved = "question\nWord's line break\x0band a colour \x1b[32mgrün\x1b[0m\x00\n\x1a"
    assert read(tmp_path / "a.csv", saved.encode()) == saved
