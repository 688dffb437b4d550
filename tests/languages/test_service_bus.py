"""The example in examples/service-bus, as it is, against a SOAP partner."""

from xml.etree import ElementTree

import pytest

from harness import ROOT, Reply, eventually
from harness.scenario import wait_for_counts

FOLDER = ROOT / "examples/service-bus"
SHIPPED = Reply(
    b'<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>'
    b'<shipped xmlns="urn:example:carrier"><tracking>T-1</tracking></shipped></Body></Envelope>',
    headers={"content-type": "text/xml"},
)


@pytest.fixture
def bus(start_node, partner, tmp_path):
    config = tmp_path / "baton.toml"
    config.write_text((FOLDER / config.name).read_text().replace("https://carrier.example.com", partner.url))
    return start_node("--config", config, "--deploy", FOLDER).api


def order(number, region="EU", count="3"):
    lines = f"<line sku='pen' count='{count}' price='0.10'/>\n <line sku='ink' count='1' price='7'/>"
    content = (
        f"<region>{region}</region><customer>Ada &amp; Co</customer>{lines}<line sku='pen' count='4' price='0.10'/>"
    )
    return f"<order xmlns='urn:example:order' number='{number}'>{content}</order>"


def submit(bus, text):
    headers = {"content-type": "application/xml"}
    return bus.try_call("order-intake", "submit", text, headers=headers, **{"property.tiers": "50ms 100ms"})


def test_a_valid_european_order_reaches_the_carrier_in_its_format_after_an_outage(bus, partner):
    partner.on("/soap/shipping", *[Reply(status=503)] * 4, SHIPPED)
    assert submit(bus, order("A-0", count="some")).status_code == 422
    submit(bus, order("A-1", region="US"))
    submit(bus, order("A-2"))

    [done] = bus.take("shipping.done")
    assert (done["correlationId"], done["body"]) == ("A-2", {"tracking": "T-1"})
    wait_for_counts(bus, "order-shipping", completed=2)
    calls = partner.requests()
    assert (len(calls), len({call.body for call in calls})) == (5, 1)
    ship = ElementTree.fromstring(calls[-1].body).find("{*}Body/{urn:example:carrier}ship")
    assert [field.text for field in ship[:3]] == ["4711", "A-2", "ADA & CO"]
    assert [list(parcel.attrib.values()) for parcel in ship[3:]] == [["pen", "7", "0.7"], ["ink", "1", "7"]]


def test_an_order_that_fails_every_tier_is_kept_as_it_came(bus, partner):
    partner.on("/soap/shipping", Reply(status=503))
    submit(bus, order("A-3"))

    [failed] = eventually(lambda: bus.receive("shipping.failed"))
    assert (failed["body"], failed["properties"]["tier"]) == (order("A-3"), 3)
    assert len(partner.requests()) == 9
