"""Shows the log of a collectd that writes its values there as JSON, read from stdin, as tables. The
arguments are headings."""

import collections
import json
import queue
import re
import signal
import sys
import threading
import time

KEY_FIELDS = ("plugin", "plugin_instance", "type", "type_instance")
REDRAW_SECONDS = 2.0
FORGET_SECONDS = 5.0
RACK_UNITS = {"flow": "L/min", "temperature": "C", "pressure": "kPa", "power": "W", "current": "A"}

# By plugin, plugin instance, type and type instance: when it came, and the value.
Values = dict[tuple[str, ...], tuple[float, float]]


def natural(name: str) -> list[str]:
    return [part.zfill(9) for part in re.split(r"(\d+)", name)]


def three_digits(value: float) -> str:
    """396, 55.3 or 0.0412."""
    decimals = 0
    while 0 < value * 10**decimals < 99.95:
        decimals += 1
    return f"{value:.{decimals}f}"


def matrix(title: str, cells: dict[tuple[str, str], str]) -> list[str]:
    sources, sinks = (sorted(set(ends), key=natural) for ends in zip(*cells))
    rows = [["from\\to", *sinks]]
    rows += [[src, *(cells.get((src, dst), "-") for dst in sinks)] for src in sources]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [title, *("  ".join(map(str.rjust, row, widths)) for row in rows)]


def link_tables(values: Values) -> list[list[str]]:
    tables: dict[str, dict[tuple[str, str], str]] = collections.defaultdict(dict)
    for (plugin, link, kind, test), (_, value) in values.items():
        if kind in ("link_bandwidth", "link_latency"):
            unit, scale = ("GB/s", 1e-9) if kind == "link_bandwidth" else ("us", 1e6)
            is_bad = values.get((plugin, link, "link_state", test), (0, 0))[1] > 0
            src, _, dst = link.partition("_to_")
            title = f"{plugin} {test.partition('-')[2]}, {unit}"
            tables[title][src, dst] = three_digits(value * scale) + ("!" if is_bad else "")
    return [matrix(title, cells) for title, cells in tables.items()]


def rack_tables(values: Values) -> list[list[str]]:
    tables: dict[str, list[str]] = collections.defaultdict(list)
    for (plugin, unit, kind, name), (_, value) in sorted(values.items()):
        if plugin == "modbus" and kind in RACK_UNITS:
            tables[unit].append(f"{kind + ' ' + name:27}{value:8.1f} {RACK_UNITS[kind]}")
    return [[f"modbus_poll {unit}", *rows] for unit, rows in tables.items()]


def side_by_side(tables: list[list[str]], width: int = 80) -> list[str]:
    lines: list[str] = []
    band: list[str] = []
    for table in tables:
        used = max(map(len, band), default=-4) + 4
        if band and used + max(map(len, table)) > width:
            lines, band, used = [*lines, *band, ""], [], 0
        band += [""] * (len(table) - len(band))
        band = [left.ljust(used) + right for left, right in zip(band, table + [""] * len(band))]
    return [*lines, *band, ""]


def draw(values: Values, log: collections.deque[str]) -> None:
    lines = [*sys.argv[1:], "", *side_by_side(link_tables(values))]
    if any(kind == "link_state" and value > 0 for (_, _, kind, _), (_, value) in values.items()):
        lines += ["A ! marks a link that is too slow or broken.", ""]
    lines += side_by_side(rack_tables(values))
    if any(kind == "link_skipped" and value for (_, _, kind, _), (_, value) in values.items()):
        lines.append("Some links are skipped, because their GPUs are in use or paused.")
    lines += [*log, "Ctrl-C ends it."] if values else [*log, "Waiting for the first sweep."]
    start = "\033[H\033[J" if sys.stdout.isatty() else "\n"
    print(start + "\n".join(line.rstrip() for line in lines), flush=True)


def read(lines: queue.Queue[str]) -> None:
    for line in sys.stdin:
        lines.put(line)
    lines.put("")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    lines: queue.Queue[str] = queue.Queue()
    threading.Thread(target=read, args=(lines,), daemon=True).start()
    values: Values = {}
    log: collections.deque[str] = collections.deque(maxlen=6)
    while True:
        time.sleep(REDRAW_SECONDS)
        now = time.monotonic()
        while not lines.empty():
            line = lines.get()
            if not line:
                sys.exit("\n".join([*log, "collectd has ended."]))
            if line.startswith("[{"):
                for entry in json.loads(line):
                    if entry.get("values") and entry["values"][0] is not None:
                        key = tuple(entry[field] for field in KEY_FIELDS)
                        values[key] = (now, float(entry["values"][0]))
            elif "Notification:" in line or not re.search(r"\[info\]|successfully loaded", line):
                log.append(
                    re.sub(
                        r"(?:\[info\] )?Notification: severity = (\w+).*message =",
                        r"\1",
                        line.strip(),
                    )
                )
        values = {key: entry for key, entry in values.items() if now - entry[0] < FORGET_SECONDS}
        draw(values, log)


if __name__ == "__main__":
    main()
