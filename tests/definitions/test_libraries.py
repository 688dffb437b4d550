"""Libraries have versions, a process keeps the one that it was compiled with, and one in use cannot be deleted."""

import os

import pytest

from harness import eventually
from harness.client import ApiError, zipped
from harness.libraries import GREET, NOTE, XML, XSD, desk, greeter, manifest, note, shop, under
from harness.scenario import in_background, process

WAITS = """<receive operation="start" variable="note" createInstance="yes"/><wait name="nap" for="1h"/>
           <assign variable="said">$note | xslt("library:shop/maps/greet.xsl")</assign>"""
PLAIN = process("waiter", '<receive operation="start" createInstance="yes"/>')
CRM = {
    "letter.xsd": f"""<schema {XSD} targetNamespace="urn:crm" xmlns:s="urn:shop">
      <import namespace="urn:shop" schemaLocation="library:shop/types/word.xsd"/>
      <element name="letter" type="s:Word"/></schema>"""
}


def ask(api, name="greeter", word="Ann"):
    return api.try_call(name, "ask", note(word), headers=XML)


def refusal(action, *arguments, **options):
    with pytest.raises(ApiError) as refused:
        action(*arguments, **options)
    assert refused.value.status == 422
    return [one for one in refused.value.problem["diagnostics"] if one["severity"] == "error"]


def users(api, name="shop"):
    return [(it["name"], it["version"], it["libraryVersion"]) for it in api.get(f"libraries/{name}/users")["items"]]


def test_a_library_is_listed_with_its_versions_and_files(api):
    first = api.deploy_library("shop", shop())
    assert first == {"name": "shop", "version": 1, "changed": True, "warnings": [], "users": []}
    again = api.request("PUT", "libraries/shop", zipped(under("export/apps/shop", shop())))
    assert (again.status_code, again.json()["version"], again.json()["changed"]) == (200, 1, False)
    extra = {"tables/Zoë #1.csv": "a,b", "q/total.xqm": "module namespace t = 'urn:t';"}
    assert api.request("PUT", "libraries/shop", zipped(shop("Hi") | extra)).status_code == 201

    [listed] = api.items("libraries")
    assert listed == api.get("libraries/shop")
    assert (listed["name"], listed["version"], listed["files"], listed["users"]) == ("shop", 2, 7, 0)
    assert [one["version"] for one in api.items("libraries/shop/versions", limit=1)] == [2, 1]
    files = api.get("libraries/shop/versions/1")["files"]
    assert {one["path"]: one["bytes"] for one in files} == {path: len(text) for path, text in shop().items()}
    assert "Hello" in api.get("libraries/shop/versions/1/files/maps/greeting.xsl")["text"]
    assert api.get("libraries/shop/versions/2/files/tables/Zo%C3%AB%20%231.csv")["text"] == "a,b"
    for missing in ("shoq", "shop/versions/3", "shop/versions/1/files/q/total.xqm", "shoq/users"):
        assert api.request("GET", f"libraries/{missing}").status_code == 404


def test_a_zip_keeps_the_folders_that_locations_name(api):
    api.request("PUT", "libraries/apps", zipped(under("shop", shop())))
    api.request("PUT", "libraries/marked", zipped(under("marked-1.2", shop() | manifest("marked"))))

    assert api.get("libraries/apps/versions/1")["files"][0]["path"] == "shop/contracts/desk.wsdl"
    assert api.get("libraries/marked/versions/1")["files"][0]["path"] == "contracts/desk.wsdl"


