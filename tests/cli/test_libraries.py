"""Libraries in folders: `check`, `test`, `deploy`, `libraries` and `serve --deploy`."""

import json

from harness import eventually, run_baton
from harness.libraries import NOTE, XML, XSD, catalog, desk, greeter, manifest, note, shop, under, write

SCENARIO = f"""<scenarios><scenario name="it greets">
  <send operation="ask"><body>{note("Ann")}</body></send>
  <expectReply><body>{note("Hello Ann")}</body></expectReply>
</scenario></scenarios>"""
# Its name comes before that of the library which it imports.
CRM = manifest("crm") | {
    "letter.xsd": f"""<schema {XSD} targetNamespace="urn:crm" xmlns:s="urn:shop">
      <import namespace="urn:shop" schemaLocation="library:shop/types/word.xsd"/>
      <element name="letter" type="s:Word"/></schema>"""
}
PROJECT = {
    **under("libraries/shop-files", shop() | manifest("shop")),
    **under("libraries/crm", CRM),
    "orders/src/greeter.xml": greeter(),
    "orders/src/greeter.test.xml": SCENARIO,
}


def rows(text):
    return [line.split() for line in text.splitlines() if line]


def greeting(api):
    return api.call("greeter", "ask", note("Ann"), headers=XML)


def test_check_and_test_find_the_libraries_near_a_process(tmp_path):
    write(tmp_path, PROJECT)

    assert run_baton("check", "orders/src/greeter.xml", cwd=tmp_path).stdout == "orders/src/greeter.xml: ok (greeter)\n"
    assert "1 passed, 0 failed" in run_baton("test", cwd=tmp_path).stdout
    assert run_baton("check", ".", cwd=tmp_path).stdout.splitlines() == [
        "./libraries/shop-files: ok (the library shop)",
        "./libraries/crm: ok (the library crm)",
        ".: ok (greeter)",
    ]
    assert "needs the library `shop`" in run_baton("check", ".", cwd=tmp_path / "orders/src").stdout
    (tmp_path / ".git").mkdir()
    assert run_baton("check", ".", cwd=tmp_path / "orders/src").returncode == 0


def test_a_folder_of_libraries_needs_no_manifests(tmp_path):
    files = {"p/greeter.xml": greeter(top="oramds:/apps/shop/"), "p/greeter.test.xml": SCENARIO}
    write(tmp_path, under("mds/apps/shop", shop()) | files)

    for command in ("check", "test"):
        assert run_baton(command, "p", cwd=tmp_path).returncode == 1
        for folder in ("mds", "mds/apps"):
            assert run_baton(command, "p", "--libraries", folder, cwd=tmp_path).returncode == 0


def test_check_shows_an_error_in_a_library_at_its_file_and_line(tmp_path):
    broken = {"libraries/shop-files/types/note.xsd": NOTE.replace("s:Word", "s:Wort"), "orders/Desk.bpel": desk()}
    write(tmp_path, PROJECT | broken)

    for path in ("libraries/shop-files", "orders/Desk.bpel"):
        checked = run_baton("check", path, cwd=tmp_path)
        assert checked.returncode == 1
        assert "libraries/shop-files/types/note.xsd:3:" in checked.stdout
        assert 'type="s:Wort"' in checked.stdout


def test_two_folders_of_one_name_are_refused(tmp_path):
    write(tmp_path, PROJECT | under("libraries/copy", shop("Hi") | manifest("shop")))

    for path in (".", "orders"):
        assert "are both the library shop" in run_baton("check", path, cwd=tmp_path).stdout


def test_one_file_brings_its_projects_catalog_and_copy_of_the_store(tmp_path):
    rewrite = catalog('<rewriteURI uriStartString="urn:shared/" rewritePrefix="cache/"/>')
    files = {"src/Desk.bpel": desk("urn:shared/"), "src/greeter.xml": greeter(top="oramds:/apps/shop/")}
    write(tmp_path, {"catalog.xml": rewrite} | under("cache", shop()) | under("apps/shop", shop()) | files)

    checked = run_baton("check", *files, cwd=tmp_path)

    assert checked.stdout == "src/Desk.bpel: ok (Desk)\nsrc/greeter.xml: ok (greeter)\n"


def test_the_commands_deploy_list_show_and_delete(node, tmp_path):
    def baton(*arguments):
        return run_baton(*arguments, "--url", node.url, cwd=tmp_path)

    write(tmp_path, PROJECT)
    deployed = rows(baton("deploy", "orders", "libraries").stdout)
    assert deployed[1::2] == [["shop", "1"], ["crm", "1"], ["greeter", "1"]]
    assert [row[:4] for row in rows(baton("libraries").stdout)[1:]] == [["crm", "1", "2", "0"], ["shop", "1", "6", "2"]]
    shown = rows(baton("libraries", "show", "shop").stdout)
    assert ["types/note.xsd", str(len(NOTE))] in shown
    assert shown[-2:] == [["greeter", "process", "1", "1", "0"], ["crm", "library", "1", "-", "-"]]

    write(tmp_path / "shop", {path: text for path, text in shop().items() if path != "maps/greet.xsl"})
    tried = baton("libraries", "deploy", "shop", "--dry-run")
    assert (tried.returncode, "has no file `maps/greet.xsl`" in tried.stderr) == (1, True)
    assert ["greeter", "process", "1", "1", "no"] in rows(tried.stdout)
    assert json.loads(baton("libraries", "deploy", "shop", "--json").stdout)["version"] == 2

    refused = baton("libraries", "delete", "shop")
    assert (refused.returncode, "is used by version 1 of the process greeter" in refused.stderr) == (1, True)
    assert baton("libraries", "delete", "crm").returncode == 0
    assert "there is no library" in baton("libraries", "show", "crm").stderr


def test_a_watching_server_deploys_processes_again_when_their_library_changes(start_node, tmp_path):
    write(tmp_path, PROJECT)
    api = start_node("--deploy", tmp_path / "orders", "--deploy", tmp_path / "libraries", "--watch").api
    assert "Hello Ann" in greeting(api)

    write(tmp_path / "libraries/shop-files", {"maps/greeting.xsl": shop("Hi")["maps/greeting.xsl"]})

    eventually(lambda: "Hi Ann" in greeting(api))


def test_a_restart_undoes_nothing_that_was_deployed_by_hand(start_node, tmp_path):
    node = start_node("--deploy", write(tmp_path, PROJECT))
    node.api.deploy(greeter(then="<empty/>"))
    node.api.deploy_library("shop", shop("Hi"))

    node.restart()

    assert (node.api.get("libraries/shop")["version"], node.api.process("greeter")["version"]) == (2, 2)


def test_a_server_starts_again_though_a_library_has_broken_its_files(start_node, tmp_path):
    node = start_node("--deploy", write(tmp_path, PROJECT))
    node.api.deploy_library("shop", {"empty.xsd": f"<schema {XSD}/>"})

    node.restart()

    assert "Hello Ann" in greeting(node.api)
    assert "has no file `maps/greet.xsl`" in node.log
