import csv
import gzip
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labscout.spectra import read_table, split_sequences, write_csv

CLEAN = "solvent,T (C),yield\nwater,25.5,1200\nnone,-40,\nethyl acetate,80,0.125\n"
RIGHT = pd.DataFrame(
    {
        "solvent": ["water", "none", "ethyl acetate"],
        "T (C)": [25.5, -40, 80],
        "yield": [1200, np.nan, 0.125],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
AS_SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200,0"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": CLEAN.replace("25.5", '"25,5"').replace("0.125", '"0,125"'),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Screen 4,,\nDate,2024,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "padding": CLEAN.replace(",", " , ").replace("\n", ",\n") + ",,,\n",
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "comments": "# screen 4\n" + CLEAN.replace("none", "# after lunch\nnone"),
    "footer": CLEAN + "\nExported by LabBook 7\n",
    "typography": CLEAN.replace("-40,", "−40,N/A"),
    "row numbers": RIGHT.to_csv(),
    "row labels": RIGHT.set_axis([812, 77, 77]).to_csv(),
    "row labels, saved twice": "Unnamed: 0" + RIGHT.set_axis([5, 3, 9]).to_csv(),
    "error value": CLEAN.replace("-40,", "-40,#DIV/0!"),
    "padded with NUL": CLEAN.replace("water", "water\0\0\0") + "\x1a",
}


def read(tmp_path, text):
    path = tmp_path / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path)


def assert_same(table, right):
    pd.testing.assert_frame_equal(table, right, check_dtype=False, check_exact=True)


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_tables_read_alike_however_they_were_saved(tmp_path, text):
    assert_same(read(tmp_path, text), RIGHT)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["T (°C)", "µL", "Öl", "é", "€", "±", "½", "Å", "a–b", "“a”"])
@pytest.mark.parametrize("rows", [1, 40])
def test_text_survives_every_likely_encoding(tmp_path, encoding, word, rows):
    text = f"{word};n\r\n" + f"{word};25,5\r\n" * rows
    table = read(tmp_path, text.encode(encoding))
    assert_same(table, pd.DataFrame({word: [word] * rows, "n": 25.5}))


@pytest.mark.parametrize("notes", ["notes", "Description", "lab comments (optional)"])
def test_notes_and_labels_are_left_as_typed(tmp_path, notes):
    frame = pd.DataFrame(
        {"dose": ["10 mM", "1 M"], "ligand": ["1g", "2g"], notes: ["Cloudy", "cloudy."], "y": 1.0}
    )
    write_csv(frame, tmp_path / "out.csv")
    assert_same(read_table(tmp_path / "out.csv"), frame)


