import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from simstudy.core.errors import InputError
from simstudy.tables import records
from simstudy.tables.csv import read_csv
from simstudy.tables.load import load_frame

CLEAN = "group,n,x,ok\na b,1,1.5,TRUE\nc,2000,-0.25,FALSE\nc,3,NA,TRUE\n"
EXPECTED = pd.DataFrame(
    {
        "group": ["a b", "c", "c"],
        "n": [1, 2000, 3],
        "x": [1.5, -0.25, np.nan],
        "ok": [True, False, True],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
R_ROWS = '"1","a b",1,1.5,TRUE\n"2","c",2000,-0.25,FALSE\n"3","c",3,NA,TRUE\n'
R_TABLE = '"group","n","x","ok"\n' + R_ROWS
QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=150)

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Results\n\n" + CLEAN,
    "padded title": "Results,,,\nExported:,2024,,\n" + CLEAN,
    "title with commas": "Trial 3, site 2, by day, in full, checked\n" + CLEAN,
    "title with a comma over semicolons": "Results, 2024\n" + EUROPEAN,
    "long notes": "A note\n" * 30 + CLEAN,
    "comments": "# one, two, three, four\n# five\n" + CLEAN,
    "numpy header": "# " + CLEAN,
    "stated delimiter": "sep=;\n" + EUROPEAN,
    "padded": CLEAN.replace(",", " ,  ").replace("a b", '"a b"'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows": CLEAN.replace("E\n", "E,\n"),
    "thousands by comma": CLEAN.replace("2000", '"2,000"'),
    "thousands by point": EUROPEAN.replace("2000", "2.000"),
    "thousands by space": EUROPEAN.replace("2000", "2\N{NARROW NO-BREAK SPACE}000"),
    "signs": CLEAN.replace("-", "\N{MINUS SIGN}").replace(",1,", ",+1,"),
    "case": CLEAN.replace("TRUE", "true").replace("FALSE", "False"),
    "write.csv": '"",' + R_TABLE,
    "write.table": R_TABLE.replace(",", " "),
    "write.table with tabs": R_TABLE.replace(",", "\t").replace('"', ""),
    "pandas": EXPECTED.to_csv(),
    **{f"missing {word}": CLEAN.replace("NA", word) for word in ("", ".", "#N/A", "null", "-")},
}

REFUSED = [
    ("", "is empty"),
    ("x,y\n", "no rows below the header in line 1"),
    ("1,2\n3,4\n", "line 1: the header should name the columns"),
    ("a,5.1\nb,4.9\n", "line 1: the header should name the columns"),
    ("1.5\n2.5\n", "line 1: the header should name the columns"),
    ("x,x\n1,2\n", "2 columns are named 'x'"),
    ("x,,y\n1,2,3\n", "line 2: '2' stands in column 2, which has no name"),
    ("Title\n\nx,y\n1,2\n\n3,oops\n5,6\n", "line 6: 'oops' in column 'y' is not a number"),
    ("x\n1\noops\n", "line 3: 'oops'"),
    ('x,y\n"a\nb",1\nc,2\nd,two\n', "line 5: 'two'"),
    ("g,y\nDRUG,1\nnone,2\ndrug,3\n", "line 4: 'drug' .* another spelling of 'DRUG'.*'g:text'"),
    ("g,y\na b,1\na\xa0b.,2\n", "line 3: .* another spelling of 'a b'"),
    ("x,y\n,-\n1,2\n", "line 2: a row of dashes"),
    ('x,y\n1,a\n2,"b', "line 3: a quote is not closed"),
    ("x,y\n1,5%\n2,7%\n", "line 2: '5%'"),
    ("x,y\ncm,kg\n1,2\n3,4\n", "line 2: 'cm'"),
    ("x,y\n-,-\n1,2\n", "line 2: a row of dashes"),
    ("x,y\n1,TRUE\n2,FALSE\n3,maybe\n", "line 4: 'maybe' in column 'y' is not TRUE or FALSE"),
    ("x,y\n1,2\n3\n5,6\n", "line 3: '3' has 1 cell, but the header in line 1 has 2"),
    ("x,y\n1,2\n3,4,5\n5,6\n", "line 3: '3,4,5' has 3 cells"),
    ("id,x\n1,2,5\n2,3,7\n", "line 2: '1,2,5' has 3 cells"),
    ("a,b,c\nu,v\nw,x\ny,z\n", "line 2: 'u,v' has 2 cells"),
    ('x,y\n1,a\n2,"b\n3,c\n', "line 3: a quote is not closed"),
    ('x,y\n1,"a\n2,"b\n3,c\n', "line 2: a quote is not closed"),
    ("x;y\n1;1.234\n2;5\n", "line 2: '1.234' in column 'y' is ambiguous"),
    ('x,y\n1,"1,234"\n2,5\n', "line 2: '1,234' in column 'y' is ambiguous"),
    ("x\ty\n1\t1,234\n2\t5\n", "line 2: '1,234' in column 'y' is ambiguous"),
    ('x,y\n1.234,"1,2"\n2,5\n', "line 2: '1.234' in column 'x' is ambiguous"),
    ("x;y\n1;1,5\n2;2.5\n", "line 2: '1,5' .* decimal comma, but line 3: '2.5'"),
    ("body mass\n1 200\n3 400\n", "'1 200' is ambiguous"),
    ("x\ty\t\n1\t2\t3\n4\t5\t6\n", "line 2: .* has 3 cells"),
    ("g,y\na,1\nb,2\nTotal,3\n", "line 4: 'Total' looks like a total"),
    ("g,y\na,1\nb,2\n,\nFrom the 2020 survey,\n", "line 5: .* looks like a note"),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_csv(path)

    return read


@pytest.mark.parametrize("name", SAME)
def test_files_as_people_save_them_read_like_clean_ones(read, name):
    pd.testing.assert_frame_equal(read(SAME[name]).into_frame(), EXPECTED)


@pytest.mark.parametrize(("text", "message"), REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=rf"data\.csv: .*{message}"):
        load_frame(write("data.csv", text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(read, encoding):
    with pytest.raises(InputError, match="Save it as CSV UTF-8"):
        read("größe,x\n1,2\n", encoding)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ('x\n\n1\n""\n\n3\n\n', {"x": [1, None, None, 3]}),
        ("home town\nNew York\nSan Jose\n", {"home town": ["New York", "San Jose"]}),
        ("mass\n1 200\n3 400\n", {"mass": [1200, 3400]}),
        ("age group\nunder 18\nover 65\nadult\n", {"age group": ["under 18", "over 65", "adult"]}),
        ("x   y\n 1  2.5\n10  3.5\n", {"x": [1, 10], "y": [2.5, 3.5]}),
        ("id,tags\n1,a;b\n2,c;d\n", {"id": [1, 2], "tags": ["a;b", "c;d"]}),
        ("a, cm;b, cm\n1,5;2,5\n3,5;4,5\n", {"a, cm": [1.5, 3.5], "b, cm": [2.5, 4.5]}),
        ("age\n<25\n25-35\n>35\n", {"age": ["<25", "25-35", ">35"]}),
        ("x;y\n1,234;2\n", {"x": [1.234], "y": [2]}),
        ("a,b\nu,v\nw,\nx,\ny,\n", {"a": [*"uwxy"], "b": ["v", None, None, None]}),
        ("dose:text,y\n0,1\n10,2\nplacebo,3\n", {"dose": ["0", "10", "placebo"], "y": [1, 2, 3]}),
        ("h,s\nnull,F\nNone,F\nNA,F\n", {"h": ["null", "None", None], "s": [*"FFF"]}),
        ('"","x"\n"Fiat",1\n"Audi",2\n', {"rownames": ["Fiat", "Audi"], "x": [1, 2]}),
        (
            '"g","y"\n"NA",1\nNA,"NA"\n"a ""NA""",3\n',
            {"g": ["NA", None, 'a "NA"'], "y": [1, None, 3]},
        ),
        ('"g","y"\n"NA","1"\n"EU","2"\n', {"g": [None, "EU"], "y": [1, 2]}),
        ('"g:text","NA"\n"NA","u"\n"EU","v"\n', {"g": ["NA", "EU"], "NA": [*"uv"]}),
        ("gene:text\nAA\nAa\n", {"gene": ["AA", "Aa"]}),
        ("id\n9007199254740993\n1\n", {"id": ["9007199254740993", "1"]}),
        ("x,ok\n-Inf,TRUE\n1e-3,\n", {"x": [-np.inf, 0.001], "ok": [True, None]}),
        ("n,0.1,0.2\n10,1,2\n", {"n": [10], "0.1": [1], "0.2": [2]}),
        ("g\ne\u0301\n\u00e9\n", {"g": ["\u00e9", "\u00e9"]}),
    ],
)
def test_awkward_files_keep_their_values(read, text, expected):
    frame = read(text).into_frame().astype(object)
    assert frame.where(frame.notna(), None).to_dict("list") == expected


def test_codes_that_are_often_digits_are_text(read):
    codes = [f"A{number}" if number % 4 == 0 else str(number) for number in range(100)]
    assert read("\n".join(["ticket", *codes])).into_frame()["ticket"].tolist() == codes


def test_a_stray_word_far_down_is_found(read):
    with pytest.raises(InputError, match="line 60002: 'x'"):
        read("a,b\n" + '"u, v",1\n' * 60_000 + "w,x\n").into_frame()


@pytest.mark.parametrize("block", [1, 7, 50])
@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n" + '1,"u\n\nv, w",\n\n2,x,\n' * 200 + "3.5,y,7\n",
        "a\n" + "1\n\n" * 400 + "\n" * 500,
    ],
    ids=["quoted lines", "blank rows"],
)
def test_blocks_may_end_anywhere(read, monkeypatch, block, text):
    whole = read(text)
    monkeypatch.setattr(records, "_BLOCK", block)
    in_blocks = read(text)
    assert in_blocks.columns["a"].cells.num_chunks > 1
    pd.testing.assert_frame_equal(in_blocks.into_frame(), whole.into_frame())
    assert_array_equal(in_blocks.lines, whole.lines)


