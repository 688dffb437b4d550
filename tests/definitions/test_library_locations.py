"""The ways to name a shared file: `library:`, `oramds:` and XML catalogs, in both languages."""

import json

import pytest
import zeep

from harness.client import ApiError
from harness.libraries import NOTE, XML, XSD, XSL, catalog, desk, greeter, note, shop, under
from harness.scenario import process

URL = "http://schemas.example.com/shop/"
NEXT = {"catalog.xml": catalog('<nextCatalog catalog="gone/catalog.xml"/><nextCatalog catalog="nbproject/more.xml"/>')}
FILES = ["contracts/desk.wsdl", "types/note.xsd", "maps/greet.xsl"]


def mapping(entry: str) -> str:
    return catalog("".join(entry.format(url=URL + file, file=file) for file in FILES))


# How a process begins its locations, the libraries, and the deployment's other files.
WAYS = {
    "library": ("library:shop/", {"shop": shop()}, {}),
    "oramds": ("oramds:/apps/shop/", {"shop": shop()}, {}),
    "oramds with the whole of apps": ("oramds:///apps/shop/", {"apps": under("shop", shop())}, {}),
    "oramds outside apps": ("oramds:/soa/shared/", {"soa": under("shared", shop())}, {}),
    "oramds in the project": ("oramds:/apps/shop/", {"shop": shop("Bye")}, under("apps/shop", shop())),
    "system": (
        URL,
        {"shop": shop()},
        {"catalog.xml": mapping('<system systemId="{url}" uri="library:shop/{file}"/>')},
    ),
    "uri in a next catalog": (
        URL,
        {},
        NEXT
        | {"nbproject/more.xml": mapping('<uri name="{url}" uri="cache/{file}"/>')}
        | under("nbproject/cache", shop()),
    ),
    "rewriteSystem": (
        URL,
        {"shop": shop()},
        {"catalog.xml": catalog(f'<rewriteSystem systemIdStartString="{URL}" rewritePrefix="oramds:/apps/shop/"/>')},
    ),
    "rewriteURI that leaves the library's name to the location": (
        URL,
        {"shop": shop()},
        {"catalog.xml": catalog('<rewriteURI uriStartString="http://schemas.example.com/" rewritePrefix="library:"/>')},
    ),
    "another NetBeans project": (
        URL,
        {"Shop": under("src", shop())},
        {"catalog.xml": mapping('<system systemId="{url}" uri="nb-uri:Shop#src/{file}"/>')},
    ),
    "a library's catalog": (
        URL,
        {"shop": shop() | {"catalog.xml": catalog(f'<rewriteURI uriStartString="{URL}" rewritePrefix="./"/>')}},
        {"catalog.xml": catalog('<nextCatalog catalog="library:shop/catalog.xml"/>')},
    ),
}


def soap_greeting(url):
    transport = zeep.Transport()
    transport.session.trust_env = False
    return zeep.Client(f"{url}?wsdl", transport=transport).service.ask("Ann")


@pytest.mark.parametrize("way", WAYS)
def test_both_languages_import_shared_files_and_another_node_serves_them(start_node, way):
    (top, libraries, files), api = WAYS[way], start_node().api
    for name, content in libraries.items():
        api.deploy_library(name, content)

    deployed = api.deploy_files(files | {"src/greeter.xml": greeter(top=top), "src/Desk.bpel": desk(top)})

    assert deployed["warnings"] == []
    other = start_node()
    assert "Hello Ann" in other.api.call("greeter", "ask", note("Ann"), headers=XML)
    assert other.api.try_call("greeter", "ask", note("far too long"), headers=XML).is_client_error
    assert soap_greeting(f"{other.url}/soap/Desk/caller") == "Hello Ann"


def test_a_compact_process_serves_a_librarys_wsdl_and_has_a_sample_of_its_schema(node, api):
    api.deploy_library("shop", shop())
    serving = '<receive operation="ask" wsdl="library:shop/contracts/desk.wsdl" variable="m" createInstance="yes"/>'
    api.deploy(process("echo", f'{serving}<reply operation="ask"><body>$m</body></reply>'))
    api.deploy(greeter())

    assert soap_greeting(f"{node.url}/soap/echo/Desk") == "Ann"
    assert "<word" in json.dumps(api.get("processes/greeter/versions/1/sample", operation="ask"))


