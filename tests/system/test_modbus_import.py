"""linkprobe modbus import. The tables are made up."""

import csv
import io
import random
import re

import pytest

from harness.modbus import device_fixture, host, named, plugin, poll_once  # noqa: F401
from harness.modbus import readings, sim, slave, tool

TABLE = [
    ["Address", "Name", "Data Type", "Scale", "Unit", "Bit", "Access"],
    ["30001", "Coolant flow", "UINT16", "0.1", "L/min", "", "R"],
    ["30002", "Supply temp., avg", "S16", "0.01", "°C", "", "R"],
    ["30003", "Power", "Float32", "", "W", "", "R"],
    ["40001", "Energy", "U32", "0.00001", "kWh", "", "R/W"],
    ["40003", "Leak pan", "Bool", "", "", "8", "R"],
    ["40004", "Serial", "String[8]", "", "", "", "R"],
    ["40010", "Reset", "U16", "", "", "", "W"],
    ["10001", "Door", "Bit", "", "", "", "R"],
]
UNIT = sim.Unit(
    holding=sim.registers(0, "IH", 12345678, 1 << 8),
    inputs=sim.registers(0, "Hhf", 985, -250, 41400),
    discrete={0: 1},
)


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def run(folder, text, *flags, status=0, encoding="utf-8"):
    (folder / "cdu.csv").write_bytes(text.encode(encoding))
    return tool("import", folder / "cdu.csv", *flags, status=status)


def polled(collectd, device, profile):
    config = plugin(host(device({1: UNIT}), slave(1, options='Profile "cdu"')))
    return readings(poll_once(collectd, config + profile))


def test_collectd_reads_the_imported_table(collectd, device, folder):
    done = run(folder, saved(TABLE))
    assert polled(collectd, device, done.stdout) == pytest.approx(
        {
            named("flow-coolant_flow"): 98.5,
            named("temperature-supply_temp_avg"): -2.5,
            named("power-power"): 41400,
            named("energy-energy"): 123.45678,
            named("bool-leak_pan"): 1,
            named("bool-door"): 1,
        }
    )
    assert "row 7 is left out: it is not a number" in done.stderr
    assert "row 8 is left out: it can only be written" in done.stderr
    (folder / "cdu.conf").write_text(done.stdout)
    read = tool("read", device({1: UNIT}), "--profile", folder / "cdu.conf")
    assert re.search(r"energy +123.45678 +kWh", read.stdout)


