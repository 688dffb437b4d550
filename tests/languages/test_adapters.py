"""Oracle's adapters and OpenESB's bindings, on real folders, queues, FTP servers and databases."""

import re
from xml.etree import ElementTree

import pytest

from harness import eventually, run_baton
from harness.composites import binding, composite, copy, invoke, jca, module, order, reply, save
from harness.file_servers import configure
from harness.scenario import dead_letter

XML = {"content-type": "text/xml"}
READ, WRITE = "file.inbound.FileActivationSpec", "file.outbound.FileInteractionSpec"
CONSUME, PRODUCE = "jms.inbound.JmsConsumeActivationSpec", "jms.outbound.JmsProduceInteractionSpec"
MAPPINGS = """<object-persistence xmlns="http://www.eclipse.org/eclipselink/xsds/persistence"><class-mapping-descriptor>
  <class>Erp.Item</class><primary-key><field name="code"/></primary-key>
  <attribute-mappings><attribute-mapping><attribute-name>sku</attribute-name><field name="code"/></attribute-mapping>
    <attribute-mapping><attribute-name>unitCount</attribute-name><field name="units"/></attribute-mapping>
  </attribute-mappings>
  <querying><queries><query name="Find"><criteria operator="greaterThan"><left name="unitCount"><base/></left>
    <right><parameter name="unitCount"/></right></criteria></query></queries></querying>
  <tables><table name="item"/></tables></class-mapping-descriptor></object-persistence>"""
MAPPED = {"DescriptorName": "Erp.Item", "MappingsMetaDataURL": "mappings.xml"}


def texts(xml: str) -> list[str]:
    return list(ElementTree.fromstring(xml).itertext())


def drop(folder, name: str, content: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)


def written(folder) -> list:
    return eventually(lambda: [it for it in folder.glob("*") if it.is_file() and not it.name.startswith(".")])


def test_oracles_file_adapter_reads_and_writes_native_opaque_and_xml_files(start_node, tmp_path):
    api = start_node("--files", tmp_path).api
    links = {"in": "Csv", "out": "Fixed"}
    body = "".join(
        copy(f"string($in.p/c:row[{n}]/c:{it})", f"$out.p/f:row[{n}]/f:{it}") for n in (1, 2) for it in ("sku", "count")
    )
    adapters = {
        "in": jca(READ, PhysicalDirectory=f"{tmp_path}/in", IncludeFiles=r"po.*\.csv", DeleteFile="true"),
        "out": jca(WRITE, LogicalDirectory="out", FileNamingConvention="po_%yyyy%_%SEQ%.txt"),
    }
    api.deploy_files(composite("Native", links, body + invoke("out", "out"), adapters))
    adapters = {
        "in": jca(READ, PhysicalDirectory="raw"),
        "out": jca(WRITE, PhysicalDirectory="copies", FileNamingConvention="all.bin", Append="true"),
    }
    api.deploy_files(composite("Opaque", {"in": "Opaque", "out": "Opaque"}, invoke("out", "in"), adapters))
    adapters = {
        "in": jca(READ, PhysicalDirectory="lines", PublishSize="1"),
        "out": jca(PRODUCE, DestinationName="rows"),
    }
    api.deploy_files(composite("Lines", {"in": "Csv", "out": "Csv"}, invoke("out", "in"), adapters))
    drop(tmp_path / "in", "po1.csv", 'sku,count\r\n"a,""é",7\r\nb,120\r\n\r\n'.encode())
    drop(tmp_path / "in", "po2.csv", b"sku,count\na,1\nshort\nb,2\n")
    drop(tmp_path / "in", "other.csv", b"")
    drop(tmp_path / "raw", "image.xml", bytes(range(256)))
    drop(tmp_path / "lines", "many.csv", b'sku,count\nx,1\n"y,z",2\n')

    [file] = written(tmp_path / "out")
    assert re.fullmatch(r"po_\d{4}_\d+\.txt", file.name)
    assert file.read_bytes() == 'a,"é  007\nb     120\n'.encode("latin-1")
    assert "line 3 does not fit the native format: `sku` is not followed by `,`" in dead_letter(api, "files.Native")[1]
    assert (tmp_path / "in/other.csv").exists()
    eventually(lambda: written(tmp_path / "copies")[0].read_bytes() == bytes(range(256)))
    assert sorted(it["body"] for it in api.take("rows", 2)) == ['"y,z",2\n', "x,1\n"]


