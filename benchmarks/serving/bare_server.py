"""The limit for a batch: a blocking socket, the parser and the product, with no check of any kind.

python -m benchmarks.serving.bare_server PORT INTERCEPT SLOPE...
"""

import re
import socket
import sys

import numpy as np
import orjson
import simdjson

HOST, MOST_BYTES = "127.0.0.1", 2**22
_LENGTH = re.compile(rb"Content-Length: (\d+)")


def serve(port, intercept, slopes):
    room, parser = memoryview(bytearray(MOST_BYTES)), simdjson.Parser()

    def answer(body, is_json):
        if is_json:
            x = np.frombuffer(parser.parse(body)["X"].as_buffer(of_type="d")).reshape(-1, len(slopes))
            return orjson.dumps({"predictions": x @ slopes + intercept}, option=orjson.OPT_SERIALIZE_NUMPY)
        return (np.frombuffer(body).reshape(-1, len(slopes)) @ slopes + intercept).tobytes()

    with socket.create_server((HOST, port)) as listener:
        while True:
            with listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while start := connection.recv(2**12):
                    head, _, rest = start.partition(b"\r\n\r\n")
                    length, room[: len(rest)] = int(_LENGTH.search(head)[1]), rest
                    if length > len(rest):
                        connection.recv_into(room[len(rest) : length], 0, socket.MSG_WAITALL)
                    reply = answer(room[:length], b"/json" in head) if length else b""
                    connection.sendall(
                        b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(reply), reply)
                    )


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]), np.array(sys.argv[3:], float))
