"""The gateway: creating and scoring cases beside gateway_peer.py, batches, and lists of a million cases.

gateway.py IMMUNOFUSE [cases|batches|lists]...

It needs wrk and psql, and this Python needs fastapi, uvicorn[standard], asyncpg, orjson and scikit-learn.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE, KEY = Path(__file__).resolve().parent, "a-key-for-the-benchmark"
SECONDS, ROUNDS = 6, 3


class Server:
    def __init__(self, folder: str) -> None:
        settings = {"IMMUNOFUSE_ADMIN_KEY": KEY, "IMMUNOFUSE_RATE_LIMIT": "1000000", "RUST_LOG": "error"}
        command = [sys.argv[1], "serve", "--data-dir", folder, "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.url, self.folder = self.process.stdout.readline().split()[4].rstrip(","), folder

    def database(self, name: str = "postgres") -> str:
        return f"postgres:///{name}?user=immunofuse&host={self.folder}/postgres/cluster"

    def sql(self, text: str, name: str = "postgres") -> str:
        command = ["psql", "-qAt", "-v", "ON_ERROR_STOP=1", self.database(name)]
        return subprocess.check_output(command, input=text, text=True).strip()

    def open(self, path: str, body: bytes | None = None) -> Any:
        headers = {"Authorization": f"Bearer {KEY}", "Prefer": "wait=300"}
        return urllib.request.urlopen(urllib.request.Request(self.url + path, body, headers))

    def peak_megabytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


@contextmanager
def serving() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        try:
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


def load(url: str, connections: int, seconds: int = SECONDS) -> list[float]:
    """Cases a second, and a request's median and 99th percentile in milliseconds."""
    options = [f"-c{connections}", f"-d{seconds}", "-t1", "-s", str(HERE / "create_and_score.lua")]
    output = subprocess.check_output(["wrk", *options, "-H", f"Authorization: Bearer {KEY}", url], text=True)
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return [float(figure) for figure in output.splitlines()[-1].split()]


def cases() -> None:
    with serving() as server, socket.create_server(("127.0.0.1", 0)) as listener:
        load(server.url, 1, 1)
        server.sql("CREATE DATABASE peer")
        server.sql("".join(path.read_text() for path in sorted(HERE.parent.glob("migrations/*.sql"))), "peer")
        server.sql(f"INSERT INTO api_keys VALUES ('default', gen_random_uuid(), '', '[]', sha256('{KEY}'))", "peer")
        made, stored = server.sql("SELECT id, encode(result, 'hex') FROM predictions LIMIT 1").split("|")
        answer, port = server.open(f"/v1/predictions/{made}").read().decode(), listener.getsockname()[1]
        listener.close()
        options = ["--port", str(port), "--workers", str(os.cpu_count()), "--no-access-log", "--log-level=error"]
        settings = {"PEER_DATABASE_URL": server.database("peer"), "PEER_ANSWER": answer, "PEER_STORED": stored}
        command = [sys.executable, "-B", "-m", "uvicorn", "gateway_peer:app", *options]
        peer = subprocess.Popen(command, cwd=HERE, env=os.environ | settings | {"OMP_NUM_THREADS": "1"})
        try:
            time.sleep(8)
            for connections in (1, 16, 64):
                rounds = [
                    [load(url, connections) for url in (server.url, f"http://127.0.0.1:{port}")] for _ in range(ROUNDS)
                ]
                ours, theirs = (
                    [statistics.median(run[side][at] for run in rounds) for at in range(3)] for side in (0, 1)
                )
                shown = [
                    f"{rate:.0f} a second, median {median:.2f} ms, p99 {p99:.1f} ms"
                    for rate, median, p99 in (ours, theirs)
                ]
                print(
                    f"| {connections} connection(s) | {shown[0]} | {shown[1]} | {ours[0] / theirs[0]:.1f}x |",
                    flush=True,
                )
        finally:
            peer.terminate()
            peer.wait()


def batches() -> None:
    for rows in (10_000, 100_000, 1_000_000):
        lines = (f"P{n},NSCLC,{n % 101},{n % 29}.5,3.{n % 10},{1 + n % 7}\n" for n in range(rows))
        table = ("case_id,cancer_type,pdl1_tps,tmb,albumin_g_dl,nlr\n" + "".join(lines)).encode()
        with serving() as server:
            server.open("/v1/batches", table[: table.index(b"P9,")])
            start = time.perf_counter()
            batch = json.load(server.open("/v1/batches", table))
            scored = time.perf_counter()
            assert batch["scored"] == rows == sum(1 for _ in server.open(f"/v1/batches/{batch['id']}/results")) - 1
            seconds = f"{scored - start:.2f} s | {time.perf_counter() - scored:.2f} s"
            print(f"| {rows} rows | {seconds} | {server.peak_megabytes()} MB |", flush=True)
    with serving() as server:
        idle = load(server.url, 1)
        command = ["curl", "-s", "--oauth2-bearer", KEY, "--data-binary", "@-", f"{server.url}/v1/batches"]
        subprocess.check_output(command, input=table)
        busy = load(server.url, 1)
        assert json.load(server.open("/v1/batches"))["items"][0]["status"] == "running"
        print(f"| a request's median and p99 | alone {idle[1:]} ms | during a batch {busy[1:]} ms |", flush=True)


def lists() -> None:
    with serving() as server:
        server.sql("""INSERT INTO cases SELECT 'default', gen_random_uuid(), 'P' || n,
            jsonb_build_array(jsonb_build_object('system', 'mrn', 'value', n::text)),
            CASE WHEN n % 1000 = 0 THEN 'Bladder' ELSE 'NSCLC' END, date '2015-01-01' + n / 250, n % 5000 = 0,
            '{"pdl1_tps": 60, "tmb": 9.7}', CASE WHEN n < 700000 THEN '{"bor": "PR"}'::jsonb END, 1,
            now() - (1000000 - n) * interval '1 minute' FROM generate_series(1, 1000000) AS n; VACUUM ANALYZE""")
        old = server.sql("SELECT extract(epoch FROM created_at) * 1e6 FROM cases WHERE case_id = 'P100'").split(".")[0]
        filters = ["identifier=mrn|4711", "case_id=P4711", "q=p4711", "q=p1", "q=p", "cancer_type=Bladder"]
        filters += ["test_case=true", "has_outcome=true", "has_outcome=false", "index_date_to=2016-01-01"]
        for query in ["", f"cursor={old}_{'0' * 32}", *filters, "index_date_from=2018-01-01&index_date_to=2018-01-31"]:
            seconds = []
            for _ in range(9):
                start = time.perf_counter()
                assert json.load(server.open(f"/v1/cases?{query}"))["items"]
                seconds.append(time.perf_counter() - start)
            print(f"| {query} | {1e3 * statistics.median(seconds):.1f} ms |", flush=True)


for name in sys.argv[2:] or ["cases", "batches", "lists"]:
    {"cases": cases, "batches": batches, "lists": lists}[name]()
