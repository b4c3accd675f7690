"""No file costs much more than its pixels, and no image passes the budget."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lookaway.core.errors import ImageError
from lookaway.images import limits
from lookaway.images.data_urls import encode_data_url
from lookaway.images.files import FORMATS, ImageFile
from lookaway.images.shrinking import MAX_ASPECT_RATIO, fitted, on_white_paper, padded, shrink
from tests.support.images import noise

SIDES = st.one_of(st.integers(1, 3000), st.integers(1, 10**6))


def saved(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


@given(SIDES, SIDES, st.integers(100, 1 << 23))
def test_an_image_and_its_padding_stay_within_the_budget(width, height, budget):
    short, long = sorted(padded(fitted((width, height), budget)))
    assert short * long <= budget
    assert long <= MAX_ASPECT_RATIO * short


@pytest.mark.parametrize("image_format", FORMATS)
def test_the_header_tells_the_size_that_a_thin_image_gets(image_format):
    file = ImageFile(saved(Image.new("RGB", (2, 4000)), image_format), "it")
    assert file.size_for_model(10_000) == file.as_shown(10_000).size == (10, 1000)


@pytest.mark.parametrize("mode", ["RGBA", "P", "1"])
def test_shrinking_in_bands_gives_what_shrinking_the_whole_does(mode):
    image = noise(0, 130, 90).convert(mode).resize((1301, 903))
    whole = on_white_paper(image).resize((201, 139), Image.Resampling.BICUBIC, reducing_gap=2)
    assert np.abs(np.asarray(shrink(image, (201, 139)), int) - np.asarray(whole)).max() <= 1


def png_with_chunks(count):
    png, chunk = saved(noise(0)), bytes(4) + b"abCd" + struct.pack(">I", zlib.crc32(b"abCd"))
    return png[:33] + chunk * count + png[33:]


def jpeg_with_scans(count):
    jpeg = saved(noise(0), "JPEG", progressive=True)
    return jpeg[:-2] + jpeg[jpeg.rindex(b"\xff\xda") : -2] * count + jpeg[-2:]


def run_length_bmp(side):
    header = struct.pack("<IiiHHIIiiII", 40, side, side, 1, 8, 1, 0, 0, 0, 256, 0)
    return b"BM" + struct.pack("<8xI", 1078) + header + bytes(1024) + b"\1\0\0\0" * side


def tiff_with_tile(side):
    tags = {256: 8, 257: 8, 258: 8, 259: 8, 262: 1, 322: side, 323: side, 324: 8, 325: 1}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("make", "size", "cause"),
    [
        (png_with_chunks, 1000, "too many pieces"),
        (jpeg_with_scans, 100, "over 100 scans"),
        (run_length_bmp, 10_000, "compressed BMP"),
        (tiff_with_tile, 32_768, "over 120 megapixels"),
        (lambda side: saved(Image.new("1", (side, 1))), 10**7, "a side of over 1,000,000"),
    ],
)
def test_a_small_but_costly_file_is_refused_from_its_header(make, size, cause, monkeypatch):
    monkeypatch.setattr(limits, "MAX_READS", 1000)
    with pytest.raises(ImageError, match=cause):
        ImageFile(make(size), "it")


def test_the_engine_gets_the_pixels_and_none_of_a_files_ballast():
    def is_passed_on(content):
        return ImageFile(content, "it").for_model(1 << 20).url == encode_data_url(content, "PNG")

    assert is_passed_on(saved(noise(0)))
    frames = saved(noise(0), save_all=True, append_images=[noise(1)])
    for content in (frames, png_with_chunks(1000), saved(noise(0)) + bytes(1 << 20)):
        assert not is_passed_on(content)


UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import psutil
from lookaway.core.errors import ImageError
from lookaway.images.files import ImageFile

cap = psutil.Process().memory_info().vms + (100 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name in sys.argv[1:]:
    try:
        print(ImageFile.from_file(Path(name), "it").for_model(1 << 18).pixels)
    except ImageError as error:
        print(error)
"""


def test_under_a_memory_cap_images_are_read_or_refused_by_name(tmp_path):
    sizes = {"1": (1, 400_000), "RGBA": (4000, 4000), "L": (10_900, 10_900)}
    for mode, size in sizes.items():
        Image.new(mode, size).save(tmp_path / mode, "PNG", compress_level=1)
    command = [sys.executable, "-c", UNDER_A_CAP, *(tmp_path / mode for mode in sizes)]
    thin, transparent, huge = subprocess.check_output(command, text=True).splitlines()
    assert max(int(thin), int(transparent)) <= 1 << 18
    assert "needs more memory" in huge