def test_oracles_jms_adapter_selects_and_baton_xml_may_choose_another_queue(api):
    adapters = {
        "in": jca(CONSUME, DestinationName="orders", MessageSelector="JMSType = 'rush'", PayloadType="TextMessage"),
        "out": jca(PRODUCE, DestinationName="jms/Accepted", Priority="7", DeliveryMode="Persistent"),
    }
    files = composite("Rush", {"in": "Opaque", "out": "Opaque"}, invoke("out", "in"), adapters)
    files["baton.xml"] = """<deployment xmlns="urn:baton:deployment"><process name="Rush">
        <invoke partnerLink="out" operation="go" queue="accepted"/></process></deployment>"""
    api.deploy_files(files)
    api.send("orders", "slow")
    api.send("orders", "<fast", type="rush")
    [message] = api.take("accepted")
    assert (message["body"], message["priority"]) == ("<fast", 7)


def test_oracles_database_adapter_writes_queries_and_polls(erp, start_node, tmp_path):
    erp.query("create table item (code varchar(20) primary key, units int, seen varchar(1) default 'N')")
    api = start_node("--config", erp.config(tmp_path, name="eis-DB-Erp")).api
    links = {"in": "Order Stock", "add": "Stock", "change": "Order", "sql": "Order Order", "find": "Order Stock"}
    adapters = {
        "add": jca("db.DBWriteInteractionSpec", "eis/DB/Erp", DmlType="insert", **MAPPED),
        "change": jca("db.DBWriteInteractionSpec", "eis/DB/Erp", DmlType="update", **MAPPED),
        "sql": jca(
            "db.DBPureSQLInteractionSpec",
            "eis/DB/Erp",
            SqlString="select '#a?' as sku, count(*) from item where code = #sku",
        ),
        "find": jca("db.DBReadInteractionSpec", "eis/DB/Erp", QueryName="Find", **MAPPED),
    }
    body = (
        copy("string($in.p/t:sku)", "$add.p/t:item[1]/t:sku")
        + copy("5", "$add.p/t:item[1]/t:unitCount")
        + copy("'empty'", "$add.p/t:item[2]/t:sku")
        + invoke("add", "add")
        + invoke("change", "in")
        + copy("string($in.p/t:sku)", "$change.p/t:sku")
        + invoke("change", "change")
        + invoke("sql", "in", "sqlOut")
        + invoke("find", "sqlOut", "inOut")
        + reply("in", "inOut")
    )
    api.deploy_files(composite("Store", links, body, adapters) | {"mappings.xml": MAPPINGS})
    answer = api.try_call("Store", "go", order("o'x; --", 9), headers=XML)
    assert texts(answer.text) == ["o'x; --", "9"], answer.text

    marked = {"MarkReadColumn": "seen", "MarkReadValue": "Y", "MarkUnreadValue": "N", "MaxRaiseSize": "1"}
    adapters = {
        "in": jca(
            "db.DBActivationSpec", "eis/DB/Erp", PollingStrategy="LogicalDeletePollingStrategy", **marked, **MAPPED
        ),
        "out": jca(PRODUCE, DestinationName="items"),
    }
    api.deploy_files(
        composite("Poll", {"in": "Stock", "out": "Stock"}, invoke("out", "in"), adapters) | {"mappings.xml": MAPPINGS}
    )
    assert sorted(texts(it["body"]) for it in api.take("items", 2)) == [["empty"], ["o'x; --", "9"]]


@pytest.mark.parametrize("erp", ["shared_postgres"], indirect=True)
def test_a_stored_procedure_and_openesbs_database_binding_take_parameters_in_order(erp, start_node, tmp_path):
    erp.query("create table item (code varchar(20), units int)")
    erp.query("create procedure twice(sku text, n int, inout p int) language sql as 'select 2 * n + length(sku)'")
    api = start_node("--config", erp.config(tmp_path, name="jdbc-erp")).api
    statement = '<jdbc:input paramOrder="unitCount,sku" sql="insert into item (units, code) values (?,?)"/>'
    links, body = {"in": "Order Count", "db": "Order Count"}, invoke("db", "in", "inOut") + reply("in", "inOut")
    api.deploy_files(module("Insert", links, body, binding("db", "jdbc", 'jndiName="jdbc/erp"', "", statement)))
    assert texts(api.try_call("Insert", "go", order("tea", 4), headers=XML).text) == ["1"]
    assert erp.query("select code, units from item") == [("tea", 4)]

    adapters = {"db": jca("db.DBStoredProcedureInteractionSpec", "jdbc/erp", ProcedureName="twice")}
    files = composite("Call", {"in": "Order Stock", "db": "Order Stock"}, body, adapters)
    files["t.wsdl"] = re.sub(
        r'<x:element name="item".*?</x:complexType></x:element>',
        '<x:element name="p" type="x:int"/>',
        files["t.wsdl"],
        count=1,
        flags=re.S,
    )
    api.deploy_files(files)
    assert texts(api.try_call("Call", "go", order("tea", 4), headers=XML).text) == ["11"]


