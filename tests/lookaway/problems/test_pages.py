"""Files that hold several images, and the names in a zip."""

import zipfile

import pytest
from PIL import Image

from lookaway.core.errors import ImageError
from lookaway.images.files import ImageFile
from tests.support.tables import read_set


def write_frames(path):
    first, *others = (Image.new("RGB", (64, 64), (grey,) * 3) for grey in (0, 120, 240))
    first.save(path, save_all=True, append_images=others)
    return path


@pytest.mark.parametrize("name", ["a.tif", "a.heic"])
def test_each_page_of_a_scan_is_read(tmp_path, name):
    entries = read_set(write_frames(tmp_path / name)).entries
    assert [entry.id for entry in entries] == [f"{name} page {n}" for n in (1, 2, 3)]
    greys = [entry.image[0].read().as_shown(100).getpixel((0, 0))[0] for entry in entries]
    assert greys == pytest.approx([0, 120, 240], abs=4)
    [row] = read_set(tmp_path / "a.csv", f"question,work_image\nWell?,{name}").entries
    assert len({source.identity() for source in row.work_image}) == 3
    with pytest.raises(ImageError, match="several pages"):
        ImageFile.from_file(tmp_path / name)


def test_an_animation_is_one_problem_and_says_so(tmp_path):
    problems = read_set(write_frames(tmp_path / "a.gif"))
    assert problems.notes == ["Only the first frame of an animation was read: a.gif."]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_that_does_not_say_how_its_names_are_encoded(tmp_path, encoding):
    name = "Jürgen.png".encode(encoding)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("x" * len(name), "")
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    assert [entry.id for entry in read_set(path).entries] == ["Jürgen.png"]
