"""Admission, host copies and the gauges all ask this which images share their KV."""

from array import array
from types import SimpleNamespace

import pytest

from radix_ext.kv.context import Context
from radix_ext.kv.image_keys import images_of


def images(ids, spans=(range(1, 3),), salt=None):
    req = SimpleNamespace(extra_key=None, cache_salt=salt)
    return images_of(req, Context(array("q", ids), None, list(spans)))


def test_the_text_after_an_image_does_not_matter():
    assert images([1, 70, 70, 2]) == images([1, 70, 70, 3, 4])
    assert list(images([1, 70, 70, 2]).values()) == [2]


@pytest.mark.parametrize(
    "other",
    [
        images([1, 71, 71, 2]),
        images([5, 70, 70, 2]),
        images([1, 70, 71, 2]),
        images([1, 70, 70, 2], salt="another key"),
    ],
    ids=["the image", "the text before", "a second image in one span", "the tenant"],
)
def test_what_the_kv_depends_on_matters(other):
    assert images([1, 70, 70, 2]).keys().isdisjoint(other)


def test_an_image_shown_twice_has_its_kv_twice():
    twice = images([1, 70, 70, 2, 70, 70], [range(1, 3), range(4, 6)])
    assert len(twice) == 2
    assert twice.keys() > images([1, 70, 70]).keys()
