import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evo_coordinator.data.loaded import Pixels, Rows
from evo_coordinator.data.splits import assemble
from evo_shared.errors import InputError
from evo_shared.protocol.dataset import SPLITS
from tests.coordinator.data.helpers import assert_same, labelled, pairs

seeded = settings(derandomize=True, deadline=None, max_examples=40)
seeds = st.integers(0, 2**32)


def assembled(images, labels, splits=None, groups=None):
    rows = Rows(
        list(map(str, labels)),
        ["train"] * len(images) if splits is None else list(splits),
        None if groups is None else list(map(str, groups)),
        list(map(str, range(len(images)))),
    )
    return assemble(Pixels(images.copy()), rows, [])


@seeded
@given(seeds, st.booleans())
def test_nothing_leaks_nothing_is_lost_and_order_is_of_no_account(digits, seed, grouped):
    random = np.random.default_rng(seed)
    drawn = np.r_[:200, random.integers(200, size=12)]
    images, labels = digits[0][drawn], digits[1][drawn] % 3
    labels[-4:] = random.integers(3, size=4)
    groups = random.integers(70, size=len(drawn)) if grouped else None
    loaded = assembled(images, labels, groups=groups)

    assert labelled(loaded.dataset) == pairs(images, labels)
    homes = {}
    for name in SPLITS:
        for row in map(int, loaded.sources[name]):
            assert homes.setdefault(drawn[row], name) == name
    if grouped:
        assert len({(g, homes[p]) for g, p in zip(groups, drawn, strict=True)}) == len(set(groups))
    order = random.permutation(len(drawn))
    renamed = groups[order] + 1000 if grouped else None
    assert_same(loaded.dataset, assembled(images[order], labels[order], groups=renamed).dataset)


@seeded
@given(seeds)
def test_test_labels_change_nothing_in_training_or_validation(digits, seed):
    random = np.random.default_rng(seed)
    drawn = np.r_[:200, random.integers(200, size=20)]
    images, labels = digits[0][drawn], digits[1][drawn]
    splits = ["train"] * 160 + ["test"] * 60
    changed = np.r_[labels[:160], (labels[160:] + random.integers(1, 10, size=60)) % 10]
    one, other = (assembled(images, these, splits).dataset for these in (labels, changed))
    assert_same(one, other, ("train", "validation"))
    assert (one.info.classes, one.info.mean) == (other.info.classes, other.info.mean)
    np.testing.assert_array_equal(one.test.images, other.test.images)
    assert len(one.test.images) == 60
    seen = {image.tobytes() for image in (*one.train.images, *one.validation.images)}
    assert seen.isdisjoint(image.tobytes() for image in one.test.images)


@seeded
@given(st.lists(st.integers(3, 50), min_size=2, max_size=4))
def test_every_split_and_every_first_part_has_its_share_of_each_class(digits, counts):
    labels = np.repeat(range(len(counts)), counts)
    dataset = assembled(digits[0][: len(labels)], labels).dataset
    for name in "validation", "test":
        assert min(dataset.info.counts[name]) >= 1
        assert np.abs(np.multiply(counts, 0.15) - dataset.info.counts[name]).max() < 1
    seen = np.eye(len(counts))[dataset.train.labels].cumsum(0)
    fair = np.outer(np.arange(1, len(seen) + 1), seen[-1] / len(seen))
    assert np.abs(seen - fair).max() < len(counts)
    assert seen[len(counts) - 1].all()


def test_groups_that_hold_every_class_are_shared_out(digits):
    counts = assembled(*digits, groups=np.arange(200) // 10).dataset.info.counts
    assert counts == {"train": (14,) * 10, "validation": (3,) * 10, "test": (3,) * 10}


def test_a_group_in_two_given_splits_is_named(digits):
    with pytest.raises(InputError, match="more than one split: '5'"):
        assembled(*digits, ["train"] * 155 + ["test"] * 45, np.arange(200) // 30)


def test_too_few_images_are_named(digits):
    notes = assembled(digits[0], [*digits[1][:-1], "typo"]).notes
    assert "The validation split has no image of 'typo'." in notes
    with pytest.raises(InputError, match="too few distinct images"):
        assembled(digits[0][[0, 0, 0, 1, 1, 1]], "aaabbb")
    with pytest.raises(InputError, match="every training image of 'b'"):
        assembled(digits[0][[0, 1, 2, 3, 3]], "aaabb", ["train"] * 4 + ["test"])
