"""Oracle's composite.xml, bpel.xml and configuration plans, and the report on a folder of projects."""

import re

import httpx
import tomllib

from harness import run_baton
from harness.composites import binding, bpel, composite, copy, invoke, jca, module, order, reply, save, wsdl
from harness.partner import Reply

XML = {"content-type": "text/xml"}
RELAY = {"in": "Order Order", "out": "Order Order"}
RELAYING = invoke("out", "in", "inOut") + reply("in", "inOut")


def envelope(content: str) -> str:
    return f'<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body>{content}</e:Body></e:Envelope>'


def ask(node, path: str) -> str:
    return httpx.post(node.url + path, content=envelope(order("tea")), headers=XML, timeout=30).text


def answering(partner, path: str) -> str:
    return partner.on(path, Reply(body=envelope(order(f"from {path}")), headers=XML))


def plan(rules: str, documents: str = "") -> str:
    return f"""<SOAConfigPlan xmlns="http://schemas.oracle.com/soa/configplan"
        xmlns:jca="http://platform.integration.oracle/blocks/adapter/fw/metadata">
      <composite name="*">{rules}</composite><wsdlAndSchema name="*.jca|t.wsdl">{documents}</wsdlAndSchema>
    </SOAConfigPlan>"""


def test_a_wire_chooses_among_processes_and_a_service_keeps_its_path(node):
    more = """<component name="Left"><implementation.bpel src="Left.bpel"/></component>
        <component name="Right"><implementation.bpel src="Right.bpel"/></component>
        <wire><source.uri>Desk/out</source.uri><target.uri>Right/out</target.uri></wire>"""
    files = composite("Desk", RELAY, RELAYING, {"in": "<binding.ws/>"}, more)
    for name in ["Left", "Right"]:
        files[f"{name}.bpel"] = bpel(
            name, {"out": "Order Order"}, copy(f"'{name}'", "$out.p/t:sku") + reply("out", "out")
        )
    node.api.deploy_files(files)
    assert ">Right<" in ask(node, "/soa-infra/services/default/Desk/in")


def test_a_plan_applies_only_when_it_is_named_and_its_result_outlives_a_restart(node, start_node, partner, tmp_path):
    urls = {name: answering(partner, f"/{name}") for name in ["dev", "test", "live"]}
    bindings = {
        "out": f'<binding.ws\n location="{urls["dev"]}?WSDL" title="é &gt; e"/>',
        "log": jca("jms.outbound.JmsProduceInteractionSpec", DestinationName="dev.log"),
    }
    files = composite("Desk", RELAY | {"log": "Order"}, invoke("log", "in") + RELAYING, bindings)
    search = "<searchReplace><search>{}</search><replace>{}</replace></searchReplace>"
    reference = '<reference name="out"><binding type="ws">{}</binding></reference>'
    files["test_cfgplan.xml"] = plan(
        reference.format(f'<attribute name="location">{search.format("/dev", "/test")}</attribute>'),
        search.format("dev.log", "test.log"),
    )
    files["live_cfgplan.xml"] = plan(
        reference.format(f'<property name="endpointURI"><replace>{urls["live"]}</replace></property>'),
        '<jca:property name="DestinationName"><replace>live.log</replace></jca:property>',
    )
    warnings = node.api.deploy_files(files)["warnings"]
    assert [it["code"] for it in warnings] == ["unusedPlan"] * 2
    assert "from /dev" in ask(node, "/soap/Desk/in")

    files["baton.xml"] = '<deployment xmlns="urn:baton:deployment" plan="test_cfgplan.xml"/>'
    assert node.api.deploy_files(files)["warnings"] == []
    assert "from /test" in ask(node, "/soap/Desk/in")

    folder = save(tmp_path / "desk", files)
    deployed = run_baton("deploy", folder, "--plan", folder / "live_cfgplan.xml", env={"BATON_URL": node.url})
    assert deployed.returncode == 0, deployed.stderr
    assert "from /live" in ask(start_node(), "/soap/Desk/in")
    assert all(node.api.take(f"{name}.log") for name in urls)
    assert "whose root is <SOAConfigPlan>" in run_baton("check", folder, "--plan", folder / "t.wsdl").stdout


