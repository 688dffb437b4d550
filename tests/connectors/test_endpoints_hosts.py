"""Who chose a URL's host decides whether it may be called, and with whose credentials."""

import pytest

from harness import Partner, Reply
from harness.bank import BPEL, WSDL
from harness.scenario import process

START = '<receive operation="go" variable="m" createInstance="yes"/>'
REFUSED = "is not one that this server allows"

DESCRIPTOR = """<deployment xmlns="urn:baton:deployment"><process name="p">
  <invoke partnerLink="bank" endpoint="{name}" path="by-name"/></process></deployment>"""


@pytest.fixture
def stranger():
    with Partner() as stranger:
        yield stranger


def outcome(api, status, body, **options):
    """The message of the fault, if the instance has one."""
    found = api.wait_for_status(api.call("p", "go", body, **options)["instanceId"], status)
    return (found.get("fault") or {}).get("message")


def calling(api, url):
    api.deploy(process("p", f'{START}<invoke url="{url}" retry="1h"/>'))


def host(partner):
    return partner.url.removeprefix("http://")


@pytest.mark.parametrize("way", ["flag", "variable", "file"])
def test_a_url_from_a_message_reaches_only_a_listed_host(start_node, partner, stranger, tmp_path, way):
    (tmp_path / "c.toml").write_text(f'allow-hosts = ["{host(partner if way == "file" else stranger)}"]')
    listed = f"partner.example,{host(partner)}"
    flags = ["--allow-hosts", listed] if way == "flag" else []
    env = {"BATON_ALLOW_HOSTS": listed if way == "variable" else ""}
    api = start_node("--config", tmp_path / "c.toml", *flags, env=env).api
    calling(api, "{$m}")
    outcome(api, "completed", partner.on("/", Reply()))
    for url in (stranger.url, f"http://{host(partner)}@{host(stranger)}/", f"{stranger.url}\\@{host(partner)}/"):
        assert f"the host {host(stranger)} was computed" in outcome(api, "incident", url)
    assert "redirected" in outcome(
        api, "incident", partner.on("/on", Reply(status=307, headers={"location": stranger.url}))
    )
    assert stranger.requests() == []


def test_only_a_host_that_the_definition_spells_out_needs_no_allowance(start_node, partner, tmp_path):
    (tmp_path / "c.toml").write_text("allow-hosts = []")
    api, port = start_node("--config", tmp_path / "c.toml").api, host(partner).partition(":")[2]
    partner.on("/*", Reply())
    computed = {
        "http://127.0.0.1:{$m}/": port,
        f"http://{{$m}}:{port}/": "127.0.0.1",
        f"http://127.0.0.{{$m}}:{port}/": "1",
    }
    for url, value in (computed | {f"{{$m}}://{host(partner)}/": "http"}).items():
        calling(api, url)
        assert REFUSED in outcome(api, "incident", value)
    assert partner.requests() == []
    for url in (partner.url, partner.url + "/{$m}", partner.url + "?q={$m}", f"http://me:{{$m}}@{host(partner)}/"):
        calling(api, url)
        outcome(api, "completed", "a@b/c")
    assert len(partner.requests()) == 4


def test_a_url_from_a_message_reaches_nothing_by_default_not_even_loopback(api, partner):
    calling(api, "{$m}")
    assert REFUSED in outcome(api, "incident", partner.on("/", Reply("here")))
    assert partner.requests() == []


def test_a_standard_partner_uses_an_endpoint_by_name_or_base_url_but_not_by_a_message(
    start_node, partner, stranger, tmp_path
):
    (tmp_path / "c.toml").write_text(f'[endpoints.bank]\nurl = "{partner.url}/bank"\nbearer = {{ env = "TOKEN" }}')
    allowed = ("--allow-hosts", host(partner))
    start_node("--config", tmp_path / "c.toml", *allowed, env={"TOKEN": "sesame"})
    api = start_node(*allowed).api
    partner.on("/*", Reply(status=202))

    def deploy(path, source=None, **more):
        assign = f'<assign><copy><from>{source}</from><to partnerLink="bank"/></copy></assign>' if source else ""
        files = {"t.wsdl": WSDL.format(address=partner.url + path), "p.bpel": BPEL.format(assign=assign)}
        return api.deploy_zip(files | {f"{name}.xml": text for name, text in more.items()})["warnings"]

    def run(text="", status="completed"):
        return outcome(api, status, f'<note xmlns="urn:t">{text}</note>', headers={"content-type": "application/xml"})

    deploy("/bank/by-url")
    run()
    deploy("/bankrupt")
    run()
    [unknown] = deploy("/old", baton=DESCRIPTOR.format(name="tank"))
    assert unknown["code"] == "unknownEndpoint"
    assert deploy("/old", baton=DESCRIPTOR.format(name="bank")) == []
    run()
    deploy("/old", "string($in.body)")
    run(f"{partner.url}/bank/by-message")
    assert REFUSED in run(stranger.url, "incident")
    assert [(one.path, one.headers["authorization"]) for one in partner.requests()] == [
        ("/bank/by-url", "Bearer sesame"),
        ("/bankrupt", None),
        ("/bank/by-name", "Bearer sesame"),
        ("/bank/by-message", None),
    ]

    assert stranger.requests() == []
    written = stranger.on("/written", Reply(status=202))
    for source in (f"<literal>{written}</literal>", f"'{written}'"):
        deploy("/old", source)
        run()
    assert len(stranger.requests()) == 2