def test_both_vendors_ftp_goes_to_an_endpoint(ftps_server, start_node, tmp_path):
    there = ftps_server.folder()
    api = start_node("--config", configure(tmp_path, **{"eis-Ftp": there, "ftp-depot": there})).api
    put = '<ftp:transfer sendTo="stage/a.xml" postSendCommand="RENAME" postSendLocation="box/%f"/>'
    api.deploy_files(
        module(
            "Put",
            {"in": "Order", "out": "Order"},
            invoke("out", "in"),
            binding("out", "ftp", 'url="ftp://u:p@depot:21"', "", put),
        )
    )
    adapters = {
        "in": jca(
            "ftp.inbound.FTPActivationSpec", "eis/Ftp", PhysicalDirectory="/box", MinimumAge="1", PollingFrequency="1"
        ),
        "out": jca(
            "ftp.outbound.FTPInteractionSpec", "eis/Ftp", PhysicalDirectory="/sent", FileNamingConvention="b.xml"
        ),
    }
    api.deploy_files(composite("Pass", {"in": "Order", "out": "Order"}, invoke("out", "in"), adapters))
    api.call("Put", "go", order("tea"), headers=XML)
    eventually(lambda: list(there.files()) == ["sent/b.xml"])
    assert texts(there.files()["sent/b.xml"].decode()) == ["tea"]


def test_openesbs_jms_binding_maps_parts_to_the_body_fields_and_properties(api):
    tagged = """<jms:message messageType="TextMessage" textPart="p" correlationIdPart="id">
        <jms:properties><jms:property part="size" name="Size" type="int"/></jms:properties></jms:message>"""
    mapped = """<jms:message messageType="MapMessage"><jms:mapmessage><jms:mappart part="p" name="text" type="string"/>
        <jms:mappart part="size" name="size" type="long"/></jms:mapmessage></jms:message>"""
    text = '<jms:message messageType="TextMessage" textPart="p"/>'
    links = {"in": "Tagged", "ask": "Text Text", "out": "Tagged", "map": "Tagged"}
    body = (
        copy("$in.p", "$ask.p")
        + invoke("ask", "ask", "askOut")
        + copy("$askOut.p", "$in.p")
        + copy("$in.size + 1", "$in.size")
    )
    bindings = [
        binding("in", "jms", "", 'destination="notes" destinationType="Queue" transaction="XATransaction"', tagged),
        binding("ask", "jms", "", 'destination="echo"', text, text),
        binding("out", "jms", "", 'destination="tagged"', tagged),
        binding("map", "jms", "", 'destination="maps"', mapped),
    ]
    api.deploy_files(module("Tag", links, body + invoke("out", "in") + invoke("map", "in"), *bindings))
    body = copy("concat($ask.p, '!')", "$askOut.p") + reply("ask", "askOut")
    api.deploy_files(module("Echo", {"ask": "Text Text"}, body, bindings[1]))
    api.send("notes", "<b>a</b>", correlationId="c-1", **{"property.Size": "2"})
    [message] = api.take("tagged")
    assert (message["body"], message["correlationId"], message["properties"]) == ("<b>a</b>!", "c-1", {"Size": 3})
    assert api.take("maps")[0]["body"] == {"text": "<b>a</b>!", "size": 3}


def test_openesbs_file_binding_reads_records_and_knows_the_name_of_their_file(start_node, tmp_path):
    api = start_node("--files", f"C={tmp_path}").api
    records = 'multipleRecordsPerFile="true" fileType="text"'
    bindings = [
        binding(
            "in",
            "file",
            r'fileDirectory="C:\in"',
            "",
            f'<file:message fileName="in%d.txt" fileNameIsPattern="true" {records} recordDelimiter=";"/>',
        ),
        binding("out", "file", r'fileDirectory="C:\out"', "", f'<file:message fileName="all.txt" {records}/>'),
    ]
    name = """xmlns:n="http://www.sun.com/wsbpel/2.0/process/executable/SUNExtension/NMProperty"
        n:nmProperty="org.glassfish.openesb.file"""
    body = f"""{copy("$in.p", "$out.p")}<assign><copy><from variable="in" {name}.inbound.filename"/>
        <to variable="out" {name}.outbound.filename"/></copy></assign>{invoke("out", "out")}"""
    api.deploy_files(module("Split", {"in": "Text", "out": "Text"}, body, *bindings))
    drop(tmp_path / "in", "in7.txt", b"a;b")
    [file] = written(tmp_path / "out")
    eventually(lambda: sorted(file.read_text().splitlines()) == ["a", "b"])
    assert file.name == "in7.txt"


