"""A message cannot aim a call, and no credential gets into what is stored or to a proxy."""

import json
from urllib.parse import quote

import pytest

from harness import Partner, Reply, run_baton
from harness.scenario import process

START = '<receive operation="go" variable="m" headers="h" createInstance="yes"/>'
TOKEN = 'se/sa+me"0123='


@pytest.fixture
def configured(start_node, partner, tmp_path):
    def start(*flags, **env):
        (tmp_path / "c.toml").write_text(f'[endpoints.e]\nurl = "{partner.url}/base"\nbearer = {{ env = "TOKEN" }}')
        return start_node("--config", tmp_path / "c.toml", *flags, env={"TOKEN": TOKEN, **env})

    return start


def run(api, activities, body, status="completed", **options):
    api.deploy(process("p", START + activities))
    return api.wait_for_status(api.call("p", "go", body, **options)["instanceId"], status)


def test_an_empty_value_never_makes_a_request_for_the_whole_collection(configured, partner):
    api = configured().api
    partner.on("/*", Reply())
    paths = ["/customers/{$m}", "{$m}/orders", "{$m}"]
    for target in (f'url="{partner.url}/customers/{{$m}}"', *(f'endpoint="e" path="{path}"' for path in paths)):
        for blank in ("", " "):
            fault = run(api, f'<invoke {target} method="DELETE"/>', blank, "incident")["fault"]
            assert (fault["name"], "empty" in fault["message"]) == ("expressionFailed", True)
    assert partner.requests() == []
    run(api, '<invoke endpoint="e" path="/customers{$m}?name={$m}"/>', "")
    assert [(one.path, one.query) for one in partner.requests()] == [("/base/customers", "name=")]


def test_no_header_that_looks_like_a_credential_is_kept(api):
    names = """X-Amz-Security-Token Ocp-Apim-Subscription-Key X-Functions-Key Private-Token X-Client-Secret X-Password
               X-Session-Id Cf-Access-Jwt-Assertion X-Auth apikey X-Goog-Api-Key Stripe-Signature X-XSRF-TOKEN
               X-Appkey X-Secretkey"""
    secret = dict.fromkeys(names.split(), "hunter2") | {"X-Upstream": "Bearer hunter2", "Referer": "/?token=hunter2"}
    secret |= {"X-Original-Url": "/maps?key=hunter2", "X-Source": "https://a.test/blob?sv=1&sig=hunter2"}
    plain = {"x-tenant": "acme", "x-order-key": "7", "idempotency-key": "k", "x-author": "Ada", "x-request-id": "r"}
    instance = run(api, "", 1, headers=secret | plain)
    assert "hunter2" not in json.dumps([instance, api.history(instance["id"])])
    assert instance["variables"]["h"]["http"].items() >= plain.items()


def test_history_hides_properties_settings_and_addresses_that_look_like_credentials(api, partner):
    api.put("settings/bankToken", '"hunter2"')
    url = partner.on("/pay", Reply(status=302, headers={"location": "/login?ticket=hunter2"}))
    api.deploy(process("callee", START))
    activities = f"""<send queue="out"><property name="apiKey">$settings.bankToken</property></send>
        <invoke process="callee" operation="go"><header name="Authorization">$settings.bankToken</header></invoke>
        <invoke url="{url}"/>"""
    run(api, activities, 1, "incident")
    histories = [api.history(instance["id"]) for instance in api.instances()]
    assert (len(histories), "hunter2" in json.dumps(histories)) == (2, False)
    assert api.take("out")[0]["properties"] == {"apiKey": "hunter2"}


def test_history_hides_the_credentials_inside_a_setting_and_shows_the_rest(api):
    stores = ["Server=a;User Id=b;Password=hunter2", "host=a password=hunter2", "https://a.test/blob?sig=hunter2"]
    plain = {"url": "https://a.test/?orderKey=7", "note": "key=7; sig=8", "tokens": 5}
    crm = {**plain, "login": {"user": "ann", "password": "hunter2"}, "stores": [*stores, "disk"]}
    api.put("settings/crm", crm)

    instance = run(api, '<if><condition>$settings.crm.login.password == "hunter2"</condition><empty/></if>', 1)

    [read] = [event["value"] for event in api.history(instance["id"]) if event["type"] == "settingRead"]
    assert read == {**plain, "login": {"user": "ann", "password": "[secret]"}, "stores": ["[secret]"] * 3 + ["disk"]}
    run(api, '<send queue="out"><body>$settings.crm</body></send>', 1)
    assert api.take("out")[0]["body"] == crm


def test_a_secret_that_a_good_answer_echoes_is_not_stored(configured, partner):
    def echo(request):
        sent = request.headers["authorization"]
        return Reply({"headers": sent, "next": "/more?auth=" + quote(sent, safe=""), "total": 7})

    partner.on("/base", echo)
    answer = run(configured().api, '<invoke endpoint="e" variable="answer"/>', 1)["variables"]["answer"]
    assert answer == {"headers": "Bearer [secret]", "next": "/more?auth=Bearer%20[secret]", "total": 7}


def test_a_proxy_from_the_environment_gets_nothing_that_is_for_loopback(configured, partner):
    with Partner() as web_proxy:
        ambient = dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], web_proxy.url)
        node = configured(OTEL_EXPORTER_OTLP_ENDPOINT=partner.url, **ambient)
        partner.on("/*", Reply())
        traced = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01"}
        run(node.api, f'<invoke endpoint="e"/><invoke url="{partner.url}/plain"/>', 1, headers=traced)
        partner.wait_for("/v1/traces")
        assert run_baton("instances", "list", "--url", node.url, env=ambient).returncode == 0
        assert web_proxy.requests() == []
    assert partner.requests("/base")[0].headers["authorization"] == f"Bearer {TOKEN}"
