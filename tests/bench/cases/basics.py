"""The plainest cases, which show what the others cost at the least."""

from harness import eventually
from harness.scenario import process

from .. import feeding
from . import Stage, growth, memory, neighbour

START, END = '<receive operation="run" variable="size" createInstance="yes"/>', '<reply operation="run"/>'


def _run(stage: Stage, activities: str, size: int) -> None:
    stage.api.deploy(process("timed", START + activities + END))
    stage.answer("timed", "run", 2)
    with stage.measured():
        stage.answer("timed", "run", size)


@growth("Rounds of a loop that counts", size=50_000)
def rounds(stage: Stage, size: int) -> None:
    step = '<assign variable="n">$n + 1</assign>'
    _run(stage, f'<assign variable="n">0</assign><while><condition>$n != $size</condition>{step}</while>', size)


@growth("Parallel branches that each call a process", size=900)
def branches(stage: Stage, size: int) -> None:
    ask = '<invoke process="echo" operation="echo" variable="answer"><body>$n</body></invoke>'
    stage.api.deploy(process("echo", '<receive operation="echo" createInstance="yes"/><reply operation="echo"/>'))
    _run(stage, f'<forEach in="[range($size)]" variable="n" parallel="yes">{ask}</forEach>', size)


@growth("Payments that are held until their orders come", size=3000)
def held(stage: Stage, size: int) -> None:
    feeding.deploy(stage.api)
    with stage.measured():
        feeding.send(stage.api, "pay", range(size))
        eventually(lambda: stage.api.queue("pay")["counts"]["waiting"] == 0, timeout=feeding.PATIENCE)
        feeding.send(stage.api, "place", range(size))
        feeding.wait_for(stage.api, "completed", size)


@growth("Deploying processes", size=100)
def processes(stage: Stage, size: int) -> None:
    with stage.measured():
        feeding.deploy_idle(stage.api, size)


@memory("Restarting into 20,000 small orders")
def small_orders(stage: Stage) -> None:
    feeding.send(stage.api, "place", range(20_000))
    feeding.deploy(stage.api)
    stage.node.kill()
    with stage.measured():
        stage.restart()
        feeding.wait_for(stage.api, "running", 20_000)


@neighbour("64 clients of correlate")
def correlate(stage: Stage) -> None:
    with stage.measured():
        assert stage.rig.load(stage.node, "correlate", seconds=3)["perSecond"] > 0