def as_a_spreadsheet_saves_it(rng):
    order = rng.sample(range(len(TABLE[0])), len(TABLE[0]))
    spell = rng.choice([str, str.upper, str.lower, " {} ".format])
    mark = rng.choice(".,")
    address = rng.choice(["{}", "{}.0", "{:,}"]).format
    rows = [list(map(spell, TABLE[0]))]
    rows += [[address(int(r[0])), *r[1:3], r[3].replace(".", mark), *r[4:]] for r in TABLE[1:]]
    rows = [[row[i] for i in order] + [""] * rng.randrange(3) for row in rows]
    rows.insert(rng.randrange(1, len(rows)), rng.choice([[], [""] * 7, ["Alarms"], rows[0]]))
    title = rng.choice([[], [["Register map; unit 1, rev. B"], []], [["Name", "CDU-80"]]])
    return rng.choice(["", "\ufeff"]) + saved(
        title + rows,
        delimiter=rng.choice(",;\t"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )


def test_every_way_to_save_it_gives_the_same_profile(folder):
    clean = run(folder, saved(TABLE)).stdout
    rng = random.Random(1)
    for _ in range(30):
        text = as_a_spreadsheet_saves_it(rng)
        assert run(folder, text).stdout == clean, text
    for encoding in ("windows-1252", "utf-16"):
        refusal = run(folder, saved(TABLE), status=2, encoding=encoding).stderr
        assert f"--encoding {encoding.upper()}" in refusal
        assert run(folder, saved(TABLE), "--encoding", encoding, encoding=encoding).stdout == clean


# table: (the flags that settle it, a line that they give)
AMBIGUOUS = {
    "Address,Type,FC\n100,U16,3": ("--numbering from-1", "RegisterBase 99"),
    "Address,Type,FC\n30001,U16,3": ("--numbering wire", "RegisterBase 30001"),
    "Address,Type\n36864,U16": ("--numbering manual", "RegisterBase 6863"),
    "Address,Type\n0x64,U16": ("--table input", "RegisterCmd ReadInput"),
    "Address,Type,FC\n0010,U16,3": ("--radix 16", "RegisterBase 16"),
    "Register,Address,Type\n30002,0x1,U16": ("--column address=1", "RegisterBase 1"),
    "Address,Type,Scale\n30001,U16,10": ("--scale divide", "Scale 0.1"),
    "Address,Type,Scale\n30001,U16,0.1\n30002,U16,0.5\n30003,U16,100": (
        "--scale divide",
        "Scale 0.01",
    ),
    "Floats: low-word first\nAddress,Type\n30001,Float": ("--byte-order ABCD", "RegisterBase 0"),
    "Address,Type,Note\n30001,U32,Word swapped": ("--byte-order ABCD", "RegisterType Uint32"),
    "Address,Type,Bit,Name\n30001,U16,0,Pump\n,,1,Leak": (
        "--merged address",
        "Bit 1",
    ),
    "Address,Type,Scale\n30001,U16,-2": ("--scale exponent", "Scale 0.01"),
    "Address;Type;Multiplier\n30001;U16;1,000": ("--decimal point", "Scale 1000"),
    "Address,Type,Decimals\n30001,U16,2": ("--column scale=3", "Scale 0.01"),
    "Address,Type,Offset\n30001,U16,-40": ("--column shift=3", "Shift -40"),
    "Address,Type\n30001,Float\n30002,Float": ("--rows 3-3", "RegisterBase 1"),
    "Address,Name\n30001,Flow": ("--type Uint16", "RegisterType Uint16"),
    "Address,Type\n30001,INT": ("--type 'INT=Int16'", "RegisterType Int16"),
    "Address,Type,Endian\n30001,U32,little": ("--byte-order CDAB", "ByteOrder CDAB"),
    "Address,Type\n30001,floatle": ("--byte-order CDAB", "ByteOrder CDAB"),
    "Address,Type\n30001,floatsw\n30003,U32": ("--byte-order ABCD", "RegisterBase 2"),
    "Address,Type,Scale\n30001,U16,x10": ("--scale divide", "Scale 0.1"),
    "Address,Type,Unit\n30001,U16,°C x 10": ("--scale divide", "Scale 0.1"),
    "Address,Type,K\n30001,U16,0.1": ("--column ignore=3", "RegisterBase 0"),
    "Address,Type,Signed\n30001,U16,yes": ("--column ignore=3", "RegisterBase 0"),
    "Address,Type,Note\n30001,U16,in tenths": ("--column ignore=3", "RegisterBase 0"),
    "Address,Type,Note\n30001,U16,235 = 23.5 °C": ("--column ignore=3", "RegisterBase 0"),
    "Address,Type,Range\n30001,S16,-40.0..125.0": ("--column ignore=3", "RegisterBase 0"),
    "Address,Type,Name\n30001,Bool,Bit 3: leak": ("--column ignore=3", "RegisterBase 0"),
    "Address,Type,Table\n0,U16,3": ("--table '3=input'", "RegisterCmd ReadInput"),
    "Address,Type,FC\n0,U16,3\n40001,U16,3": ("--numbering wire", "RegisterBase 40001"),
    "All addresses in hex\nAddress,Type,FC\n0,U16,3\n10,U16,3": ("--radix 16", "RegisterBase 16"),
    "Address,Type,Scale\n30001,U16,0.1\n30002,U16,": ("--merged none", "RegisterBase 1"),
    "Address,Type\n30001,U16\nValues are in 0.1 V": ("--skip 3", "RegisterBase 0"),
}


@pytest.mark.parametrize("table", AMBIGUOUS)
def test_what_is_ambiguous_names_the_flag_that_settles_it(folder, table):
    flags, line = AMBIGUOUS[table]
    refusal = run(folder, table, status=2)
    # Where the answer is the user's to find, the message must not offer one.
    offered = re.sub(r" 3-3$| 3$|(?<==)Int16'$|Uint16$|(?<==)input'$", "", flags)
    assert offered in refusal.stderr.splitlines()[-1] and not refusal.stdout
    assert "Int16" not in refusal.stderr and "=none" not in refusal.stderr
    assert f"      {line}\n" in run(folder, table, *flags.replace("'", "").split()).stdout


PLAIN = {
    "Address (hex),Type,Function\n001A,U16,03/06/16": "RegisterBase 26",
    "Address,Type,Register Type\n0,U16,Input": "RegisterCmd ReadInput",
    "Address,Register Type\n400001,float": "RegisterType Float",
    'Registers,Type\n"30001, 30002",Signed': "RegisterType Int32",
    "Address,Type,Unit\n30001,U16,0.1 V": "Scale 0.1",
    "Address,Type,Scale\n30001,U16,/100": "Scale 0.01",
    "Address,Type,Multiplier\n30001,U16,1 000": "Scale 1000",
    "Byte order: big-endian\nAddress,Type\n30001,U32": "RegisterType Uint32",
    "Adresse;Typ;Bezeichnung\n30001;U16;Rücklauf": 'Instance "rücklauf"',
    "Address;Type\n30\u202f002;U16\n30\u00a0003;U16": "RegisterBase 2",
    "Address,Type,Bit\n30001,U16,4-7": "Bit 4 7",
    "Address,Type\n30001,32-bit signed integer": "RegisterType Int32",
    "Address,Type\n30001,IEEE 754 float (CDAB)": "ByteOrder CDAB",
    "Address,Type,Function\n0,uint16_t,Read Input Registers (0x04)": "RegisterCmd ReadInput",
    "Holding registers\nAddress,Type\n0,U16\nInput registers\n0,U16": "RegisterCmd ReadInput",
    "Address,Type,Bit\n30001,U16,Bit 8..15": "Bit 8 15",
    "Address,Type,Name,Scale\n30001,U16,Flow,0.1\n30002,U16,Pump status,": "RegisterBase 1",
    "Address,Type,Min,Note\n30001,Float,0.1,See 4.2": "RegisterType Float",
    "Address,Type,Unit\n30001,U16,V/10": "Scale 0.1",
    "Address,Type,Name\n30001,U16,Total\n30002,U16,total": 'Instance "total_1"',
}
WRONG = {
    "": "found no header row",
    "Name,Type\nFlow,U16": "no column looks like the address",
    'Address,Type\r\n\r\n30001,"U16\r\n30002,U16': "row 3 opens a quote",
    "Address,Type\n30001,U16\n3OOO2,U16": 'row 3: "3OOO2" is not an address',
    "Address,Type,FC\n0xFFFF,U32,3": "runs past the last register",
    "Address,Type\n30001-30002,U16": "row 2: the size does not fit the type Uint16",
    "Address,Type,Bit\n30001,U16,16": "is not a bit from 0 to 15",
    "Address,Type,Bit\n30001,U16,Aug-15": 'row 2: "Aug-15" is not a bit',
    "Address,Type,Bit\n30001,U16,8/15/2027": 'row 2: "8/15/2027" is not a bit',
    "Address;Name;Type\n30001;Flow;U16\n30002,Leak,U16": "row 3: one cell seems to hold",
    "Address;Name;Type\n30001;Flow;U16\n30002\tLeak\tU16": "row 3: one cell seems to hold",
    'Address,Name,Type\n30001,"A,U16\n30002,Leak,U16\n30003,3",U16': "row 2: one cell seems",
    "Address,Type,Scale\n30001,U16,1,5": "row 2: there is text past the last heading",
    "30001,U16\nAddress,Type\n30002,U16": "row 1: this may be a value",
    "Address,Type,Name\n30001,Bool,Pump\n30001,Bool,Leak": "row 3: this shares a register",
    "Address,Type\n10001,Float": "row 2: this would be a coil or a discrete input",
    "Address,Type,Unit\n30001,U16,mw": 'row 2: the unit "mw" is unclear',
    "Address,Type,Unit\n30001,U16,10^-1 V": 'row 2: the unit "10^-1 V" is unclear',
    "Address,Type,Size\n30001,U16,4": "row 2: the size does not fit",
    "Address,Type" + 300 * "," + "\n30001,U16" + 300 * "," + "0.1": "row 2 has more columns",
}


def test_other_layouts_and_wrong_tables(folder):
    for table, line in PLAIN.items():
        assert f"      {line}\n" in run(folder, table).stdout
    for table, message in WRONG.items():
        assert message in run(folder, table, status=2).stderr


@pytest.mark.release
def test_a_table_past_the_limits_is_refused(folder):
    assert "more rows than the limit" in run(folder, "Address\n" + "1\n" * 100000, status=2).stderr
    assert "larger than the limit" in run(folder, "x" * (33 << 20), status=2).stderr


def test_cell_text_stays_text(collectd, device, folder):
    names = [
        'a">\n</Profile>\n<Host "b">',
        "c \\",
        "A/B (%s)",
        "x" * 500,
        "unit up",
        "\x1b[2J",
    ]
    rows = [[30001, name, "bit", 'W" \\', 0] for name in names]
    profile = run(folder, saved([["Address", "Name", "Type", "Unit", "Bit"], *rows])).stdout
    instances = ["a_profile_host_b", "c", "a_b_s", "x" * 90, "device_unit_up", "2j"]
    assert polled(collectd, device, profile) == {named(f"bool-{name}"): 1 for name in instances}
    assert "\x1b" not in profile