def test_a_process_keeps_its_library_version_until_it_is_deployed_again(start_node):
    node = start_node()
    api = node.api
    api.deploy_library("shop", shop())
    api.deploy(greeter())
    assert api.deploy_files({"in/a/folder/p.xml": greeter()})["processes"] == [{"name": "greeter", "version": 1}]
    api.deploy_library("shop", shop("Hi", longest=3))

    for client in (start_node().api, node.restart().api):
        assert "Hello Beatrice" in ask(client, word="Beatrice").text
    assert api.get("processes/greeter/versions/1")["libraries"] == [{"name": "shop", "version": 1}]

    assert api.deploy(greeter())["processes"] == [{"name": "greeter", "version": 2}]
    assert ("Hi Ann" in ask(api).text, ask(api, word="Beatrice").is_client_error) == (True, True)
    assert "Hello" in api.get("processes/greeter/versions/1/files/library:shop/maps/greeting.xsl")["text"]

    api.deploy_library("shop", shop("Hi", longest=3) | {"unread.csv": "a"})
    assert api.deploy(greeter())["processes"] == [{"name": "greeter", "version": 3}]
    used = ["maps/greet.xsl", "maps/greeting.xsl", "types/note.xsd", "types/word.xsd"]
    assert api.get("processes/greeter/versions/3")["files"] == [*(f"library:shop/{it}" for it in used), "process.xml"]


def test_a_migrated_instance_takes_the_library_version_of_its_target(api):
    api.deploy_library("shop", shop())
    api.deploy(process("waiter", WAITS))
    stays, moves = (api.call("waiter", "start", note("Ann"), headers=XML)["instanceId"] for _ in range(2))
    api.deploy_library("shop", shop("Hi"))
    api.deploy(process("waiter", WAITS))
    api.act(moves, "migrate", {"version": 2})
    assert users(api) == [("waiter", 2, 2), ("waiter", 1, 1)]

    for instance, expected in [(stays, "Hello Ann"), (moves, "Hi Ann")]:
        api.act(instance, "fire-timer")
        assert expected in api.wait_for_status(instance)["variables"]["said"]
    assert users(api) == [("waiter", 2, 2)]


def test_a_new_version_reports_its_users_and_whether_they_compile(api):
    api.deploy_library("shop", shop())
    api.deploy_library("crm", CRM)
    api.deploy(greeter())
    api.deploy(desk())
    api.deploy(PLAIN)
    renamed = {path: text.replace("Word", "Term").replace("DeskLink", "Link") for path, text in shop("Hi").items()}

    tried = api.deploy_library("shop", renamed, dryRun=True)
    assert (tried["version"], tried["changed"], api.get("libraries/shop")["version"]) == (None, True, 1)
    deployed = api.deploy_library("shop", renamed)
    assert deployed["users"] == tried["users"]
    assert [(it["kind"], it["name"], it["libraryVersion"], it["compiles"]) for it in deployed["users"]] == [
        ("process", "Desk", 1, False),
        ("process", "greeter", 1, True),
        ("library", "crm", None, False),
    ]
    in_desk, _, in_crm = (next(iter(user["diagnostics"]), None) for user in deployed["users"])
    assert (in_desk["file"], in_desk["line"], "DeskLink" in in_desk["message"]) == ("process.xml", 5, True)
    assert (in_crm["file"], "Word" in in_crm["message"]) == ("letter.xsd", True)
    assert "Hello Ann" in ask(api).text

    api.deploy(greeter())
    assert [user["name"] for user in api.deploy_library("shop", renamed)["users"]] == ["Desk", "crm"]


def test_a_stylesheet_that_has_gone_from_a_library_is_an_error_in_ws_bpel_too(api):
    api.deploy_library("shop", shop())
    api.deploy(desk())
    without = {path: text for path, text in shop().items() if path != "maps/greet.xsl"}

    [user] = api.deploy_library("shop", without)["users"]

    assert (user["compiles"], user["diagnostics"]) == (False, refusal(api.deploy, desk()))
    assert "the library `shop` has no file `maps/greet.xsl`" in user["diagnostics"][0]["message"]


