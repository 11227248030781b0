"""Pilot files as people save them give the clean file's numbers, or a message that names the cause."""

import csv
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from excessrisk_sim.errors import InputError
from excessrisk_sim.populations.pilot import sheet
from excessrisk_sim.study.loading import load
from helpers import cli, study, write
from helpers_pilots import pilot, pilot_frame

FRAME = pilot_frame()
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()


def saved(frame=FRAME, **options):
    return frame.to_csv(index=False, **options)


def loaded(file, **keys):
    if isinstance(file, str | bytes):
        Path("pilot.csv").write_bytes(file.encode() if isinstance(file, str) else file)
        file = "pilot.csv"
    return load(study(pilot(file, use="rows", **keys), sample_sizes=4)).cases[0].settings.population


def save_workbook(**sheets):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=1)
    return stream.getvalue()


def digest(file, **keys):
    return loaded(file, **keys).build().content


def with_line(number, text):
    return "\n".join([*LINES[: number - 1], text, *LINES[number:]])


SAME = {
    "semicolons": saved(sep=";"),
    "decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "tabs": saved(sep="\t"),
    "a byte-order mark and CRLF": "\ufeff" + saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "a title": 'Pilot of 2024, outcome, "final\nsep=,\n,,,\n' + CLEAN,
    "quotes": saved(quoting=csv.QUOTE_ALL),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.replace("outcome", "OUTCOME ").replace("yes", " Yes", 9).replace("no", "NO", 5),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": LINES[0] + "\n" + ",\n".join(LINES[1:]),
    "an empty first column": "".join(f",{line}\n" for line in LINES),
    "another order": saved(FRAME.sort_values("x2")),
    "UTF-16": saved(sep="\t").encode("utf-16"),
    "Windows-1252": CLEAN.replace("x1", "größe (µm)").encode("cp1252"),
    "a workbook": save_workbook(data=FRAME.assign(seen=pd.date_range("2020", periods=120)), other=FRAME[:9]),
    "a line break in a name": CLEAN.replace("x1", '"x1\n(mm)"').replace("x3", '"x3\n(kg)"'),
    "write.table": FRAME.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "write.table with tabs": FRAME.to_csv(sep="\t", index_label=False),
    "a note of two lines": saved(FRAME.assign(notes='seen, then\n"discharged"')),
    "a DataFrame": FRAME,
    "a DataFrame of other types": FRAME.astype({"x1": "Float64", "x2": str, "outcome": "category"}),
}


@pytest.mark.parametrize("name", SAME)
def test_another_way_to_save_it_gives_the_same_data(name):
    assert digest(SAME[name]) == digest(CLEAN)


def test_the_numbers_are_the_files():
    population = loaded(CLEAN).build()
    x = population.coordinates.points_to_user(population.x)
    expected = FRAME.sort_values(["outcome", "x3"]).drop(columns="outcome")
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("typed", ["1", "1.0", "yes", "true", "TRUE", "null"])
@pytest.mark.parametrize("pair", [(0, 1), (0.0, 1.0), (False, True), ("No", "YES")], ids=str)
def test_the_positive_label_matches_however_it_is_typed(typed, pair):
    Path("pilot.csv").write_text(saved(FRAME.assign(outcome=np.where(FRAME.outcome == "yes", pair[1], pair[0]))))
    positive = "" if typed == "null" else f", positive: {typed}"
    population = f"{{model: pilot, file: pilot.csv, label: outcome{positive}}}"
    Path("study.yaml").write_text(f"population: {population}\nestimators: lda\nsample_sizes: 9")
    assert load("study.yaml").cases[0].settings.population.counts == (70, 50)


@pytest.mark.parametrize(
    ("pair", "positive", "ones"), [("BM", "m", 50), ("BM", "B", 70), ("12", 1, 70), ("12", 2.0, 50), ("01", False, 70)]
)
def test_the_positive_label_chooses_class_1(pair, positive, ones):
    text = saved(FRAME.assign(outcome=np.where(FRAME.outcome == "yes", pair[1], pair[0])))
    assert loaded(text, positive=positive).counts[1] == ones


