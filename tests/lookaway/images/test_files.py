"""The model sees what a viewer shows."""

import base64
import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from lookaway.core.errors import ImageError
from lookaway.images.files import FORMATS, ImageFile

BUDGET = 1024 * 1024


@pytest.fixture
def load(tmp_path):
    """Saves under a name that says nothing of the format, and opens what the engine would get."""

    def save_and_load(content, image_format="PNG", **options):
        path = tmp_path / "upload.dat"
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            content.save(path, image_format, **options)
        url = ImageFile.from_file(path).for_model(BUDGET).url
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))

    return save_and_load


def page(mode="RGB", paper="white", ink="black"):
    """Ink in the top left corner only."""
    image = Image.new(mode, (96, 64), paper)
    image.paste(ink, (0, 0, 32, 32))
    return image


def assert_looks_like(image, wanted):
    assert (image.mode, image.size) == ("RGB", wanted.size)
    assert np.abs(np.asarray(image, int) - np.asarray(wanted, int)).mean() < 3


@pytest.mark.parametrize("image_format", FORMATS)
def test_every_format_is_known_by_its_content(load, image_format):
    assert_looks_like(load(page(), image_format), page())


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_and_dropped(load, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = orientation, "private"
    shown = page()
    shown.info["exif"] = exif.tobytes()
    image = load(page(), "JPEG", exif=exif)
    assert_looks_like(image, ImageOps.exif_transpose(shown))
    assert not image.getexif()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_becomes_white(load, mode):
    assert_looks_like(load(page("RGBA", (0, 0, 0, 0), "black").convert(mode)), page())


@pytest.mark.parametrize("mode", ["1", "L", "CMYK", "F"])
def test_scans_become_rgb(load, mode):
    assert_looks_like(load(page().convert(mode), "TIFF"), page())


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(load, image_format):
    levels = np.where(np.asarray(page("L")), 60000, 8000).astype(np.uint16)
    wanted = page("RGB", (233,) * 3, (31,) * 3)
    assert_looks_like(load(Image.fromarray(levels), image_format), wanted)


@pytest.mark.parametrize(
    ("size", "wanted"),
    [
        ((1, 1), (1, 1)),
        ((332, 27), (332, 27)),
        ((4096, 18), (4096, 41)),
        ((8000, 6000), (1182, 886)),
    ],
)
def test_odd_sizes_are_padded_or_shrunk(load, size, wanted):
    assert load(Image.new("RGB", size), "JPEG").size == wanted


@pytest.mark.parametrize("side", [12000, 20000])
def test_too_many_pixels_are_refused_from_the_header(load, side):
    buffer = io.BytesIO()
    Image.new("1", (side, side)).save(buffer, "PNG")
    with pytest.raises(ImageError, match="over 120 megapixels"):
        load(buffer.getvalue()[:200])


def truncated_jpeg():
    buffer = io.BytesIO()
    Image.effect_noise((256, 256), 64).save(buffer, "JPEG")
    return buffer.getvalue()[:5000]


@pytest.mark.parametrize(
    "content", [b"", b"<html></html>", b"<svg/>", truncated_jpeg()], ids=lambda c: str(len(c))
)
def test_a_file_that_is_no_image_names_itself_and_the_formats(load, content):
    with pytest.raises(ImageError, match=r"upload\.dat is damaged or not an image.*PNG, JPEG"):
        load(content)


def test_a_file_damaged_anywhere_is_read_or_refused(load):
    random, outcomes = np.random.default_rng(0), set()
    for image_format in FORMATS:
        buffer = io.BytesIO()
        page().save(buffer, image_format)
        for _ in range(20):
            content = np.frombuffer(buffer.getvalue(), np.uint8).copy()
            content[random.integers(min(len(content), 300), size=2)] = random.integers(256, size=2)
            try:
                outcomes.add(load(content.tobytes()).convert("RGB").mode)
            except ImageError:
                outcomes.add("refused")
    assert outcomes == {"RGB", "refused"}