@pytest.mark.parametrize(
    ("path", "text", "line", "said"),
    [
        ("types/note.xsd", NOTE.replace("</element>", "</elemnt>"), 3, "elemnt"),
        ("types/note.xsd", NOTE.replace("word.xsd", "wort.xsd"), 2, "no schema at `wort.xsd`"),
        ("types/note.xsd", NOTE.replace("s:Word", "s:Wort"), 3, "Wort"),
        ("types/note.xsd", NOTE.replace("word.xsd", "library:base/word.xsd"), 2, "needs the library `base`"),
        (
            "other.xsd",
            NOTE.replace("<include", "<!--").replace('.xsd"/>', "-->").replace('"note"', '"memo"'),
            3,
            "Word",
        ),
        ("other.xsd", "<schema/>", 1, "expected <schema> in the namespace"),
        ("contracts/desk.wsdl", shop()["contracts/desk.wsdl"].replace("s:note", "s:nose"), 5, "nose"),
        ("maps/greet.xsl", GREET.replace("concat(", "concat(("), 2, ""),
        (
            "codes.dvm",
            "<dvm><columns><column/><column/></columns><rows>\n<row><cell/></row></rows></dvm>",
            2,
            "found 1",
        ),
        ("order.json", '{\n"a": }', 2, ""),
        ("p.xml", PLAIN, 1, "holds no processes"),
        ("library.xml", manifest("store")["library.xml"], 1, "deployed as `shop`"),
    ],
)
def test_a_broken_library_is_refused_with_the_place_of_its_error(api, path, text, line, said):
    api.deploy_library("shop", shop())

    [error] = refusal(api.deploy_library, "shop", shop() | {path: text})

    assert (error["file"], error["line"], error["column"] >= 1) == (path, line, True)
    assert said in error["message"]
    assert api.get("libraries/shop")["version"] == 1


def test_documents_of_a_library_may_clash_with_each_other_and_each_broken_one_is_reported(api):
    variants = {f"types/note-{number}.xsd": f"{NOTE}<!-- {number} -->" for number in range(5)}
    assert api.deploy_library("shop", shop() | variants)["warnings"] == []

    broken = {path: variants[path].replace("s:Word", "s:Wort") for path in ("types/note-1.xsd", "types/note-4.xsd")}

    assert [error["file"] for error in refusal(api.deploy_library, "shop", shop() | variants | broken)] == [*broken]


def test_a_schema_may_lack_its_includers_namespace_and_the_files_of_soap(api):
    encoding = "http://schemas.xmlsoap.org/soap/encoding/"
    files = {
        "part.xsd": """<x:schema xmlns:x="http://www.w3.org/2001/XMLSchema"><x:element name="a" type="T"/>
                       <x:complexType name="T"/></x:schema>""",
        "whole.xsd": f'<schema {XSD} targetNamespace="urn:w"><include schemaLocation="part.xsd"/></schema>',
        "list.xsd": f"""<schema {XSD} xmlns:e="{encoding}"><import namespace="{encoding}"/><complexType name="L">
                        <complexContent><restriction base="e:Array"/></complexContent></complexType></schema>""",
    }

    assert [one["file"] for one in api.deploy_library("old", files)["warnings"]] == ["list.xsd"]


def test_what_is_no_library_is_refused_with_its_cause(api):
    assert "1 to 100 ASCII" in api.request("PUT", "libraries/my shop", zipped(shop())).json()["detail"]
    assert "files need names" in api.request("PUT", "libraries/shop", NOTE).json()["detail"]
    assert refusal(api.deploy_library, "shop", manifest("shop"))[0]["code"] == "emptyLibrary"
    assert refusal(api.deploy_files, manifest("shop") | {"p.xml": PLAIN})[0]["code"] == "misplacedLibrary"
    posing = {f"library:shop/{path}": text for path, text in shop().items()}
    assert refusal(api.deploy_files, posing | {"p.xml": greeter()})[0]["code"] == "invalidName"
    assert api.items("libraries") == api.items("processes") == []