def test_printed_digits_and_lines_are_kept(read):
    table = read("Table 2\nm;value\na; ,050\n\nb;95\nc;1,20e-3\nd;NA\n")
    assert (table.names, table.decimal, len(table)) == (["m", "value"], ",", 4)
    assert table.text("value") == [",050", "95", "1,20e-3", "NA"]
    assert table.lines.tolist() == [3, 5, 6, 7]
    assert_array_equal(table.numbers("value"), [0.05, 95, 0.0012, np.nan])
    assert_array_equal(table.last_places("value"), [0.001, 1, 1e-5, np.nan])
    with pytest.raises(InputError, match="line 3: 'a' in column 'm' is not a number"):
        table.numbers("m")
    with pytest.raises(InputError, match="Did you mean 'value'"):
        table.text("valu")


WORDS = st.text('ab,;"\t \n', max_size=6).map(lambda text: f"w{text}w")


@QUICK
@given(
    rows=st.lists(
        st.tuples(WORDS, st.integers(-(10**9), 10**9), st.floats(allow_nan=False)),
        min_size=1,
        max_size=6,
        unique_by=lambda row: tuple(row[0].split()),  # levels that look alike are refused
    ),
    delimiter=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Title\n", "Title, 2024\n\n"]),
)
def test_what_pandas_writes_is_read_back(read, rows, delimiter, decimal, quoting, title):
    frame = pd.DataFrame([*rows, ("w", 1, 0.5)], columns=["word", "count", "x"])
    text = frame.to_csv(index=False, sep=delimiter, decimal=decimal, quoting=quoting)
    pd.testing.assert_frame_equal(read(title + text).into_frame(), frame, check_exact=True)


@QUICK
@given(st.lists(st.sampled_from([*'x1,;.\n\n\t "#-', "NA", "y\n", "2,5"]), max_size=25))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        table = read("".join(pieces))
        shape = len(table), len(table.names)
        frame = table.into_frame()
    except InputError:
        return
    assert frame.shape == shape
