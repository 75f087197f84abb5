"""linkprobe modbus import gives a table's right values or stops. The tables are made up."""

import json
import random
import re
import subprocess

import pytest

from harness import SOURCE
from harness.modbus import TOOL, device_fixture, host, named, plugin, poll_once  # noqa: F401
from harness.modbus import readings, sim, slave

CASES = sorted((SOURCE / "tests/system/data/modbus_tables").glob("*.json"))


def imported(text, *flags):
    command = [*TOOL, "import", "-", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 or (done.returncode == 2 and not done.stdout), done.stderr
    return done


def values_in(profile):
    """{(table, address): (RegisterType, ByteOrder, Scale)}"""
    values = {}
    for block in profile.split("<Data")[1:]:
        options = dict(re.findall(r'^ {6}(\w+) "?(.*?)"?$', block, re.MULTILINE))
        place = options["RegisterCmd"].removeprefix("Read"), int(options["RegisterBase"])
        scale = pytest.approx(float(options.get("Scale", 1)))
        values[place] = options["RegisterType"], options.get("ByteOrder", "ABCD"), scale
    return values


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_saved_table(path):
    case = json.loads(path.read_text())
    done = imported(path.with_name(case["file"]).read_text(), *case["flags"])
    if path.stem == "transform_column":
        assert 'rows 2-4: column 6 ("Transform") may change the value' in done.stderr
        return
    values = values_in(done.stdout)
    for address, table, kind, scale in case["values"]:
        assert values[table, address] == (kind, "ABCD", scale)


def test_one_run_lists_every_question():
    table = "Address,Name,Type,Scale,Bit\n100,A,INT,10,\n101,B,U16,1,Aug-15\n102,C,LONG,1,\n"
    questions = re.findall(r"^  (rows? [-\d]+): .*?(--[a-z]+)", imported(table).stderr, re.M)
    assert sorted(questions) == [
        ("row 2", "--scale"),
        ("row 2", "--type"),
        ("row 3", "--skip"),
        ("row 4", "--type"),
        ("rows 2-4", "--numbering"),
        ("rows 2-4", "--table"),
    ]


def test_merged_cells_are_asked_about_and_only_those_are_filled_in():
    rows = ["Supply;0,1;°C", "Return;;", "Air;;", "Pump status;;", "Bus;0,1;V", "Fan;;rpm"]
    table = "Address;Type;Name;Scale;Unit\n"
    table += "".join(f"{30001 + i};S16;{row}\n" for i, row in enumerate(rows))
    assert "  rows 3-4: an empty scale" in imported(table).stderr
    assert "  rows 3-4: an empty scale" in imported(table, "--merged", "address").stderr
    assert "  row 7: its empty scale" in imported(table, "--merged", "scale,unit").stderr
    table = table.replace("Fan;;", "Fan;1;")
    values = values_in(imported(table, "--merged", "scale,unit").stdout)
    assert [scale for *_, scale in values.values()] == [0.1, 0.1, 0.1, 1, 0.1, 1]


@pytest.mark.parametrize(
    "rows, scales",
    [
        (["Supply,0.1,°C", "Reserved,,", "Return,,"], [0.1, 0.1]),
        (["Feed A,,kW", "Feed B,,"], [1000, 1000]),
    ],
)
def test_a_merged_cell_may_span_a_reserved_row_or_hold_only_a_unit(rows, scales):
    table = "Address,Type,Name,Scale,Unit\n"
    table += "".join(f"{30001 + i},S16,{row}\n" for i, row in enumerate(rows))
    assert f"  row {len(rows) + 1}: an empty scale" in imported(table).stderr
    values = values_in(imported(table, "--merged", "scale,unit").stdout)
    assert [scale for *_, scale in values.values()] == scales


SCALE_REMARKS = [
    "Divide the value by ten",
    "2 decimals",
    "LSB 0.25 °C",
    "0.5 °C per bit",
    "Resolution 0.05",
    "value/256",
    "x0.5",
    "value - 40",
    "Faktor 10",
    "235 means 23.5",
    "Temp_x10",
]
PLAIN_REMARKS = ["See 4.2", "Phase L1/L2", "Decimal", "Aux10", "Since firmware 2.1", "1 = on"]


def test_a_scale_in_a_remark_stops_it_and_other_remarks_do_not():
    remarks = enumerate(SCALE_REMARKS + PLAIN_REMARKS)
    table = "Address,Type,Notes\n" + "".join(f"{30001 + i},S16,{text}\n" for i, text in remarks)
    assert f"  rows 2-{len(SCALE_REMARKS) + 1}: column 3" in imported(table).stderr


SAID_IN_PASSING = {
    "Address,Type,Scale,Notes\n30001,S16,1,value x10": "row 2: column 4",
    "Address,Type,Scale,Notes\n30001,U16,0.1,offset -40": "row 2: column 4",
    "Address,Type,Unit (x0.1)\n30001,S16,°C": 'row 1: "Unit (x0.1)" may give a scale',
    "Address,Type,Scale (10^n)\n30001,S16,1": "row 2: vendors mean different things",
    'Address,Type,Scale\n30001,S16,0.1\n30002,S16,""""': "row 3: the scale",
    'Address,Type,Unit\n30001,S16,0.1 V\n30002,S16,""""': "row 3: the unit",
    "Address,Type,Name\n30001,S16,W\n30002,sunssf,W_SF": 'row 3: the type "sunssf"',
    "Address,Type,Range\n30001,Word,-400..1250": 'row 2: column 3 ("Range") is negative',
    "Address,Type,Name,Unit\n30001,U16,Power high word,W": "row 2: this may be half",
    "Address,Type,Notes\n30001,U32,LSW/MSW": "row 2: this may give the byte order",
    "Address,Type,Name\n30001,U16,Alarms\n,,Bit 0: Leak": "row 3: this may be a bit",
    "Address,Type,Name,Notes\n30001,U16,Leak,Bit 3": "row 2: column 4",
    "Address,Type,Name,Notes\n10001,Bool,Leak,0 = leak; 1 = OK": "row 2: 0 may mean a leak",
    "Addresses are 1-based\nAddress,Type,FC\n0x01,U16,3": "row 1: this may say how addresses",
}


@pytest.mark.parametrize("table", SAID_IN_PASSING)
def test_what_a_table_says_in_passing_stops_it(table):
    assert f"  {SAID_IN_PASSING[table]}" in imported(table).stderr


def test_a_title_may_name_the_table_by_its_function():
    table = "Address,Type\n0,U16\nAlarms (function code 03)\n5,Bool\n"
    assert "  row 4: a title above" in imported(table, "--table", "input").stderr
    assert list(values_in(imported("Values (FC04)\n" + table).stdout)) == [
        ("Input", 0),
        ("Holding", 5),
    ]


def test_a_title_counts_for_rows_that_are_chosen_below_it():
    table = "All values are in tenths\nAddress,Type\n30001,U16\n30002,U16\n"
    assert "  row 1: " in imported(table, "--rows", "4-4").stderr


def test_a_column_number_is_not_carried_into_a_section_with_other_columns():
    table = "Address,Type,K\n30001,U16,0.1\nAddress,Type,Max,K\n30002,U16,0.5,0.01\n"
    assert "row 3: column 3 has another heading" in imported(table, "--column", "scale=3").stderr
    values = values_in(imported(table, "--column", "scale=K").stdout)
    assert [scale for *_, scale in values.values()] == [0.1, 0.01]


# name, unit, the register: (what is published, its value)
MEASURES = {
    ("Load", "kW", 41): ("power-load", 41000),
    ("Standby", "mW", 500): ("power-standby", 0.5),
    ("Site", "0.1 MW", 12): ("power-site", 1.2e6),
    ("Bias", "mA", 20): ("current-bias", 0.02),
    ("Supply", "°F", 212): ("temperature-supply", 100),
    ("Delta T", "°F", 18): ("temperature-delta_t", 10),
    ("Primary", "m³/h", 6): ("flow-primary", 100),
    ("Secondary", "GPM", 100): ("flow-secondary", 378.5411784),
    ("Inlet", "bar", 3): ("pressure-inlet", 300),
    ("Outlet", "psi", 100): ("pressure-outlet", 689.4757),
    ("Apparent", "kVA", 7): ("gauge-apparent", 7),
    ("Leak detected", "", 1): ("bool-leak_detected", 1),
    ("Water leak", "", 1): ("bool-leak_water_leak", 1),
    ("Leak count", "", 3): ("gauge-leak_count", 3),
}


def test_values_come_in_the_types_and_units_of_the_dashboards(collectd, device):
    rows = [f"{30001 + i},{name},U16,{unit}\n" for i, (name, unit, _) in enumerate(MEASURES)]
    table = "".join(["Address,Name,Type,Unit\n", *rows, "30100,Leak sensor OK,Bool,\n"])
    profile = imported(table, "--merged", "none").stdout
    unit = sim.Unit(inputs=dict(enumerate(raw for *_, raw in MEASURES)) | {99: 1})
    config = plugin(host(device({1: unit}), slave(1, options='Profile "imported"')))
    expected = dict(MEASURES.values()) | {"bool-device_leak_sensor_ok": 1}
    assert readings(poll_once(collectd, config + profile)) == pytest.approx(
        {named(name): value for name, value in expected.items()}
    )


TYPES = {
    "U16": ("Uint16", "ABCD"),
    "16-bit signed": ("Int16", "ABCD"),
    "uint32be": ("Uint32", "ABCD"),
    "INT32 (CDAB)": ("Int32", "CDAB"),
    "Float32 DCBA": ("Float", "DCBA"),
}
SCALES = {"1": 1, "0.1": 0.1, "x0.01": 0.01, "1/1000": 0.001}
UNITS = {"V": 1, "kW": 1000, "bar": 100, "%": 1}


def make_sections(rng):
    """Returns rows of cells for each section, with the header first; and the right values."""
    sections, truth = [], {}
    for _ in range(rng.randint(1, 3)):
        headings = ["Address", "Name", "Type", *rng.sample(["Scale", "Unit", "Max", "Notes"], 3)]
        rng.shuffle(headings)
        rows = [headings]
        for _ in range(rng.randint(2, 4)):
            address = 2 * len(truth)
            cells = {
                "Address": str(30001 + address),
                "Name": f"Sensor {address}",
                "Type": rng.choice([*TYPES]),
                "Scale": rng.choice([*SCALES]) if "Scale" in headings else "1",
                "Unit": rng.choice([*UNITS]) if "Unit" in headings else "%",
                "Max": "1000",
                "Notes": rng.choice(["", "See chapter 4"]),
            }
            scale = SCALES[cells["Scale"]] * UNITS[cells["Unit"]]
            truth["Input", address] = (*TYPES[cells["Type"]], scale)
            rows.append([cells[heading] for heading in headings])
        sections.append(rows)
    return sections, truth


def damage(rng, rows):
    """Each of these keeps what the section says, in a form that is easy to misread."""
    header, row = rows[0], rng.choice(rows[1:])
    kind = rng.choice(["separator", "heading", "address", "stray cell", "remark"])
    if kind == "separator":
        row[:] = [rng.choice(",\t|").join(row)]
    elif kind == "heading":
        known = [
            i for i, heading in enumerate(header) if heading in ("Address", "Type", "Scale", "Unit")
        ]
        header[rng.choice(known)] = rng.choice(["Wert", ""])
    elif kind == "address":
        row[header.index("Address")] += rng.choice(["*", " (1)"])
    elif kind == "stray cell":
        row.insert(header.index("Name") + 1, "rear")
    elif "Scale" in header:
        scale = row[header.index("Scale")]
        if scale != "1":
            row[header.index("Name")] += f" ({scale})"
            row[header.index("Scale")] = ""


def as_text(rng, sections):
    titles = [[], [[""]], [["Measurements"]]]
    return "".join(";".join(row) + "\n" for rows in sections for row in rng.choice(titles) + rows)


def test_a_clean_table_is_read_and_a_damaged_one_is_never_misread():
    rng = random.Random(1)
    stops = 0
    for _ in range(60):
        sections, truth = make_sections(rng)
        text = as_text(rng, sections)
        assert values_in(imported(text).stdout) == truth, text
        damage(rng, rng.choice(sections))
        text = as_text(rng, sections)
        done = imported(text)
        assert done.returncode or values_in(done.stdout) == truth, text
        stops += bool(done.returncode)
    assert stops > 30
