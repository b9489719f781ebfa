import unicodedata

import pytest

from benchmarks.pictures import write_clean
from evo_shared.errors import InputError
from evo_shared.protocol.dataset import SPLITS
from tests.coordinator.data.helpers import assert_same, labelled, load, pairs, refusal

SAVED = {
    "plain": lambda text: text.encode(),
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "bare CR": lambda text: text.replace("\n", "\r").encode(),
    "Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "title": lambda text: f"My pictures\n\n{text}".encode(),
    "empty rows": lambda text: text.replace("\n", "\n,\n\n", 5).encode(),
    "spaces": lambda text: text.replace(",", ", ").encode(),
    "no header": lambda text: text.partition("\n")[2].encode(),
    "joined": lambda text: (text + text.partition("\n")[0]).encode(),
}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory, digits):
    """A folder, and each file's path in it with its label."""
    folder = tmp_path_factory.mktemp("pictures")
    names = [f"é{digit}" for digit in digits[1]]
    write_clean(folder, digits[0], names)
    return folder, [(f"{name}/{number:06}.png", name) for number, name in enumerate(names)]


def table(folder, header, rows, saved=str.encode):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    (folder / "a.csv").write_bytes(saved("\n".join(filter(None, lines)) + "\n"))
    return folder / "a.csv"


def pixel_rows(digits):
    return [[label, *image.ravel()] for image, label in zip(*digits, strict=True)]


@pytest.mark.parametrize("way", SAVED)
def test_a_manifest_gives_its_folder(tmp_path, pictures, way):
    folder, rows = pictures
    path = table(tmp_path, "File name,Species", rows, SAVED[way])
    assert_same(load(path, data_dir=folder).dataset, load(folder).dataset)


def test_paths_from_other_systems(tmp_path, pictures):
    folder, rows = pictures
    rows = [(label, unicodedata.normalize("NFD", f).replace("/", "\\")) for f, label in rows]
    assert_same(load(table(tmp_path, "", rows), data_dir=folder).dataset, load(folder).dataset)


@pytest.mark.parametrize("heading", ["group", "Patient ID"])
def test_groups_and_splits(tmp_path, pictures, heading):
    folder, rows = pictures
    rows = [
        (n, folder / file, label, n // 10, "Train" if n < 150 else "TEST", "")
        for n, (file, label) in enumerate(rows)
    ]
    loaded = load(table(tmp_path, f",path,label,{heading},split,remark", rows))
    groups = [{int(file[-10:-4]) // 10 for file in loaded.sources[name]} for name in SPLITS]
    assert list(map(len, groups)) == [13, 2, 5]
    assert groups[2] == set(range(15, 20))
    assert "not used: 'remark'" in loaded.notes[0]


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("path,label", ["x.png", ""], "line 202 of"),
        ("path,label", ["x.png", "?"], "has no label"),
        ("path,label", ["", "é1"], "has no path"),
        ("path,label", ["x", "y.png", "é1"], "has 3 cells"),
        ("path,colour,kind", ["x.png", "a", "b"], "head it 'label'"),
        ("path,label,label", ["x.png", "a", "b"], "two columns"),
        ("path,label,split", ["x.png", "a", "train"], "write train, val or test"),
    ],
)
def test_wrong_manifests(tmp_path, pictures, header, row, message):
    assert message in refusal(table(tmp_path, header, [*pictures[1], row]), data_dir=pictures[0])


def test_missing_files_are_all_named(tmp_path, pictures):
    rows = [*pictures[1], ("a.png", "é1"), ("b.png", "é2")]
    with pytest.raises(InputError, match=r"a.png: No such file.*\n.*b.png: No such file"):
        load(table(tmp_path, "path,label", rows), data_dir=pictures[0])


@pytest.mark.parametrize(
    "content", [b"", b"\n,,\n", b"path,label\n", b"a\nb\n", b"a,b\nc,\0d\ne,f\n", b"PK\3\4\0\x81"]
)
def test_files_that_hold_no_table(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    assert "a.csv" in refusal(tmp_path / "a.csv")


@pytest.mark.parametrize("way", SAVED)
def test_a_table_of_pixels(tmp_path, digits, way):
    header = ",".join(["label", *(f"pixel{n}" for n in range(784))])
    dataset = load(table(tmp_path, header, pixel_rows(digits), SAVED[way])).dataset
    assert labelled(dataset) == pairs(*digits)


def test_other_tables_of_pixels(tmp_path, digits):
    rows = pixel_rows(digits)
    label_last = [[*row[1:], row[0]] for row in rows]
    from_pandas = [[n, *row] for n, row in enumerate(label_last)]
    fractions = [[row[0], *(f"{pixel / 255:.4f}" for pixel in row[1:])] for row in rows]
    by_text = sorted(range(784), key=str)
    shuffled = [["seen", *(row[1 + n] for n in by_text), row[0]] for row in rows]
    for header, body, saved in [
        (",".join(["remark", *(f"p{n}" for n in by_text), "label"]), shuffled, str.encode),
        ("", label_last, str.encode),
        (",".join(["", *map(str, range(784)), "digit"]), from_pandas, str.encode),
        (
            "",
            [[row[0], *(f'"{p}"'.replace(".", ",") for p in row[1:])] for row in fractions],
            str.encode,
        ),
        (",".join(["label", *map(str, range(0, 7840, 10))]), rows, str.encode),
        (",".join(map(str, range(1, 786))), rows, str.encode),
        ("", fractions, lambda text: text.replace(",", ";").replace(".", ",").encode()),
    ]:
        assert labelled(load(table(tmp_path, header, body, saved)).dataset) == pairs(*digits)


def test_headings_can_give_the_shape(tmp_path, digits):
    header = ",".join(["label", *(f"{r}x{c}" for r in range(1, 15) for c in range(1, 57))])
    dataset = load(table(tmp_path, header, pixel_rows(digits))).dataset
    assert dataset.train.images.shape[1:] == (14, 56, 1)


def test_wrong_tables_of_pixels(tmp_path, digits):
    rows = pixel_rows(digits)
    assert "head it 'label'" in refusal(table(tmp_path, "", [row[1:] for row in rows]))
    assert "both '1' and '1.0'" in refusal(table(tmp_path, "", [*rows, [1.0, *rows[0][1:]]]))
    rows[7][300] = "n/a"
    assert "line 8 of" in refusal(table(tmp_path, "", rows))
    rows[0][30] = "smudge"  # it must not make a header of its row
    assert "line 1 of" in refusal(table(tmp_path, "", rows))