def test_a_library_cannot_be_deleted_while_anything_uses_it(node, database):
    api = node.api

    def stays_for(user):
        refused = api.request("DELETE", "libraries/shop")
        assert (refused.status_code, user in refused.json()["detail"]) == (409, True)

    api.deploy_library("shop", shop())
    api.deploy_library("crm", CRM)
    stays_for("the library crm")
    assert api.request("DELETE", "libraries/crm").status_code == 204
    api.deploy(greeter())
    stays_for("version 1 of the process greeter")
    api.post("processes/greeter/versions/1/retire")
    api.deploy(process("waiter", WAITS))
    instance = api.call("waiter", "start", note("Ann"), headers=XML)["instanceId"]
    api.deploy(PLAIN)
    stays_for("version 1 of the process waiter")
    api.act(instance, "terminate")

    assert api.request("DELETE", "libraries/shop").status_code == 204
    assert api.items("libraries") == []
    unread = "select count(*) from baton.files where digest not in (select digest from baton.version_files)"
    assert database.query(unread) == [(0,)]
    node.restart()
    api.post("processes/greeter/versions/1/reinstate")
    assert "Hello Ann" in ask(api).text
    assert "needs the library `shop`" in refusal(api.deploy, greeter())[0]["message"]
    assert api.deploy_library("shop", shop())["version"] == 2


@pytest.mark.parametrize("first", ["deploy", "delete", "replace"])
def test_a_deployment_and_a_change_of_its_library_on_another_node_take_turns(start_node, database, first):
    one, other = start_node().api, start_node().api
    one.deploy_library("shop", shop())
    actions = {
        "deploy": lambda: one.request("POST", "deployments", greeter()).status_code,
        "delete": lambda: other.request("DELETE", "libraries/shop").status_code,
        "replace": lambda: other.request("PUT", "libraries/shop", zipped(shop("Hi"))).status_code,
    }
    waiting = """select count(*) from pg_locks where locktype = 'advisory' and not granted
                 and database = (select oid from pg_database where datname = current_database())"""

    # Both have read and compiled all that they need before either may go on.
    with database.connect() as holder:
        holder.execute("select pg_advisory_lock(1111577678, 1)")
        started = []
        for action in (first, "delete" if first == "deploy" else "deploy"):
            started.append(in_background(actions[action]))
            eventually(lambda: database.query(waiting) == [(len(started),)])

    expected = {"deploy": [201, 409], "delete": [204, 422], "replace": [201, 201]}[first]
    assert [it.result() for it in started] == expected
    if first == "replace":
        assert users(one) == [("greeter", 1, 2)]


def test_processes_that_import_a_large_library_share_one_copy_of_it(api, database):
    bulk = os.urandom(300_000).hex()
    api.deploy_library("shop", shop() | {"types/note.xsd": f"{NOTE}<!-- {bulk} -->"})
    size = """select sum(pg_total_relation_size(oid)) from pg_class
              where relnamespace = 'baton'::regnamespace and relkind = 'r'"""
    [(before,)] = database.query(size)

    for number in range(8):
        api.deploy(greeter(f"greeter{number}"))

    assert database.query(size)[0][0] - before < len(bulk)
    assert "Hello Ann" in ask(api, "greeter7").text


def test_a_limited_token_sees_and_deletes_only_its_own_libraries_and_users(guarded):
    admin = guarded.admin
    for name in ("shop", "spare", "vault"):
        admin.deploy_library(name, shop())
    admin.deploy(greeter("secret"))
    limited = guarded.holder("team", "admin", "library:s*", "process:greeter")

    assert [(it["name"], it["users"]) for it in limited.items("libraries")] == [("shop", 0), ("spare", 0)]
    refused = limited.request("DELETE", "libraries/shop")
    assert (refused.status_code, "secret" in refused.text) == (409, False)
    admin.deploy(greeter())
    assert users(limited) == [("greeter", 1, 1)]
    assert limited.request("GET", "libraries/vault/versions/1/files/types/note.xsd").status_code == 403
    assert limited.request("PUT", "libraries/shop", zipped(shop("Hi"))).status_code == 403
    assert [limited.request("DELETE", f"libraries/{it}").status_code for it in ("vault", "spare")] == [403, 204]
