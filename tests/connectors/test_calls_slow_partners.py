"""A partner's calls never wait behind those of slow partners, however many there are."""

import threading
from contextlib import ExitStack

import pytest

from harness import eventually
from harness.monitoring import Scrape
from harness.partner import Partner, Reply
from harness.scenario import process, wait_for_counts


def caller(name, urls, each):
    invokes = "".join(f'<invoke url="{url}" timeout="5m"/>' for url in urls)
    loop = f'<forEach in="[range({each})]" variable="n" parallel="yes"><flow>{invokes}</flow></forEach>'
    return process(name, f'<receive operation="go" createInstance="yes"/>{loop}')


@pytest.mark.parametrize("slow_partners", [4, 24])
def test_a_quick_partner_is_called_while_slow_ones_have_a_backlog(start_node, partner, slow_partners):
    api, answer = start_node("--max-calls", "16").api, threading.Event()
    with ExitStack() as stack:
        slow = [stack.enter_context(Partner()) for _ in range(slow_partners)]
        api.deploy(caller("slow", [one.on("/", Reply(after=answer)) for one in slow], 10))
        api.deploy(caller("quick", [partner.on("/", Reply())], 50))
        api.call("slow", "go")
        eventually(lambda: all(one.requests() for one in slow))

        api.call("quick", "go")

        wait_for_counts(api, "quick", completed=1)
        assert Scrape(api)("calls_in_flight") <= 12 + max(0, slow_partners - 3)
        assert max(len(one.requests()) for one in slow) <= 4
        answer.set()
        wait_for_counts(api, "slow", completed=1)
        assert [len(one.requests()) for one in slow] == [10] * slow_partners
