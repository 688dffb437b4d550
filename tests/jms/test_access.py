"""Tokens, roles, patterns and TLS hold for a Java program. Access.java is that program."""

import pytest

from harness.jms import url_of
from harness.node import JMS_PORTS
from harness.tls import Authority


@pytest.fixture
def node(start_node):
    return start_node(*JMS_PORTS)


def test_the_password_is_a_token_whose_role_counts(jvm, node, guarded):
    sender, viewer = guarded.holder("shop", "sender"), guarded.holder("auditor", "viewer")

    jvm.run("Access.needsAToken", url_of(node), sender=lambda: sender.token, viewer=lambda: viewer.token)

    assert [message["body"] for message in viewer.browse("orders")] == ["b"]


def test_a_limited_token_uses_only_its_names_and_its_connection_ends_with_it(jvm, node, guarded):
    limited = guarded.holder("shop", "sender", "shop.*")

    scenario = "Access.keepsToItsPatternsUntilItsTokenIsRevoked"
    jvm.run(scenario, url_of(node), limited=lambda: limited.token, revoke=lambda: guarded.revoke("shop"))

    assert guarded.admin.receive("payroll", wait="0s") == []
    assert guarded.admin.queue("shop.orders")["counts"]["in"] == 2


def test_a_node_with_a_certificate_takes_ssl_urls(jvm, start_node, tmp_path):
    authority = Authority(tmp_path)
    identity = authority.issue("127.0.0.1")
    node = start_node(*JMS_PORTS, "--tls-cert", identity.certificate, "--tls-key", identity.key)

    jvm.run("Access.connectsOnceItTrustsTheCertificate", url_of(node, "ssl"), roots=lambda: authority.roots)
