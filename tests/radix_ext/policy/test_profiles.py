"""A family is added with a file and no code."""

import pytest

from radix_ext.policy.profiles import ProfileError, find_profile
from radix_ext.settings import PROFILE_VARIABLE

MINE = 'format = 1\nname = "Mine"\narchitectures = ["MyModel"]\nmax_pixels = 1000\n'


@pytest.fixture
def find(tmp_path, monkeypatch):
    def find(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        monkeypatch.setenv(PROFILE_VARIABLE, str(tmp_path / "mine.toml"))
        return find_profile(["MyModel"])

    return find


def test_a_file_saved_on_windows_is_the_same_profile(find):
    assert find(MINE.replace("\n", "\r\n"), "utf-8-sig") == find(MINE)
    assert (find(MINE).name, find(MINE).default_after) == ("Mine", 500)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MINE.replace("format = 1", "format = 2"), "format: Input should be 1"),
        (MINE.replace("MyModel", "Other"), "add MyModel to its architectures"),
        (MINE + "default_afetr = 3", "default_afetr: Extra inputs"),
        (MINE + "look_cues = ['look (again']", r"look_cues\[0\]: .*not a regular expression"),
        (MINE + "look_cues = ['x*']", r"look_cues\[0\]: .*empty text"),
        (MINE + "look_cues = ['(?P<a>x)', '(?P<a>y)']", "look_cues: .*redefinition"),
        (MINE + "[markers]\nstart = '<t>'", "markers.end: Field required"),
        (MINE + "name: Mine", "not TOML.*line 5"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(find, text, cause):
    with pytest.raises(ProfileError, match=f"mine.toml: {cause}"):
        find(text)


def test_a_missing_file(monkeypatch):
    monkeypatch.setenv(PROFILE_VARIABLE, "/no/such.toml")
    with pytest.raises(ProfileError, match="No such file"):
        find_profile(["MyModel"])
