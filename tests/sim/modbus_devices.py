"""Simulated Modbus devices on loopback sockets and pseudo-terminals, with faults on demand.

They share no code with libmodbus, so that a mistake in one cannot hide a mistake in the other.
Run as a program, this serves a coolant unit (12) and a meter (1) on the port that it prints.
"""

import collections
import contextlib
import os
import pty
import selectors
import socket
import struct
import threading
import time
import tty

COILS, DISCRETE, HOLDING, INPUT = 1, 2, 3, 4
SERVER_ID, IDENTITY = 17, 43
# The bytes that follow the function in a request; 4 for the others.
REQUEST_BYTES = {SERVER_ID: 0, IDENTITY: 3}

Request = collections.namedtuple("Request", "time unit function address count")


def registers(address, layout, *values):
    """{address: word} for values packed, high byte first, with a `struct` layout."""
    data = struct.pack(">" + layout, *values)
    return dict(enumerate(struct.unpack(f">{len(data) // 2}H", data), address))


def with_crc(frame):
    crc = 0xFFFF
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return frame + struct.pack("<H", crc)


def exception(request, code):
    return bytes([request.function | 0x80, code])


class Unit:
    """One device. `quirk(request)` may return a reply of its own, or b"" for silence.

    The addresses in `clearing` become zero when they are read.
    """

    def __init__(
        self, holding=(), inputs=(), coils=(), discrete=(), quirk=lambda request: None, clearing=()
    ):
        self.tables = dict(enumerate(map(dict, [coils, discrete, holding, inputs]), COILS))
        self.quirk, self.clearing = quirk, clearing

    def answer(self, request):
        if (reply := self.quirk(request)) is not None:
            return reply
        if request.function in (SERVER_ID, IDENTITY):
            return exception(request, 1)
        assert request.function in self.tables, "only reads may be sent"
        table = self.tables[request.function]
        try:
            values = [table[request.address + i] for i in range(request.count)]
        except KeyError:
            return exception(request, 2)
        for address in self.clearing:
            if request.address <= address < request.address + request.count:
                table[address] = 0
        if request.function in (COILS, DISCRETE):
            bits = sum(value << i for i, value in enumerate(values))
            data = bits.to_bytes((len(values) + 7) // 8, "little")
        else:
            data = struct.pack(f">{len(values)}H", *values)
        return bytes([request.function, len(data)]) + data


class Line:
    """Units, by id, that answer one request at a time. An id that is not there is silent.

    Each function put in `faults` alters one reply: it gets the frame and returns what to send,
    or yields it in parts, or returns None to hang up. With `echo`, each request comes back first,
    as through some RS-485 adapters. Each connection begins with `greeting`.
    """

    def __init__(self, units, rtu, delay=0, echo=False, greeting=b""):
        self.units, self.rtu, self.delay = units, rtu, delay
        self.echo, self.greeting = echo, greeting
        self.requests = []
        self.faults = collections.deque()
        self.replied_at = []

    def _request_size(self, beginning):
        if len(beginning) < (2 if self.rtu else 8):
            return 2 if self.rtu else 8
        return 4 + REQUEST_BYTES.get(beginning[1], 4) if self.rtu else 6 + beginning[5]

    def _serve(self, receive, send):
        if self.greeting:
            send(self.greeting)
        while True:
            frame = b""
            while missing := self._request_size(frame) - len(frame):
                if not (part := receive(missing)):
                    return
                frame += part
            if self.echo:
                send(frame)
            reply = self.reply_to(frame)
            if reply:
                time.sleep(self.delay)
            if reply and self.faults and (reply := self.faults.popleft()(reply)) is None:
                return
            if reply:
                self.replied_at.append(time.monotonic())
                for part in [reply] if isinstance(reply, bytes) else reply:
                    send(part)

    def reply_to(self, frame):
        body = frame[:-2] if self.rtu else frame[6:]
        assert frame == with_crc(body) if self.rtu else frame[2:5] == b"\0\0\0"
        assert len(body) == 2 + REQUEST_BYTES.get(body[1], 4)
        request = Request(time.monotonic(), *struct.unpack(">BBHH", body.ljust(6, b"\0")))
        self.requests.append(request)
        unit = self.units.get(request.unit)
        if not unit or not (reply := unit.answer(request)):
            return b""
        reply = body[:1] + reply
        return with_crc(reply) if self.rtu else frame[:4] + struct.pack(">H", len(reply)) + reply


def _spawn(target, *args):
    threading.Thread(target=target, args=args, daemon=True).start()


class Gateway(Line):
    """Listens on a loopback address. `config` and `place` reach it, as <Host> options and flags."""

    def __init__(self, units, rtu=False, address="127.0.0.1", port=0, **options):
        super().__init__(units, rtu, **options)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, port), family=family)
        self._connections = []
        self.connected_at = []
        self.port = self._listener.getsockname()[1]
        self.config = f'Address "{address}"\nPort "{self.port}"\n' + 'Framing "RTU"\n' * rtu
        self.place = [f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"]
        self.place += ["--framing", "rtu"] * rtu
        _spawn(self._accept)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                self.connected_at.append(time.monotonic())
                self._connections.append(connection)
                _spawn(self._talk, connection)

    def _talk(self, connection):
        with connection, contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._serve(connection.recv, connection.sendall)

    def close(self):
        for endpoint in [self._listener, *self._connections]:
            with contextlib.suppress(OSError):
                endpoint.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class SerialLine(Line):
    """The same behind a pseudo-terminal."""

    def __init__(self, units, **options):
        super().__init__(units, True, **options)
        self.master, self.terminal = pty.openpty()
        tty.setraw(self.terminal)
        self.path = os.ttyname(self.terminal)
        self.config = f'Device "{self.path}"\nBaudrate 19200\n'
        self.place = [self.path, "--baudrate", "19200"]
        _spawn(self._talk, self.master)

    def _talk(self, master):
        with open(master, "r+b", buffering=0) as port, contextlib.suppress(OSError):
            self._serve(port.read, port.write)

    def close(self):
        os.close(self.terminal)


class Farm:
    """Hundreds of faultless TCP lines on one thread; a thread for each would swamp Python."""

    def __init__(self, units_of_lines, delay):
        self.lines = [Line(units, rtu=False, delay=delay) for units in units_of_lines]
        self._selector = selectors.DefaultSelector()
        self._replies = collections.deque()  # in the order in which they fall due
        for line in self.lines:
            listener = socket.create_server(("127.0.0.1", 0))
            line.config = f'Address "127.0.0.1"\nPort "{listener.getsockname()[1]}"\n'
            self._selector.register(listener, selectors.EVENT_READ, (self._accept, line))
        self._open = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _accept(self, listener, line):
        self._selector.register(listener.accept()[0], selectors.EVENT_READ, (self._read, line))

    def _read(self, connection, line):
        with contextlib.suppress(ConnectionError):
            if frame := connection.recv(12, socket.MSG_WAITALL):
                if reply := line.reply_to(frame):
                    due = line.requests[-1].time + line.delay
                    self._replies.append((due, line, connection, reply))
                return
        self._selector.unregister(connection)
        connection.close()

    def _run(self):
        while self._open:
            wait = self._replies[0][0] - time.monotonic() if self._replies else 0.1
            # epoll rounds up to whole milliseconds, which would make the devices slower.
            if 0 < wait < 0.002:
                time.sleep(wait)
            for key, _ in self._selector.select(wait - 0.002):
                handle, line = key.data
                handle(key.fileobj, line)
            while self._replies and self._replies[0][0] <= time.monotonic():
                _, line, connection, reply = self._replies.popleft()
                line.replied_at.append(time.monotonic())
                with contextlib.suppress(OSError):
                    connection.send(reply)

    def close(self):
        self._open = False
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
        self._selector.close()


def behind_refusing_gateway(units):
    """Every id, with the gateway's word that there was no reply for those that are absent."""
    return dict.fromkeys(range(256), Unit(quirk=lambda request: exception(request, 11))) | units


def coolant_unit(leaks=0):
    """An Open Rack v3 pump unit: 98.5 L/min, 30.2 C out and 41.7 C in."""
    return Unit(
        registers(36864, "5H", 985, 302, 417, 2850, 1120)
        | registers(36874, "4H", 5200, 5210, 5190, 5205)
        | {37378: leaks}
    )


def meter():
    """An Eastron SDM630 on a rack that draws 41.4 kW."""
    return Unit(
        inputs=registers(0, "6f", 230.5, 229.5, 230, 60, 60.5, 59.5)
        | registers(52, "f", 41400)
        | registers(70, "2f", 50, 1234.5)
    )


if __name__ == "__main__":
    print(Gateway({12: coolant_unit(), 1: meter()}, delay=0.005).port, flush=True)
    threading.Event().wait()
