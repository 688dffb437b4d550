"""A form is an object to a process, and an object can be sent as a form. Python's own encoder is the reference."""

import hashlib
import hmac
import json
from urllib.parse import parse_qs, urlencode

from harness import Reply
from harness.scenario import process

FORM = "application/x-www-form-urlencoded"
START = '<receive operation="go" variable="m" createInstance="yes"/>'
FIELDS = {"name": "Zoë & Co + 1=2 %41", "tag": ["a", "b c"], "empty": "", "ä[0]": "\r\n"}


def run(api, activities, body, content_type=FORM, status="completed"):
    api.deploy(process("p", START + activities))
    return api.wait_for_status(api.call("p", "go", body, headers={"content-type": content_type})["instanceId"], status)


def test_a_form_is_an_object_in_the_charset_that_it_names(api):
    for charset, content_type in [("utf-8", FORM), ("latin-1", f"{FORM}; charset=ISO-8859-1")]:
        body = urlencode(FIELDS, doseq=True, encoding=charset)
        variables = run(api, '<assign variable="read">[$m.name, $m.tag[1]]</assign>', body, content_type)["variables"]
        assert variables == {"m": FIELDS, "read": [FIELDS["name"], "b c"]}
    assert run(api, "", "a=1&&flag&b==\n")["variables"]["m"] == {"a": "1", "flag": "", "b": "="}


def test_a_field_that_is_not_in_the_forms_charset_is_never_garbled(api):
    fault = run(api, "<log>$m.name</log>", "name=Zo%EB", status="incident")["fault"]
    assert "name the charset" in fault["message"]


def test_a_form_has_keys_and_fits_schemas(api):
    order = """<receive operation="go" schema="s.json" createInstance="yes">
                 <correlation set="id" key=".body.id" initiate="yes"/></receive><wait for="1h"/>"""
    api.deploy_files({"p.xml": process("p", order), "s.json": '{"type": "object", "required": ["id", "sku"]}'})
    bodies = ["id=1&sku=a", "sku=b&id=1", "id=2"]
    answers = [api.try_call("p", "go", body, headers={"content-type": FORM}).status_code for body in bodies]
    assert answers == [202, 409, 422]


def test_githubs_default_webhook_body_can_be_read(start_node, tmp_path):
    config = '[webhooks.github]\nscheme = "hmac-sha256"\nsecrets = [{ env = "SECRET" }]\nqueue = "pushes"'
    (tmp_path / "c.toml").write_text(config)
    api = start_node("--config", tmp_path / "c.toml", env={"SECRET": "sesame"}).api
    activities = """<receive queue="pushes" variable="m" createInstance="yes"/>
                    <send queue="refs"><body>$m.payload | fromjson | .ref</body></send>"""
    api.deploy(process("p", activities))
    body = urlencode({"payload": json.dumps({"ref": "refs/heads/a+b"})}).encode()
    signature = "sha256=" + hmac.new(b"sesame", body, hashlib.sha256).hexdigest()
    api.post("/webhooks/github", body, headers={"content-type": FORM, "x-hub-signature-256": signature})
    assert api.take("refs")[0]["body"] == "refs/heads/a+b"


def test_an_object_is_sent_as_a_form_and_a_form_that_answers_is_read(api, partner):
    url = partner.on(
        "/token", lambda request: Reply(request.body, headers={"content-type": request.headers["content-type"]})
    )
    for charset, content_type in [("utf-8", FORM), ("latin-1", f"{FORM}; charset=ISO-8859-1")]:
        call = f'<invoke url="{url}" contentType="{content_type}" variable="echo"><body>$m</body></invoke>'
        echo = run(api, call, FIELDS | {"none": None, "n": 1}, "application/json")["variables"]["echo"]
        sent = parse_qs(partner.requests()[-1].body.decode("ascii"), keep_blank_values=True, encoding=charset)
        assert sent == {name: value if name == "tag" else [value] for name, value in echo.items()}
        assert echo == FIELDS | {"n": "1"}


def test_a_content_type_header_makes_a_form_too(api, partner):
    header = f'<header name="Content-Type">"{FORM}"</header>'
    run(api, f'<invoke url="{partner.on("/", Reply())}">{header}<body>$m</body></invoke>', {"a": 1}, "application/json")
    assert partner.requests()[0].body == b"a=1"


def test_a_form_that_is_passed_on_keeps_its_bytes_and_stays_a_form_when_it_is_corrected(api, partner):
    url = partner.on("/", Reply(status=422), Reply())
    activities = f'<send queue="copy"><body>$m</body></send><invoke url="{url}"><body>$m</body></invoke>'
    instance = run(api, activities, "b=x+y&a=%7e", status="incident")["id"]
    [copy] = api.take("copy")
    assert (copy["body"], copy["contentType"]) == ("b=x+y&a=%7e", FORM)
    api.patch(f"instances/{instance}/variables", {"m": {"b": "z"}})
    api.act(instance, "retry")
    api.wait_for_status(instance)
    sent = [(request.body, request.headers["content-type"]) for request in partner.requests()]
    assert sent == [(b"b=x+y&a=%7e", FORM), (b"b=z", FORM)]
