"""A table as people save it gives the clean file's columns, or a message."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evo_coordinator.data.numerals import number_in
from evo_lab.dendritic import sheets
from evo_lab.dendritic.columns import text_column
from evo_lab.dendritic.ids import may_be_id, why_id
from evo_shared.errors import InputError
from tests.lab.dendritic.helpers import as_text, patients

SAVED = {
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode("cp1252"),
    "mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "bare CR": lambda text: text.replace("\n", "\r").encode(),
    "Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "title": lambda text: f"Trial of 2024,,,,\n\n{text}".encode(),
    "empty rows": lambda text: text.replace("\n", "\n,,,,\n\n", 5).encode(),
    "question marks": lambda text: text.replace(",,", ",?,").encode(),
    "dashes": lambda text: text.replace(",,", ",-,").encode(),
    "no header": lambda text: text.partition("\n")[2].encode(),
    "joined": lambda text: (text + text.partition("\n")[0]).encode(),
}


def read(content, *arguments, **options):
    Path("a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return sheets.read_sheet(Path("a.csv"), *arguments, **options)


@pytest.mark.parametrize("way", SAVED)
def test_the_same_columns_however_saved(way):
    header, *rows = patients(60)
    sheet = read(SAVED[way](as_text([header, *rows])))
    assert sheet.has_header == (way != "no header")
    assert sheet.names == (header if sheet.has_header else [f"column {n}" for n in range(1, 6)])
    assert [column.is_text() for column in sheet.columns] == [False, False, False, True, True]
    for column, cells in zip(sheet.columns, zip(*rows, strict=True), strict=True):
        if column.is_text():
            assert column.text() == list(cells)
        else:
            wanted = [float(cell or "nan") for cell in cells]
            np.testing.assert_array_equal(column.require_numbers(), wanted)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(-(10**11), 10**11), st.sampled_from([",", " ", "\u202f", "'", ""]))
def test_a_number_in_either_convention(cents, separator):
    text = f"{cents / 100:,.2f}".replace(",", separator)
    assert number_in(text, "point") == number_in(f"${text}", "point") == cents / 100
    assert number_in(text.translate(str.maketrans(",.", ".,")) + " €", "comma") == cents / 100


@pytest.mark.parametrize("cell", ["1,5", "1_0", "inf", "1e999", "12 kg", "1.2.3", "0,123", "1 2"])
def test_what_is_no_number(cell):
    assert np.isnan(number_in(cell, "point"))


def test_a_number_that_reads_two_ways():
    with pytest.raises(InputError, match=r"line 2 .* '1,250', which reads two ways"):
        read("a;b\n1,250;3\n2,500;4\n")
    assert read("a;b\n1,250;3\n2,500;4\n", mark="point").columns[0].numbers[0] == 1250
    assert read("a;b\n1,250;3\n2,500;4,5\n").columns[0].numbers[0] == 1.25
    assert read("a;b\n1.250;3\n2.500;4,5\n").columns[0].numbers[0] == 1250


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("colour,ok\n" + "red,T\nblue,F\n" * 3, True),
        ("red,T\n" + "red,T\nblue,F\nred,F\n" * 3, False),
        ("?,2,rare\n" + "1,2,a\n3,4,b\n" * 3, False),
        ("0,1,2\n" + "5,2,3\n3,4,1\n" * 3, True),
        ("2019,2020,label\n" + "1,2,a\n3,4,b\n" * 3, True),
        ("x,10,20,30,40,50,60,70,80\n" + "5,2,3,1,1,4,4,2,9\n" * 3, True),
        ("x,3,1,4,1,5,9,2,6\n" + "5,2,3,1,1,4,4,2,9\n" * 3, False),
        ("1,2,3,4,5,6,7,8,9,10\n2,3,4,5,6,7,8,9,10,11\n", False),
        ("level\n1.5\n2.5\n", True),
        ("1.5\n2.5\n", False),
    ],
)
def test_whether_there_is_a_header(text, header):
    assert read(text, ["label"]).has_header == header


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows below"),
        ("a,a,b\n1,2,3\n", "heads 2 columns 'a'"),
        ("a,b\n" + "7,1,2\n" * 3, "fewer headings"),
        ("a,b\n1,2\n1,2\n1,2\n1,2,3\n", "line 5 .* has 3 cells"),
        ("a,b\n" + "1,2\n" * 60, "over the limit of 100 cells"),
    ],
)
def test_refusals(text, words, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_CELLS", 100)
    with pytest.raises(InputError, match=words):
        read(text, ["a"])


def test_a_stray_word_does_not_turn_numbers_into_categories():
    column = read("a,b\n" + "".join(f"{n % 3},1\n" for n in range(30)) + "l,1\n").columns[0]
    assert not column.is_text()
    with pytest.raises(InputError, match="line 32 has 'l' in 'a'"):
        column.require_numbers()
    assert text_column("children", ["0", "1", "2", "3+"] * 9).is_text()


RANDOM = np.random.default_rng(0).choice(9_000_000, 50, replace=False)


@pytest.mark.parametrize(
    ("name", "cells", "verdict"),
    [
        ("PassengerId", RANDOM % 7, "id"),
        ("x", np.argsort(RANDOM), "id"),
        ("Sample code number", RANDOM, "id"),
        ("column 1", RANDOM, "id"),
        ("name", [f"p{n}" for n in RANDOM], "id"),
        ("account", RANDOM + 10**7, "doubt"),
        ("income", RANDOM, "amount"),
        ("column 1", RANDOM / 7, "amount"),
        ("valid", RANDOM % 2, "amount"),
        ("heat index", RANDOM % 9, "amount"),
    ],
)
def test_ids(name, cells, verdict):
    column = text_column(name, list(map(str, cells)))
    assert ("id" if why_id(column) else "doubt" if may_be_id(column) else "amount") == verdict