def test_workbooks_and_zipped_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        pd.DataFrame({"Notes": ["see next sheet"]}).to_excel(book, sheet_name="a", index=False)
        RIGHT.to_excel(book, sheet_name="b", index=False, startrow=2, startcol=1)
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_same(read_table(tmp_path / "table.xlsx"), RIGHT)
    assert_same(read_table(tmp_path / "table.csv.gz"), RIGHT)

    with pd.ExcelWriter(tmp_path / "table.xlsx", mode="a") as book:
        RIGHT.to_excel(book, sheet_name="c")
    with pytest.raises(ValueError, match=r"several sheets \(b, c\)"):
        read_table(tmp_path / "table.xlsx")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("metal,ligand\nNa,none\nCo,CO\n", {"metal": ["Na", "Co"], "ligand": ["none", "CO"]}),
        ("x\n1\n2.5\n", {"x": [1, 2.5]}),
        ("x,y\n1,5\n", {"x": [1], "y": [5]}),
        ("# x y\n1  5\n 2 6\n", {"x": [1, 2], "y": [5, 6]}),
        ("x;y\n1,234;7\n", {"x": [1.234], "y": [7]}),
        ("x,y\n1,\n2,\n", {"x": [1, 2], "y": [np.nan, np.nan]}),
        ("s,y\na,\nb,4\nc,\n", {"s": ["a", "b", "c"], "y": [np.nan, 4, np.nan]}),
        ("x,note\n1,a\n2,b\n3,\n4,\n5,\n", {"x": [1, 2, 3, 4, 5], "note": ["a", "b", *[None] * 3]}),
        ("x,stirred\n12%,True\n5%,False\n", {"x": [12, 5], "stirred": ["True", "False"]}),
    ],
)
def test_small_and_sparse_tables(tmp_path, text, columns):
    assert_same(read(tmp_path, text), pd.DataFrame(columns))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("1,2\n3,4\n", "add a line of column names"),
        ("x,x\n1,2\n", "two columns 'x'"),
        ("x,y\nmm,V\n1,2\n", "lines 1 and 2 both look like column names"),
        ("x,y\n1,oops\n3,4\n5,6\n", "line 2 has 'oops' in column 2"),
        ("x,y\n1,2\n\n3,oops\n5,6\n", "line 4 has 'oops' in column 2"),
        ("x,y\n1,2\n3,4\n5,oops\n", "line 4 has 'oops' in column 2"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "column 3 has a value on line 3 but no name"),
        ("x\ty\n1,234\t2\n", "decimals or thousands"),
        (CLEAN + "Total,65.5,1200.125\n", "line 5 is a summary"),
        (CLEAN + "Water,1,2\n", "line 5 has 'Water', and elsewhere it is 'water'"),
        (CLEAN + "water.,1,2\n", "line 5 has 'water.', and elsewhere"),
        (CLEAN + "ｗａｔｅｒ,1,2\n", "line 5 has 'ｗａｔｅｒ', and elsewhere"),
        (CLEAN + "Mean,1,2\nSD,3,4\n", "line 5 is a summary"),
        (CLEAN + "\nPlate 2\n" + CLEAN, "several sections: lines 2 to .*from line 8"),
        ("c,y\n10 mM,1\n1 M,2\n", "line 2 has '10 mM' under c; put the unit"),
        (",x\n0.5,1\n1.5,2\n", "column 1 has a value on line 2 but no name"),
        ('x,y\n1,2\n3,"4\n5,6\n', "never closed"),
        (CLEAN.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        (bytes(range(256)), "binary"),
    ],
)
def test_doubtful_tables_get_a_message(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("name", ["table.xlsx", "table.csv.gz"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        read_table(tmp_path / name)


def test_files_past_the_limits_are_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(1_000_000_001)
    with pytest.raises(ValueError, match="more than 1 GB"):
        read_table(tmp_path / "huge.csv")
    with pytest.raises(ValueError, match="limit is 100,000,000"):
        read(tmp_path, "x,y\n" + "1,2\n" * 20_000 + "," * 20_000)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "sparse.xlsx")
    with pytest.raises(ValueError, match="limit is 100,000,000"):
        read_table(tmp_path / "sparse.xlsx")


@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1))
def test_numbers_survive_a_round_trip_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    write_csv(pd.DataFrame(rows, columns=["x", "y"]), path)
    assert read_table(path).to_numpy().tolist() == [list(row) for row in rows]


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    names = ["=SUM(A1)", "+x", "-x", "@x", "'=x", "plain"]
    frame = pd.DataFrame({"=name": names, "-y": -np.arange(1.0, 7)})
    write_csv(frame, tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["'=name", "'-y"]
    assert [row[0] for row in rows] == ["'=SUM(A1)", "'+x", "'-x", "'@x", "''=x", "plain"]
    assert rows[0][1] == "-1.0"
    assert_same(read_table(tmp_path / "out.csv"), frame)
    assert frame["=name"].tolist() == names


def test_every_pool_is_read_right(shared_data):
    paths = sorted((shared_data / "pools").iterdir())
    assert len(paths) == 7
    for path in paths:
        assert_same(read_table(path), pd.read_csv(path))


def test_sequences_become_one_category_a_site():
    variants = [a + b + c for a in "NAV" for b in "ADG" for c in "NLYW"]
    candidates = pd.DataFrame({"variant": variants, "buffer": ["PBS", "MES"] * 18, "pH": 7.0})
    split = split_sequences(candidates)
    assert list(split) == ["variant_1", "variant_2", "variant_3", "buffer", "pH"]
    assert split.iloc[5].tolist() == ["N", "D", "L", "MES", 7.0]
    assert_same(split_sequences(candidates.head(2), like=candidates), split.head(2))
    with pytest.raises(ValueError, match="'NA' should have 3 letters"):
        split_sequences(pd.DataFrame({"variant": ["NA"]}), like=candidates)


def workbook(tmp_path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    return tmp_path / "table.xlsx"


@pytest.mark.parametrize("cell", ["1.200", "1,200"])
def test_a_doubtful_number_typed_as_text_in_a_workbook_is_refused(tmp_path, cell):
    path = workbook(tmp_path, ["x", "y"], [25.5, 950], [0.5, cell])
    with pytest.raises(ValueError, match=f"line 3 has '{cell}' in column 2 as text"):
        read_table(path)


@pytest.mark.parametrize(
    ("rows", "right"),
    [
        ([["25,5", "1.200"], [1.234, 950]], [[25.5, 1200], [1.234, 950]]),
        ([["25.5", "1.200"], [1.234, "1,200"]], [[25.5, 1.2], [1.234, 1200]]),
        ([["1,2", 1.234], ["cis", 2], ["trans", 3]], [["1,2", 1.234], ["cis", 2], ["trans", 3]]),
    ],
)
def test_other_text_in_a_workbook_settles_the_mark_and_leaves_true_numbers(tmp_path, rows, right):
    assert read_table(workbook(tmp_path, ["x", "y"], *rows)).to_numpy().tolist() == right


def test_a_formula_is_read_by_its_saved_result_and_refused_without_one(tmp_path):
    path = workbook(tmp_path, ["x", "y"], [1, 5], [2, "=A3*3"], [3, '=""'])
    with pytest.raises(ValueError, match="formula in Sheet!B3 has no saved result"):
        read_table(path)

    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"(A3\*3</f>)<v ?(/>|></v>)", rb"\1<v>6</v>", old.read(name))
            new.writestr(name, xml.replace(b'<c r="B4"', b'<c r="B4" t="str"'))
    right = pd.DataFrame({"x": [1, 2, 3], "y": [5, 6, np.nan]})
    assert_same(read_table(tmp_path / "saved.xlsx"), right)
