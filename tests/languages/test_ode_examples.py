"""Apache ODE's example deployments, as they are. They are not part of this repository."""

from xml.etree import ElementTree

import httpx
import pytest

from harness import ROOT

EXAMPLES = ROOT.parent / "shared/conformance/ode"


@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="ODE's examples are not beside the repository")
@pytest.mark.parametrize(
    ("example", "service", "answer"),
    [("HelloWorld2", "helloWorld", "Hello World"), ("DynPartner", "DynMainService", "OK")],
)
def test_an_example_answers_its_request_at_the_address_in_its_wsdl(node, example, service, answer):
    files = {path.name: path.read_bytes() for path in (EXAMPLES / example).iterdir()}
    node.api.deploy_zip(
        {name: text.replace(b"http://localhost:8080", node.url.encode()) for name, text in files.items()}
    )

    response = httpx.post(
        f"{node.url}/ode/processes/{service}", content=files["testRequest.soap"], headers={"content-type": "text/xml"}
    )

    assert response.status_code == 200, response.text
    assert "".join(ElementTree.fromstring(response.content).find("{*}Body").itertext()).strip() == answer