@pytest.mark.parametrize(
    ("adapter", "refusal"),
    [
        (jca(READ, PhysicalDirectory="in", Colour="red"), "`Colour` is not supported"),
        (jca(READ, PhysicalDirectory="in", Recursive="true"), "give each folder an operation of its own"),
        (jca(READ, PhysicalDirectory="in", IncludeFiles="a|b"), "says more than the wildcards"),
        (jca(READ, PhysicalDirectory="../in"), "expected a path without `..`"),
        (jca(READ, PhysicalDirectory="in", PublishSize="1"), "needs a native format with a record on each line"),
        (jca(CONSUME, DestinationName="in", MessageSelector="a = "), "the binding of `go` is refused"),
        (jca("aq.inbound.AQDequeueActivationSpec"), "bind the operation to a queue in baton.xml"),
    ],
)
def test_what_an_adapter_cannot_do_is_refused_by_name_in_its_file(tmp_path, adapter, refusal):
    checked = run_baton("check", save(tmp_path, composite("P", {"in": "Order"}, "", {"in": adapter})))
    assert checked.returncode == 1
    assert refusal in checked.stdout
    assert "in.jca:" in checked.stdout


def test_an_adapter_takes_no_address_from_the_process(tmp_path):
    body = """<assign><copy><from>'jms/Other'</from><to partnerLink="out"/></copy></assign>""" + invoke("out", "in")
    files = composite("P", {"in": "Order", "out": "Order"}, body, {"out": jca(PRODUCE, DestinationName="out")})
    assert "such a binding has one address" in run_baton("check", save(tmp_path, files)).stdout


def test_a_binding_of_openesb_that_cannot_run_is_named_and_left_out(tmp_path):
    files = module("P", {"in": "Order", "out": "Order"}, invoke("out", "in"), binding("out", "smtp", "", "", ""))
    checked = run_baton("check", save(tmp_path, files))
    assert checked.returncode == 0
    assert "Baton has no `smtp` binding; send and receive email in a process of the compact language" in checked.stdout


def test_openesbs_file_binding_writes_the_reply_to_a_file(start_node, tmp_path):
    api = start_node("--files", tmp_path).api
    request, answer = (
        '<file:message fileName="in.xml"/>',
        '<file:message fileName="out%u.txt" fileNameIsPattern="true"/>',
    )
    body = copy("string($in.p/t:sku)", "$inOut.p") + reply("in", "inOut")
    api.deploy_files(
        module("Name", {"in": "Order Text"}, body, binding("in", "file", 'fileDirectory="desk"', "", request, answer))
    )
    drop(tmp_path / "desk", "in.xml", order("a &amp; b").encode())
    [file] = eventually(lambda: list(tmp_path.glob("desk/out*.txt")))
    assert file.read_text() == "a & b"
    eventually(lambda: api.instances(status="completed"))


def test_oracles_properties_carry_a_files_name_to_a_message_and_to_another_file(start_node, tmp_path):
    api = start_node("--files", tmp_path).api

    def properties(direction: str, *names: str) -> str:
        listed = "".join(f'<bpelx:{direction}Property name="jca.{name}" variable="name"/>' for name in names)
        return f"<bpelx:{direction}Properties>{listed}</bpelx:{direction}Properties>"

    adapters = {
        "in": jca(READ, PhysicalDirectory="in"),
        "out": jca(WRITE, PhysicalDirectory="out", FileNamingConvention="unused.xml"),
        "log": jca(PRODUCE, DestinationName="log"),
    }
    body = invoke("out", "in", inside=properties("to", "file.FileName"))
    body += invoke("log", "in", inside=properties("to", "jms.JMSCorrelationID", "jms.JMSProperty.Origin"))
    files = composite("Carry", dict.fromkeys(adapters, "Order"), body, adapters)
    process = files["Carry.bpel"].replace("</variables>", '<variable name="name" type="x:string"/></variables>')
    files["Carry.bpel"] = process.replace('"yes"/>', f'"yes">{properties("from", "file.FileName")}</receive>')
    api.deploy_files(files)
    drop(tmp_path / "in", "po 1.xml", order("tea").encode())
    [message] = api.take("log")
    assert (message["correlationId"], message["properties"]) == ("po 1.xml", {"Origin": "po 1.xml"})
    assert texts((tmp_path / "out/po 1.xml").read_text()) == ["tea"]