def test_bpel_xml_gives_addresses_and_a_wsdl_may_hold_the_adapter(node, partner):
    adapter = """<binding name="log" type="t:log" xmlns:jca="http://xmlns.oracle.com/pcbpel/wsdl/jca/"><jca:binding/>
        <operation name="go"><jca:operation DestinationName="log" OpaqueSchema="false"
          InteractionSpec="oracle.tip.adapter.jms.outbound.JmsProduceInteractionSpec"/><input/></operation></binding>"""
    links = RELAY | {"log": "Order"}
    suitcase = f"""<BPELSuitcase><BPELProcess id="Old" src="Old.bpel"><partnerLinkBindings>
        <partnerLinkBinding name="in"><property name="wsdlLocation">t.wsdl</property></partnerLinkBinding>
        <partnerLinkBinding name="out"><property name="location">{answering(partner, "/old")}</property>
        </partnerLinkBinding></partnerLinkBindings></BPELProcess></BPELSuitcase>"""
    process = bpel("Old", links, invoke("log", "in") + RELAYING)
    assert (
        node.api.deploy_files({"bpel.xml": suitcase, "t.wsdl": wsdl(links, adapter), "Old.bpel": process})["warnings"]
        == []
    )
    assert "from /old" in ask(node, "/orabpel/default/Old/1.0")
    assert ">tea<" in node.api.take("log")[0]["body"]


def test_components_bindings_and_policies_that_cannot_run_are_named(tmp_path):
    bindings = {
        "in": '<binding.ws><p:PolicyReference xmlns:p="urn:wsp" URI="oracle/wss11_saml_service_policy"/></binding.ws>',
        "out": '<binding.rest config="a.wadl"/>',
    }
    more = '<component name="Route"><implementation.mediator src="Route.mplan"/></component>'
    found = run_baton("check", save(tmp_path, composite("Desk", RELAY, RELAYING, bindings, more))).stdout
    assert "`Route` is a mediator, which Baton cannot run; route and transform in a process" in found
    assert "the policy `wss11_saml_service_policy` is not supported" in found
    assert "<binding.rest> is not supported" in found


def test_the_report_gives_each_project_a_verdict_and_a_configuration_to_start_from(tmp_path):
    save(tmp_path / "sun/plain", module("Plain", {"in": "Order"}, ""))
    mail = binding("in", "smtp", "", "", "")
    save(tmp_path / "sun/mail", module("Mail", {"in": "Order"}, "", mail))
    adapters = {
        "in": jca("file.inbound.FileActivationSpec", PhysicalDirectory="/srv/in"),
        "db": jca("db.DBPureSQLInteractionSpec", "eis/DB/Erp", SqlString="delete from item where sku = ?"),
        "out": jca("jms.outbound.JmsProduceInteractionSpec", "eis/wls/Topic", DestinationName="gone"),
    }
    links = dict.fromkeys(adapters, "Order")
    save(tmp_path / "soa/Purge/SOA", composite("Purge", links, invoke("db", "in") + invoke("out", "in"), adapters))
    rule = '<component name="Price"><implementation.decision src="Price.decs"/></component>'
    save(tmp_path / "soa/Quote", composite("Quote", {"in": "Order"}, "", {}, rule))

    table, totals, _, configuration = run_baton("check", "--report", tmp_path).stdout.split("\n\n", 3)
    rows = [[cell[:46] for cell in re.split(" {2,}", line)] for line in table.splitlines()]
    assert rows[:5] == [
        ["PROJECT", "VERDICT", "DETAILS"],
        ["soa/Purge", "needs configuration", "the sql endpoint eis-DB-Erp"],
        ["", "the folder /srv/in"],
        ["", "the topic gone"],
        ["soa/Quote", "needs a change", "composite.xml:2: `Price` is a business rule, w"],
    ]
    assert [row[:2] for row in rows[5:]] == [["sun/mail", "needs a change"], ["sun/plain", "ready"]]
    assert totals == "Projects: 4. Ready: 1. Need configuration: 1. Need a change: 2."
    assert "--files '/srv/in'" in configuration
    assert list(tomllib.loads(configuration)["endpoints"]) == ["eis-DB-Erp"]
