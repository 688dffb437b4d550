"""The part on mappings: the queries and stylesheets of this folder, in a deployed process and in Saxon-HE."""

import random
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median

from harness import ROOT, Node
from harness.scenario import process

from .. import usage
from ..parts import MOST_GROWTH
from ..rig import Rig
from ..tables import Row, number, spread

FOLDER = Path(__file__).parent
TITLE = "Mappings: milliseconds to parse, map and write. Saxon's best round decides"
COLUMNS = ["Mapping", "Document", "Baton", "Saxon-HE", "Ratio", "Target"]
NAMES = [f"{job}.{kind}" for job in ("rename", "group", "join", "sort") for kind in ("xq", "xsl")]
SIZES = [2_000, 20_000, 200_000, 2_000_000, 20_000_000]
# The sizes at which Saxon runs too, with the most that Baton may take of its time.
TO_SAXON = {2_000: 0.5, 200_000: None, 20_000_000: 1}
# One request maps its document until it has read this much.
BYTES_PER_REQUEST = 4_000_000
# As plain text, the document is parsed anew by each call of the mapping.
TEXT = {"content-type": "text/plain"}


@cache
def _order(size: int) -> bytes:
    """Lines in no order, and a product for every five of them."""
    lines, draw = max(1, size // 126), random.Random(size).randrange
    products = max(1, lines // 5)
    parts = [f'<product sku="P{n:06}"><name>Product {n:06}</name></product>' for n in range(products)]
    for n in range(lines):
        fields = f"<sku>P{draw(products):06}</sku><count>{draw(1, 10)}</count><price>{draw(100, 1000)}.{draw(100):02}"
        parts.append(f'<line id="{n:06}">{fields}</price><note>Leave it at the gate</note></line>')
    return ("<order>" + "\n".join(parts) + "</order>").encode()


def _ask(node: Node, name: str, document: bytes) -> tuple[bytes, float]:
    """The reply, and the node's processor time."""
    before = usage.cpu_seconds(node.pid)
    response = node.api.try_call(name, "run", document, headers=TEXT)
    while response.status_code == 202:
        response = node.api.request("GET", response.headers["location"], wait="30s")
    assert response.is_success, f"{response.status_code} {response.text[:2000]}"
    return response.content, usage.cpu_seconds(node.pid) - before


def _baton(node: Node, name: str, document: bytes, seconds: float, rounds: int) -> tuple[bytes, list[float]]:
    """What a request costs that maps nothing is taken from one that maps many times."""
    times = max(1, BYTES_PER_REQUEST // len(document))
    mapped = f'$text | {"xquery" if name.endswith(".xq") else "xslt"}("{name}")'
    replies = {"result": mapped, "idle": "0", "busy": f"[range({times}) | {mapped} | utf8bytelength] | add"}
    activities = (
        '<receive operation="run" variable="text" createInstance="yes"/><reply operation="run"><body>{}</body></reply>'
    )
    files = {f"{kind}.xml": process(kind, activities.format(reply)) for kind, reply in replies.items()}
    node.api.deploy_files(files | {name: (FOLDER / name).read_text()})
    result, _ = _ask(node, "result", document)

    def one_round() -> float:
        costs, end = [], time.monotonic() + seconds
        while len(costs) < 3 or time.monotonic() < end:
            written, busy = _ask(node, "busy", document)
            assert int(written) == times * len(result)
            costs.append((busy - _ask(node, "idle", document)[1]) / times)
        return median(costs)

    return result, [one_round() for _ in range(rounds)]


class Mappings:
    def __init__(self, names: list[str], rounds: int) -> None:
        self.names, self.rounds = names, rounds
        self.failed: set[str] = set()
        self._saxon: list[str] = []

    def rows(self, rig: Rig) -> Iterator[Row]:
        with tempfile.TemporaryDirectory() as scratch:
            self._compile(Path(scratch))
            for name in self.names:
                try:
                    with rig.database() as database, rig.node(database, "--max-body", "64MiB") as node:
                        yield from self._measure(rig, node, name, Path(scratch))
                except Exception:
                    traceback.print_exc()
                    self.failed.add(f"mappings.{name}")

    def _compile(self, scratch: Path) -> None:
        jar = subprocess.run([ROOT / "scripts/find-saxon.sh"], capture_output=True, text=True).stdout.strip()
        if not jar:
            print("Saxon-HE is not installed. Going on without it.", file=sys.stderr)
            return
        sources = [ROOT / "engine/xml/tests/xml/Saxon.java", FOLDER / "SaxonLoad.java"]
        subprocess.run(["javac", "-cp", jar, "-d", scratch, *sources], check=True)
        self._saxon = ["java", "-cp", f"{scratch}:{jar}", "SaxonLoad"]

    def _measure(self, rig: Rig, node: Node, name: str, scratch: Path) -> Iterator[Row]:
        costs = []
        for size in SIZES:
            # A trial leaves out the large documents.
            if size > max(SIZES[1], rig.scaled(SIZES[-1])):
                break
            document = _order(size)
            result, own = _baton(node, name, document, rig.seconds / 5, self.rounds)
            costs.append(median(own))
            if size in TO_SAXON:
                cells = [name, f"{len(document) / 1000:,.0f} KB", spread([1000 * it for it in own])]
                if not self._saxon:
                    yield Row([*cells, "not measured", "", ""], None)
                    continue
                shown, best = self._run_saxon(rig, name, document, result, scratch)
                ratio, most = median(own) / best, TO_SAXON[size]
                yield Row([*cells, shown, number(ratio), f"≤ {most}" if most else ""], ratio <= most if most else None)
        steps = [large / small for small, large in pairwise(costs)]
        cells = [name, "Each tenfold", "", "", ", ".join(map(number, steps)), f"≤ {MOST_GROWTH}"]
        yield Row(cells, max(steps) <= MOST_GROWTH)

    def _run_saxon(self, rig: Rig, name: str, document: bytes, expected: bytes, scratch: Path) -> tuple[str, float]:
        """Its rounds as they are shown, and the seconds of the best."""
        given, result, warmup, seconds = scratch / "in.xml", scratch / "out.xml", 3 * rig.warmup, rig.seconds / 5
        given.write_bytes(document)
        command = list(map(str, [*self._saxon, FOLDER / name, given, result, warmup, seconds, self.rounds]))
        patience = warmup + self.rounds * seconds + rig.patience
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=patience)
        except subprocess.TimeoutExpired:
            # The warm-up and each round overrun by one mapping at most, and starting is counted as one more.
            least = rig.patience / (self.rounds + 2)
            return f"over {number(1000 * least)}", least
        assert result.read_bytes() == expected, "Saxon's result differs from Baton's"
        taken = list(map(float, done.stdout.split()))
        return spread([1000 * it for it in taken]), min(taken)