THOUSANDS = FRAME.assign(x1=np.arange(120) * 70 + 900, x2=FRAME.x2.round().astype(int)).drop(columns="x3")
WITH_COMMAS = THOUSANDS.assign(x1=THOUSANDS.x1.map("{:,}".format))
REFUSED = {
    "damaged or encrypted workbook": b"PK\x03\x04 and so on",
    "neither text nor a workbook": bytes(range(256)),
    "is empty": "\n",
    "no rows below the header": LINES[0],
    "single column": saved(sep="|"),
    "no column is named 'outcome'; line 1 has 'x1', 'x2', 'x3' and 'y'": CLEAN.replace("outcome", "y"),
    "needs a header": "\n".join(LINES[1:]),
    "line 1 looks like a row of data": "\n".join([LINES[1], LINES[0], *LINES[2:]]),
    "'z' in the column 'x2' on line 8": "Title\n\n" + with_line(6, "1,z,3,no"),
    "'z' in the column 'x1' on line 7": with_line(6, "z,2,3,no").replace("yes", '"yes\n"', 1),
    "'12.5%' in the column 'x1'": saved(FRAME.assign(x1=[f"{12.5 + index}%" for index in range(120)])),
    "a row of units .* on line 2": "\n".join([LINES[0], "years,mmHg,mg/l,", *LINES[1:]]),
    r"missing in 'x1' \(70\)": FRAME.assign(x1=FRAME.x1.mask(FRAME.index < 70)),
    r"'-99' .* `missing: \[-99\]`": with_line(5, "50,-99,50,no"),
    r"'999' .* `missing: \[999\]`": with_line(5, "50,50,999,no"),
    "stray quotation mark on line 12": saved(FRAME.assign(notes=["ok"] * 10 + ["@", "ok"] * 2 + ["ok"] * 106)).replace(
        "@", '"'
    ),
    "'<5' in the column 'x1' on line 5 is not a number": with_line(5, "<5,2,3,no"),
    "line 5 is infinite": with_line(5, "1e999,2,3,no"),
    "more cells than the header's 4 on line 5": with_line(5, "1,5,2,3,no"),
    "fewer cells than the header's 4 on line 5": with_line(5, "1,2,no"),
    "quotation mark": with_line(5, '"1,2,3,no'),
    "a third label, 'maybe', on line 5": with_line(5, "1,2,3,maybe"),
    "single label 'no'": CLEAN.replace("yes", "no"),
    "too small.* 1 of its 120": CLEAN.replace("yes", "no", 49),
    "has 'B' and 'M'; say with `positive`": CLEAN.replace("yes", "M").replace("no", "B"),
    "'ill' determines the outcome": saved(FRAME.assign(ill=FRAME.outcome == "yes")),
    "'days' determines the outcome": saved(FRAME.assign(days=FRAME.x2 + 500 * (FRAME.outcome == "no"))),
    "'ward' determines the outcome": saved(FRAME.assign(ward=FRAME.outcome + np.tile(["a", "b"], 60))),
    "'x1', 'x3' and 'total' are collinear": saved(FRAME.assign(total=FRAME.x1 + FRAME.x3)),
    "'k' holds distinct whole numbers.*`exclude`.*`features`": saved(FRAME.assign(k=FRAME.index * 7919 + 4_000_000)),
    "'seen' may hold dates": saved(FRAME.assign(seen=45_300 + FRAME.index // 2 * 5)),
    "'j' holds distinct whole numbers": saved(FRAME.assign(j=FRAME.index * 15)),
    "'x1' is used twice": CLEAN.replace("x2", "x1"),
    "'1,040' in the column 'x1' on line 4 may have a decimal mark or a thousands": saved(WITH_COMMAS),
    "'1.040' .* may have a decimal mark or a thousands": saved(WITH_COMMAS, sep=";").replace(",", "."),
    "both points and commas": saved(WITH_COMMAS.assign(x3=FRAME.x3), sep="\t"),
    "'1,234.5' .* has a thousands separator": with_line(5, '"1,234.5",2,3,no'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_fault_is_named(cause):
    with pytest.raises(InputError, match=cause):
        loaded(REFUSED[cause])


def test_only_the_listed_features_are_looked_at():
    untidy = FRAME.assign(id=FRAME.index, notes="seen, twice", empty="")
    assert digest(saved(untidy), features=["X1", "x2", "x3"]) == digest(CLEAN)
    assert loaded(saved(untidy), features=["id", "x1"]).feature_names == ["id", "x1"]
    for features, cause in (["x9"], "no column is named 'x9'"), (["outcome"], "is the label"), (["x1", "X1"], "twice"):
        with pytest.raises(InputError, match=cause):
            loaded(CLEAN, features=features)


def test_a_missing_or_huge_file_is_refused():
    path = write("study.yaml", pilot("pilot.csv"))
    assert "population.file: pilot.csv: cannot read" in cli("check", path).output
    Path("pilot.csv").touch()
    os.truncate("pilot.csv", sheet.MAX_FILE_BYTES + 1)
    result = cli("check", path)
    assert result.exit_code == 2
    assert "limit of 200 MB" in result.output


def test_a_file_is_read_once_from_beside_the_study(monkeypatch):
    calls = []
    read_sheet = sheet.read_sheet
    monkeypatch.setattr(sheet, "read_sheet", lambda *args: calls.append(1) or read_sheet(*args))
    Path("inner").mkdir()
    Path("inner/pilot.csv").write_text(CLEAN)
    grid = {"population.features": [["x1"], ["x1", "x2"]], "population.use": ["gaussian", "rows"]}
    cases = load(write("inner/study.yaml", pilot("pilot.csv"), sample_sizes={"per_feature": 10}, grid=grid)).cases
    assert [case.settings.sizes for case in cases] == [[10], [10], [20], [20]]
    assert len(calls) == 1


@pytest.mark.parametrize("words", [("No", "Yes"), ("F", "m"), ("FALSE", "TRUE")])
def test_a_feature_of_two_words_is_an_indicator(words):
    is_second = FRAME.index % 3 == 0
    worded = FRAME.assign(group=np.where(is_second, words[1], words[0]))
    listed = {"features": ["x1", "group"]}
    assert digest(saved(worded), **listed) == digest(saved(FRAME.assign(group=is_second.astype(int))), **listed)


LEFT_OUT = {
    "row names": ("Unnamed: 0", FRAME.index),
    "an identifier": ("PatientID", FRAME.x1.rank() ** 2),
    "running numbers": ("k", FRAME.sort_values("outcome").assign(k=np.arange(120) * 5 // 4).k),
    "dates": ("seen", pd.date_range("2020", periods=120).strftime("%d.%m.%Y")),
    "free text": ("history", [f"seen, on day {day}" for day in range(120)]),
    "empty": ("spare", ""),
    "constant": ("site", "north"),
    "a single value, or missing": ("checked", ["x", "x", ""] * 40),
}


@pytest.mark.parametrize("reason", LEFT_OUT)
def test_a_column_that_is_no_predictor_is_left_out_and_named(reason):
    name, values = LEFT_OUT[reason]
    population = loaded(saved(FRAME.assign(**{name: values})))
    assert population.build().content == digest(CLEAN)
    assert f"left out were {name} ({reason})" in population.describe()


@pytest.mark.parametrize("form", ["%Y%m%d", "%b-%y", "%B %d, %Y", "%d%b%Y", "%Y-%m-%dT%H:%M"])
def test_dates_are_left_out_in_their_usual_forms(form):
    assert digest(saved(FRAME.assign(seen=pd.date_range("2020", periods=120).strftime(form)))) == digest(CLEAN)


@pytest.mark.parametrize("name", ["Sample code number", "Pat.-Nr.", "case_no", "code"])
def test_an_identifier_is_known_by_its_name(name):
    assert digest(saved(FRAME.assign(**{name: FRAME.index * 2 // 3 * 31}))) == digest(CLEAN)


def test_large_counts_stay_predictors():
    rng = np.random.default_rng(0)
    platelets = rng.choice(np.arange(90_000, 450_000), 120, replace=False)
    frame = FRAME.assign(platelets=platelets, income=rng.lognormal(13.5, 1, 120).astype(int))
    assert loaded(saved(frame)).feature_names[3:] == ["platelets", "income"]


def test_levels_become_indicators_against_the_commonest():
    codes = np.tile([1, 2, 2, 3], 30)
    expected = digest(FRAME.assign(a=codes == 1, c=codes == 3))
    assert digest(saved(FRAME.assign(ward=np.array(["", "a", "B", "c"])[codes]))) == expected
    assert digest(saved(FRAME.assign(ward=np.tile(["a.", "b", "\uff42", "c"], 30)))) == expected
    assert digest(saved(FRAME.assign(stage=codes)), categorical="stage") == expected
    assert "stage (numeric, with 3 distinct values)" in loaded(FRAME.assign(stage=codes)).describe()


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "?", ".", "-99.0"])
def test_incomplete_rows_are_left_out_and_counted(cell):
    population = loaded(with_line(5, f"50,{cell},50,no"), missing=[-99])
    assert population.build().content == digest(FRAME.drop(index=3))
    assert "1 row was left out for missing values in x2 (1)" in population.describe()


@pytest.mark.parametrize("dtype", ["float64", "Float64", "float64[pyarrow]"])
def test_nan_in_a_frame_is_missing(dtype):
    frame = FRAME.assign(x1=FRAME.x1.mask(FRAME.index == 3).astype(dtype))
    assert digest(frame) == digest(FRAME.drop(index=3))


def test_each_key_settles_its_ambiguity():
    assert sum(loaded(with_line(5, "50,-99,50,no"), missing=[]).counts) == 120
    leaking = FRAME.assign(ill=FRAME.outcome == "yes")
    assert digest(leaking, exclude="ill") == digest(CLEAN)
    assert "separate the pilot's outcomes" in loaded(leaking, features=["x1", "ill"]).describe()
    assert digest(save_workbook(first=FRAME[:9], Second=FRAME), sheet="second") == digest(CLEAN)
    assert digest(CLEAN.replace("yes", "died", 20), positive=["yes", "died"]) == digest(CLEAN)
    zeros_are_missing = FRAME.assign(outcome=(FRAME.outcome == "yes") * 1, x1=FRAME.x1.mask(FRAME.index == 3, 0))
    assert digest(zeros_are_missing, missing=0) == digest(FRAME.drop(index=3))


def test_a_dash_in_a_factor_needs_the_key_missing_unless_there_is_a_plus():
    frame = FRAME.assign(smoker=["yes", "no", "no", "-"] * 30)
    with pytest.raises(InputError, match=r"'-' in the column 'smoker'.*`missing: "):
        loaded(frame)
    assert sum(loaded(frame, missing=["-"]).counts) == 90
    assert loaded(frame, missing=[]).dim == 5
    assert loaded(FRAME.assign(receptor=["+", "-"] * 60)).dim == 4


def test_all_faults_come_in_one_message():
    with pytest.raises(InputError, match=r"(?s)4 faults.*'maybe'.*'x9'.*'<5'.*'-99'"):
        loaded(with_line(5, "<5,-99,50,maybe"), exclude="x9")
