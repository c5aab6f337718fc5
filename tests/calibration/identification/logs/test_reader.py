import csv
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from calibration.identification.logs import files
from calibration.identification.logs.columns import parse_pairs
from calibration.identification.logs.reader import read_log
from runtime import BadInput
from runtime.recording import csv_table

SEEDED = {"derandomize": True, "deadline": None, "database": None}
COLUMNS = {"time": "t", "cart": "x", "pole": "a", "drive": "u"}
TIME_S = np.arange(60) / 100
X, A = np.round(0.2 * np.sin(9 * TIME_S + 1), 5), np.round(3 + np.cos(7 * TIME_S + 1), 5)
U = np.round(np.sin(40 * TIME_S + 1), 3)
ROWS = [[f"{value:g}" for value in row] for row in zip(TIME_S, X, A, U, strict=True)]


def text_of(rows, header="t,x,a,u"):
    return "\n".join([header, *map(",".join, rows)]) + "\n"


CLEAN = text_of(ROWS)


@pytest.fixture
def read(tmp_path, cartpole):
    def read(text, columns=COLUMNS, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_log(path, cartpole, columns, **options)

    return read


def assert_clean(log):
    (segment,) = log.segments
    assert segment.time_s == pytest.approx(TIME_S, abs=1e-5)
    assert segment.positions.tolist() == np.column_stack([X, A]).tolist()
    assert segment.commands[5::10, 0].tolist() == U[:-1].tolist()


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": text_of([[f'"{c.replace(".", ",")}"' for c in row] for row in ROWS]),
    "spaces": "# " + CLEAN.replace(",", "   "),
    "letter case": text_of(ROWS, " T , X , A , U "),
    "units in headings": text_of(ROWS, "t (s),x [m],a_rad,u/V"),
    "row of units": text_of(ROWS, "t,x,a,u\ns,m,rad,V"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Run 3, on the long rail, by Ada, in May, again\nrate,100\n\n" + CLEAN,
    "closing remark": CLEAN + "End of log\n",
    "cut off": CLEAN + "0.6,0.1",
    "cut off in an exponent": CLEAN + "0.6,0.1,3e-,",
    "zeros after a power cut": CLEAN + "\0" * 99,
    "header again": text_of([*ROWS[:30], ["t,x,a,u"], *ROWS[30:]]),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
}


def each_line(prefix, text=CLEAN):
    return "".join(f"{prefix}{line}\n" for line in text.splitlines())


def labelled(form):
    return "".join(form.format(*row) + "\n" for row in ROWS)


SAVED |= {
    "serial monitor": each_line("12:34:56.789 -> "),
    "serial monitor, spaces": each_line("12:34:56.789 -> ", CLEAN.replace(",", " ")),
    "serial monitor, quoted": each_line(
        '"1:02:03 -> ', CLEAN.replace(",", '","').replace("\n", '"\n')
    ),
    "platformio": each_line("12:34:56.789 > "),
    "tera term": each_line("[Tue Dec 29 12:34:56.789 2026] "),
    "tera term, elapsed": each_line("[0 00:00:01.234] "),
    "coolterm": each_line("2026-12-29 12:34:56\t"),
    "coolterm, tabs": each_line("2026-12-29 12:34:56\t", CLEAN.replace(",", "\t")),
    "putty": "=~=~=~= PuTTY log 2026.12.29 12:34:56 =~=~=~=\n5,0.3\n" + CLEAN,
    "colours": each_line("\x1b[0;32m"),
    "tagged": each_line("DATA: "),
    "boot junk": b"\xf0\0\x80\r\nets Jun  8 2016 00:22:57\nload:0x3f,len:4\n\xf8" + CLEAN.encode(),
    "long banner": "Waiting for 1 s\n" * 50 + CLEAN,
    "double tabs": "t\tx\t\ta\t\tu" + CLEAN[7:].replace(",", "\t"),
    "more double tabs": "t\tx\ta\tu" + CLEAN[7:].replace(",-", "\t-").replace(",", "\t\t"),
    "coolterm, relative": each_line("12.345\t"),
    "strings with their NUL": CLEAN.replace("\n", "\0\n"),
    "esp-idf": each_line("I (120) main: "),
    "brackets": "t,x,a,u\n" + labelled("<{},{},{},{}>"),
    "printed bytes": "b't,x,a,u\\r\\n'\n" + labelled("b'{},{},{},{}\\r\\n'"),
    "ready": CLEAN.replace("u\n", "u\nReady\n"),
    "header only later": text_of([*ROWS[1:30], ["t,x,a,u"], *ROWS[30:]], ",".join(ROWS[0])),
    "units in cells": "t,x,a,u\n" + labelled("{} s,{}m,{} rad,{}V"),
    "plotter": labelled("t:{},x:{},a:{},u:{}"),
    "plotter, stamped": each_line(
        "12:34:56.789 -> ", "Hello\n" + labelled("t:{}\tx:{}\ta:{}\tu:{}")
    ),
    "equals": "Kp = 3\n" + labelled("t={} x={} a={} u={} state=RUN"),
    "prose": labelled("t = {} s | x = {} m | a: {} rad  u: {}"),
    "json": labelled('{{"t": {}, "x": {}, "a": {}, "u": {}}}'),
    "plotter, quoted": labelled('"T:{}","x:{}","a:{}","u:{}"'),
    "a value a line": labelled(">t:{}\n>x:{}\n>a:{}\n>u:{}"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_log_reads_alike_however_it_was_saved(read, how):
    assert_clean(read(SAVED[how]))


@pytest.mark.parametrize(
    "stamp",
    [
        lambda s: f"{round(1000 * s) + 81234}",
        lambda s: f"{round(1e6 * s)}",
        lambda s: f"{round(1e9 * s) + 1_800_000_000 * 10**9}",
        lambda s: f"{1.8e9 + s:.4f}",
        lambda s: f"{datetime(2031, 12, 31, 23, 59, 59, 700_000) + timedelta(seconds=s)}",
        lambda s: f"12:07:{s:06.3f}",
        lambda s: f"{(round(1e6 * s) - 300_000) % 2**32}",
        lambda s: f"{(round(1000 * s) - 300) % 2**16}",
        lambda s: f"{datetime(2031, 1, 1) + timedelta(seconds=s - 0.3):%H:%M:%S.%f}",
        lambda s: f"{datetime(2031, 1, 1) + timedelta(seconds=s - 0.3):%d/%m/%Y %I:%M:%S.%f %p}",
        lambda s: f'"{round(1000 * s) + 700:,}"',
    ],
    ids=[
        *("ms", "us", "epoch ns", "epoch s", "date", "clock"),
        *("32 bits", "16 bits", "midnight", "12 hours", "thousands"),
    ],
)
def test_any_clock_gives_seconds_from_the_first_row(read, stamp):
    assert_clean(read(text_of([[stamp(s), *r[1:]] for s, r in zip(TIME_S, ROWS, strict=True)])))


def test_a_terminals_stamps_serve_if_there_is_no_other_time(read):
    arrived_s = 86399.7 + np.ceil(TIME_S / 0.033) * 0.033  # in bunches, and past midnight
    stamps = [datetime(2031, 1, 1) + timedelta(seconds=s) for s in arrived_s]
    lines = [f"{s:%H:%M:%S.%f} -> {','.join(r[1:])}" for s, r in zip(stamps, ROWS, strict=True)]
    (segment,) = read("\n".join(lines), {"cart": "1", "pole": "2"}).segments
    assert segment.time_s == pytest.approx(TIME_S, abs=0.003)
    assert segment.positions[:, 0].tolist() == X.tolist()


def test_a_clock_that_restarts_begins_a_segment(read):
    log = read(text_of([*ROWS, ["Rebooted"], ["t,x,a,u"], *ROWS]))
    assert [segment.positions[:, 0].tolist() for segment in log.segments] == [X.tolist()] * 2
    assert log.segments[1].commands[5::10, 0].tolist() == U[:-1].tolist()
    assert "starts again at line 64" in log.notes[1]


@pytest.mark.parametrize(
    "line",
    [
        *("Limit switch hit", "Error 3, at 12", "cart, pole, stop, now", "0.2,3", "0.2,0,1,3,0"),
        *("0.2,ovf,3,0", "0.2,0,nan,0", "0.2,0,3,inf", "0.02,0,3,0", "920,0,3,0", "0.2,0\0,3,0"),
    ],
)
def test_a_line_that_is_no_row_is_skipped_and_counted(read, line):
    log = read(edited(20, line))
    (segment,) = log.segments
    assert segment.time_s == pytest.approx(np.delete(TIME_S, 20))
    assert segment.positions[:, 0].tolist() == np.delete(X, 20).tolist()
    assert segment.commands[205, 0] == U[19]
    assert log.notes == ["Skipped 1 line of log.csv, for holding no whole row: 22."]


@pytest.mark.parametrize(
    "banner", ["Cart logger v1.2\nReady", "PuTTY log\n025,1.1,0", "Go\n-9,0,0,0"]
)
def test_a_banner_and_a_cut_row_are_no_header(read, banner):
    log = read(text_of(ROWS, banner), {"time": "1", "cart": "2", "pole": "3", "drive": "4"})
    assert_clean(log)
    assert log.notes[0].startswith("Skipped 2 lines")


def test_a_damaged_sample_keeps_its_place_at_a_given_rate(read):
    log = read(edited(20, "0.2,ovf,3,0"), {"cart": "x", "pole": "a"}, rate_hz=100)
    assert log.segments[0].time_s == pytest.approx(np.delete(TIME_S, 20))


@pytest.mark.parametrize(
    ("delimiter", "thousands", "decimal"), [";,.", ";.,", "\t ,", ";'.", ";\u202f,"]
)
def test_thousands_are_told_from_decimals_by_the_other_columns(read, delimiter, thousands, decimal):
    counts = np.rint([2e4 * X, 1000 * A]).T
    rows = [[r[0], f"{x:,.0f}", f"{a:,.0f}", r[3]] for r, (x, a) in zip(ROWS, counts, strict=True)]
    text = "\n".join(map("|".join, [list("txau"), *rows]))
    log = read(text.translate(str.maketrans("|,.", delimiter + thousands + decimal)))
    assert log.segments[0].positions.tolist() == counts.tolist()


@pytest.mark.parametrize("mark", ",.")
def test_thousands_among_whole_numbers_show_themselves(read, mark):
    rows = [f"{n};{900 + 10 * n:,};{5001 + n:,};0".replace(",", mark) for n in range(20)]
    (segment,) = read("\n".join(["t;x;a;u", *rows])).segments
    assert segment.positions[-1].tolist() == [1090, 5020]


@pytest.mark.parametrize(
    ("heading", "ways", "given"),
    [
        ("dir", ("0", "1"), {}),
        ("drive_dir", ("-1", "1"), {}),
        ("Direction", ("CCW", "CW"), {}),
        ("in1", ("1", "2"), {"drive.direction": "in1"}),
    ],
)
def test_a_command_takes_its_sign_from_a_column_of_directions(read, heading, ways, given):
    rows = [[*row[:3], row[3].lstrip("-"), ways[row[3][0] != "-"]] for row in ROWS]
    assert_clean(read(text_of(rows, f"t,x,a,u,{heading}"), COLUMNS | given))


def test_a_command_may_have_a_column_for_each_way(read):
    rows = [[*r[:3], f"{max(u, 0)}", f"{max(-u, 0)}"] for r, u in zip(ROWS, U, strict=True)]
    assert_clean(read(text_of(rows, "t,x,a,u,l"), COLUMNS | {"drive.reverse": "l"}))


def test_rows_of_two_widths_need_no_header(read):
    rows = [row for t, x, a, u in ROWS for row in ([t, x, a], [t, "", "", u])]
    assert_clean(read(text_of(rows, ""), {"time": "1", "cart": "2", "pole": "3", "drive": "4"}))


def test_a_joint_may_have_no_column(read):
    log = read(text_of([[row[0], row[1], row[3]] for row in ROWS], "time,cart,drive"), None)
    assert list(log.units) == ["cart", "drive"]
    assert log.segments[0].positions.tolist() == [[x, np.pi] for x in X]


def test_samples_far_closer_than_a_fit_can_use_are_thinned(read):
    text = text_of([[f"{10 * n}", f"{n}", "3", "0"] for n in range(4000)])
    assert len(read(text, units={"time": "us"}).segments[0].time_s) == pytest.approx(100, abs=1)


def spreadsheet(path, columns):
    book = openpyxl.Workbook()
    for n in range(99):
        book.active.append(["notes", n])
    sheet = book.create_sheet()
    for row in [["Tuesday"], [], list(columns), *zip(*columns.values(), strict=True)]:
        sheet.append([None, *row])
    book.save(path)


ARRAYS = {"t": TIME_S, "x": X, "a": A, "u": U}
BINARY = {
    "log.xlsx": lambda path: spreadsheet(path, ARRAYS),
    "vectors.mat": lambda path: savemat(
        path, ARRAYS | {"kp": 3, "who": "Ada"}, do_compression=True
    ),
    "structure.mat": lambda path: savemat(path, {"log": ARRAYS}),
    "log.npz": lambda path: np.savez(path, **ARRAYS | {"u": U[:-1, None], "gains": [1, 2]}),
    "matrix.npy": lambda path: np.save(path, list(ARRAYS.values())),
}


@pytest.mark.parametrize("name", BINARY)
def test_spreadsheets_and_arrays_read_like_text_and_are_refused_if_cut(tmp_path, cartpole, name):
    BINARY[name](path := tmp_path / name)
    numbered = {name: f"data.{n}" for n, name in enumerate(COLUMNS, 1)}
    assert_clean(read_log(path, cartpole, numbered if "matrix" in name else COLUMNS))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(BadInput, match=name):
        read_log(path, cartpole, COLUMNS)


def test_arrays_are_never_unpickled_nor_unpacked_past_the_limit(tmp_path, cartpole, monkeypatch):
    np.savez(tmp_path / "a.npz", x=np.array([{}, {}]))
    with pytest.raises(BadInput, match="Python objects"):
        read_log(tmp_path / "a.npz", cartpole)
    monkeypatch.setattr(files, "MAX_LOG_BYTES", 10_000)
    np.savez_compressed(tmp_path / "b.npz", x=np.zeros(2000))
    savemat(tmp_path / "b.mat", {"x": np.zeros(2000)}, do_compression=True)
    for name in ("b.npz", "b.mat"):
        with pytest.raises(BadInput, match="once unpacked"):
            read_log(tmp_path / name, cartpole)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("excite", "exc1te", "phase"), ("armed", "", "status"), ("\n", "\nHello\n", "no numbers")],
)
def test_damage_to_a_recording_is_named_and_not_skipped(read, recording, old, new, message):
    text = recording.read_text()
    with pytest.raises(BadInput, match=rf"line \d+: .*{message}"):
        read(text[:-5000] + text[-5000:].replace(old, new, 1), None)


def test_a_rate_stands_for_time_and_numbers_for_headings(read):
    columns = {"cart": "1", "pole": "2", "drive": "3"}
    assert_clean(read(text_of([row[1:] for row in ROWS], ""), columns, rate_hz=100))


def test_columns_named_as_the_rig_names_them_need_no_mapping(read):
    assert_clean(read(text_of(ROWS, "Time,cart_m,pole,drive"), None))


@pytest.mark.parametrize("filler", ["", "nan", "0", "the last"])
@pytest.mark.parametrize("rate_hz", [None, 100])
def test_state_and_command_may_alternate(read, filler, rate_hz):
    rows, last = [], "0"
    for t, x, a, u in ROWS:
        if filler == "the last":
            rows += [[t, x, a, last], [t, x, a, u]]
        else:
            rows += [[t, x, a, filler], [t, filler, filler, u]]
        last = u
    columns = {name: c for name, c in COLUMNS.items() if name != "time" or not rate_hz}
    assert_clean(read(text_of(rows), columns, rate_hz=rate_hz))


def test_uneven_stamps_are_believed_only_if_the_motion_agrees(read):
    uneven_s = TIME_S + np.append(0, np.random.default_rng(0).uniform(-0.004, 0.004, 59))

    def times_s(sampled_s):
        rows = np.column_stack([uneven_s, np.sin(9 * sampled_s), np.cos(7 * sampled_s), U])
        return read(text_of(rows.astype(str))).segments[0].time_s

    assert times_s(uneven_s) == pytest.approx(uneven_s)
    assert times_s(TIME_S) == pytest.approx(TIME_S, abs=0.001)


def test_a_pause_ends_a_segment_and_from_and_to_cut(read):
    paused = text_of(ROWS[:20] + ROWS[35:])
    assert [len(segment.time_s) for segment in read(paused).segments] == [20, 25]
    (segment,) = read(CLEAN, from_s=0.2, to_s=0.4).segments
    assert segment.time_s[[0, -1]] == pytest.approx([0.2, 0.4])


def test_a_log_without_a_command_says_so(read):
    log = read(CLEAN, {"time": "t", "cart": "x", "pole": "a"})
    assert list(log.units) == ["cart", "pole"]
    assert not log.segments[0].commands.any()


def test_a_lone_wild_command_is_left_out(read):
    log = read(edited(20, *ROWS[20][:3], "9999"))
    assert log.glitches == 1
    assert log.segments[0].commands[205, 0] == U[19]


def test_a_recording_with_named_columns_still_leaves_out_its_homing(recording, cartpole):
    columns = {"cart": "cart_m", "pole": "pole_rad", "drive": "drive_command"}
    (named,), (plain,) = (read_log(recording, cartpole, c).segments for c in (columns, None))
    assert named.positions.tolist() == plain.positions.tolist()


def test_a_recording_is_fitted_whatever_is_wrong_outside_what_the_fit_uses(
    read, recording, cartpole
):
    header, first, *rest = recording.read_text().splitlines()
    text = "\n".join([header.replace("episode", "notes"), first, first, *rest])
    (damaged,), (whole,) = read(text, None).segments, read_log(recording, cartpole).segments
    assert damaged.positions.tolist() == whole.positions.tolist()
    assert damaged.commands.tolist() == whole.commands.tolist()


def edited(row, *cells):
    return text_of([*ROWS[:row], cells, *ROWS[row + 1 :]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace(",2.", ",x2."), {}, r"only \d+ whole rows.*\n.*'x2.9\d+' in column 'a'"),
        (CLEAN.replace("\n", "\nok\nok\n"), {}, "120 lines that would be skipped"),
        (text_of([[c.replace(".", ",") for c in r] for r in ROWS]), {}, "line 2: it has 7 cells"),
        (text_of([[f"{n}0", '"1,234"', "3", "0"] for n in range(20)]), {}, "2: '1,234'.*thousands"),
        (text_of(ROWS[::-1]), {}, "no usable rate"),
        (CLEAN + "1," * 3000, {}, "2,000 columns"),
        (CLEAN + "1" * 200_000, {}, "line 62: it is over the limit of 100,000 characters"),
        (CLEAN, {"units": {"pole": "mm"}}, "pole cannot be in 'mm'; give rad or deg"),
        (CLEAN, {"units": {"drive": "0"}}, "drive cannot be in '0'"),
        (CLEAN, {"columns": COLUMNS | {"drive.direction": "a", "pole": "none"}}, "two directions"),
        (text_of([["1", *row[1:]] for row in ROWS]), {}, "no usable rate"),
        (text_of([[*row[:3], ""] for row in ROWS]), {}, "column of drive is empty"),
        (text_of(ROWS, "t,x,x,u"), {}, "columns 2 and 3 could both be cart"),
        (text_of(ROWS, "t,x,angle,u"), {"columns": COLUMNS | {"pole": "angel"}}, "mean 'angle'"),
        (text_of(ROWS[:5]), {}, "record for longer"),
        ("", {}, "no rows of numbers"),
        ("t,x,a,u\n", {}, "no rows of numbers"),
        (b"MATLAB 5.0\0\0\1", {}, "save the log as CSV"),
        (CLEAN, {"columns": None}, "no column 'cart'.*--columns.*\nIts columns are t, x, a, u"),
        (CLEAN, {"columns": {"kart": "x"}}, "did you mean 'cart'"),
        (CLEAN, {"columns": COLUMNS | {"pole": "x"}}, "one column for two"),
        (CLEAN, {"rate_hz": 100}, "one or the other"),
        (CLEAN, {"rate_hz": float("nan")}, "--rate must be"),
        (CLEAN, {"from_s": 9}, "between 0.0 and 0.6 s"),
        (CLEAN, {"from_s": 2, "to_s": 1}, "before --to"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) and value[:2] != "t," else "",
)
def test_an_unreadable_log_gets_its_line_and_cause(read, text, options, message):
    with pytest.raises(BadInput, match=message):
        read(text, **options)


def test_short_rows_are_filled_out_within_the_limit(tmp_path, monkeypatch):
    rows = 2 * csv_table.BLOCK_ROWS
    (path := tmp_path / "log.csv").write_text("a,b,c\n" + "1,2\n" * rows + "2,,3\n")
    table = csv_table.CsvTable(path, ["a"])
    np.testing.assert_equal(table.numbers(2), [np.nan] * rows + [3])
    monkeypatch.setattr(csv_table, "MAX_CELLS", rows)
    with pytest.raises(BadInput, match="over the limit"):
        csv_table.CsvTable(path, ["a"])


def test_too_long_a_log_is_refused(read):
    with pytest.raises(BadInput, match="over the limit"):
        read("1\n" * (csv_table.MAX_LINES + 1))


@pytest.mark.parametrize("text", ["cart", "cart=", "=x", "cart=x,cart=y"])
def test_a_garbled_columns_option_is_refused(text):
    with pytest.raises(BadInput, match="--columns"):
        parse_pairs(text, "--columns")


@settings(max_examples=60, **SEEDED)
@given(
    st.lists(st.floats(-1e9, 1e9), min_size=4, max_size=40),
    st.sampled_from(",;\t| "),
    st.booleans(),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, values, delimiter, commas, quoting):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    cells = [repr(value).replace(".", "," if commas else ".") for value in values]
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([["n", "x"], *enumerate(cells)])
    assert csv_table.CsvTable(path, ["x"]).numbers(1).tolist() == values


SCRAPS = [*',;"\n\t #-.:e', "1e19", "-1e19", "nan", "\0", "9" * 400, "t,x,a,u\n", "1e-300", ""]
SCRAPS += ["12:00:01 -> ", "x=", "[1] "]
FUZZED = [None, None, "crlf", "serial monitor", "plotter", "decimal commas"]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 2000), st.sampled_from(SCRAPS) | st.text())


def damaged(text, edits):
    for place, length, scrap in edits:
        at = round(place * len(text))
        text = text[:at] + scrap + text[at + (length if length > 1500 else length % 4) :]
    return text


@pytest.mark.filterwarnings("error")
@settings(max_examples=400, **SEEDED)
@given(st.lists(EDITS, min_size=1, max_size=4), st.sampled_from(FUZZED))
def test_any_damage_reads_or_is_refused_cleanly(tmp_path_factory, cartpole, recording, edits, how):
    own = how is None
    path = tmp_path_factory.getbasetemp() / "log.csv"
    lines = recording.read_text().splitlines(keepends=True)
    text = "".join([lines[0], *lines[-40:]]) if own else SAVED[how]
    path.write_text(damaged(text, edits), encoding="utf-8")
    try:
        segments, message = read_log(path, cartpole, None if own else COLUMNS).segments, ""
    except BadInput as error:
        segments, message = [], str(error)
    assert segments or "log.csv" in message
    assert message.count("\n") <= 1
    for segment in segments:
        assert (np.diff(segment.time_s) > 0).all()
        assert np.isfinite(segment.positions).all()
        assert np.isfinite(segment.commands).all()