@pytest.mark.parametrize("entry", ['<public publicId="{}" uri="{}"/>', '<uri name="{}" uri="{}"/>'])
def test_a_catalog_finds_an_import_by_its_namespace(start_node, entry):
    api = start_node().api
    api.deploy_library("shop", shop())
    targets = {"urn:desk": "library:shop/contracts/desk.wsdl", "urn:shop": "library:shop/types/word.xsd"}
    letter = f"""<schema {XSD} xmlns:s="urn:shop" targetNamespace="urn:crm">
                 <import namespace="urn:shop"/><element name="letter" type="s:Word"/></schema>"""
    files = {
        "catalog.xml": catalog("".join(entry.format(*one) for one in targets.items())),
        "Desk.bpel": desk(location=""),
        "letter.xsd": letter,
        "post.xml": process("post", '<receive operation="go" schema="letter.xsd" createInstance="yes"/>'),
    }

    assert api.deploy_files(files)["warnings"] == []

    other = start_node()
    assert soap_greeting(f"{other.url}/soap/Desk/caller") == "Hello Ann"
    letters = (f'<letter xmlns="urn:crm">{word}</letter>' for word in ("short", "far too long"))
    assert [other.api.try_call("post", "go", it, headers=XML).is_success for it in letters] == [True, False]


@pytest.mark.parametrize("location", ["library:base/word.xsd", "oramds:/apps/base/word.xsd", "../../base/word.xsd"])
def test_a_library_imports_from_another_and_a_process_gets_the_newest_of_each(api, location):
    files = shop()
    api.deploy_library("base", {"word.xsd": files.pop("types/word.xsd")})
    api.deploy_library("shop", files | {"types/note.xsd": NOTE.replace("word.xsd", location)})
    api.deploy_library("base", {"word.xsd": shop(longest=3)["types/word.xsd"]})

    api.deploy(greeter())

    assert api.get("libraries/shop")["imports"] == ["base"]
    libraries = api.get("processes/greeter/versions/1")["libraries"]
    assert libraries == [{"name": "base", "version": 2}, {"name": "shop", "version": 1}]
    assert api.try_call("greeter", "ask", note("Anna"), headers=XML).is_client_error


def test_a_stylesheet_of_the_deployment_imports_a_module_and_reads_a_value_table_of_a_library(start_node):
    api = start_node().api
    table = (
        "<dvm><columns><column/><column/></columns><rows><row><cell>Ann</cell><cell>Ms Lee</cell></row></rows></dvm>"
    )
    api.deploy_library("shop", shop() | {"names.dvm": table})
    own = f"""<xsl:stylesheet {XSL}><xsl:import href="library:shop/maps/greeting.xsl"/><xsl:template match="/"><said>
      <xsl:value-of select="concat($greeting, ' ', document('oramds:/apps/shop/names.dvm')//row[*=current()]/*[2])"/>
      </said></xsl:template></xsl:stylesheet>"""
    api.deploy_files({"p.xml": greeter().replace("library:shop/maps/greet.xsl", "own.xsl"), "own.xsl": own})

    assert "Hello Ms Lee" in start_node().api.call("greeter", "ask", note("Ann"), headers=XML)


def test_a_json_schema_refers_to_a_librarys(start_node):
    api = start_node().api
    api.deploy_library(
        "shop", {"j/order.json": '{"$defs": {"id": {"$ref": "id.json"}}}', "j/id.json": '{"maximum": 9}'}
    )
    own = '{"properties": {"id": {"$ref": "library:shop/j/order.json#/$defs/id"}}}'
    api.deploy_files(
        {"own.json": own, "p.xml": process("p", '<receive operation="go" schema="own.json" createInstance="yes"/>')}
    )

    other = start_node().api
    assert [other.try_call("p", "go", {"id": n}).is_success for n in (9, 10)] == [True, False]


@pytest.mark.parametrize("source", [greeter, desk])
@pytest.mark.parametrize(
    ("top", "said"),
    [
        ("library:store/", "needs the library `store`"),
        ("oramds:/apps/store/", "needs the library `store`"),
        ("library:shop/x/", "the library `shop` has no file `x/"),
    ],
)
def test_a_location_that_leads_nowhere_says_whether_the_library_or_the_file_is_missing(api, source, top, said):
    api.deploy_library("shop", shop())

    with pytest.raises(ApiError) as refused:
        api.deploy(source(top=top))

    assert said in refused.value.problem["detail"]
