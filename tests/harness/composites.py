"""Small WS-BPEL projects whose partner links are bound by Oracle's adapters or OpenESB's bindings."""

from pathlib import Path

SUN = "http://schemas.sun.com/jbi/wsdl-extensions"
SCHEMA = """<x:schema targetNamespace="urn:t" elementFormDefault="qualified" xmlns:x="http://www.w3.org/2001/XMLSchema">
  <x:element name="order"><x:complexType><x:sequence>
    <x:element name="sku" type="x:string" minOccurs="0"/><x:element name="unitCount" type="x:int" minOccurs="0"/>
  </x:sequence></x:complexType></x:element>
  <x:element name="stock"><x:complexType><x:sequence>
    <x:element name="item" minOccurs="0" maxOccurs="unbounded"><x:complexType><x:sequence>
      <x:element name="sku" type="x:string"/><x:element name="unitCount" type="x:int" minOccurs="0"/>
    </x:sequence></x:complexType></x:element>
  </x:sequence></x:complexType></x:element>
</x:schema>
<x:schema targetNamespace="http://xmlns.oracle.com/pcbpel/adapter/opaque/" xmlns:x="http://www.w3.org/2001/XMLSchema">
  <x:element name="opaqueElement" type="x:base64Binary"/>
</x:schema>
<x:schema targetNamespace="urn:csv" elementFormDefault="qualified" xmlns:x="http://www.w3.org/2001/XMLSchema"
    xmlns:n="http://xmlns.oracle.com/pcbpel/nxsd" n:version="NXSD" n:hasHeader="true" n:headerLines="1">
  <x:element name="rows"><x:complexType><x:sequence>
    <x:element name="row" maxOccurs="unbounded"><x:complexType><x:sequence>
      <x:element name="sku" type="x:string" n:style="terminated" n:terminatedBy="," n:quotedBy="&quot;"/>
      <x:element name="count" type="x:int" n:style="terminated" n:terminatedBy="${eol}"/>
    </x:sequence></x:complexType></x:element>
  </x:sequence></x:complexType></x:element>
</x:schema>
<x:schema targetNamespace="urn:fixed" elementFormDefault="qualified" xmlns:x="http://www.w3.org/2001/XMLSchema"
    xmlns:n="http://xmlns.oracle.com/pcbpel/nxsd" n:version="NXSD" n:encoding="ISO-8859-1">
  <x:element name="rows"><x:complexType><x:sequence>
    <x:element name="row" maxOccurs="unbounded" n:style="array" n:cellSeparatedBy="${eol}"><x:complexType><x:sequence>
      <x:element name="sku" type="x:string" n:style="fixedLength" n:length="6"/>
      <x:element name="count" type="x:int" n:style="fixedLength" n:length="3" n:padStyle="head" n:paddedBy="0"/>
    </x:sequence></x:complexType></x:element>
  </x:sequence></x:complexType></x:element>
</x:schema>"""
MESSAGES = {
    "Order": '<part name="p" element="t:order"/>',
    "Stock": '<part name="p" element="t:stock"/>',
    "Opaque": '<part name="p" element="o:opaqueElement" xmlns:o="http://xmlns.oracle.com/pcbpel/adapter/opaque/"/>',
    "Csv": '<part name="p" element="c:rows" xmlns:c="urn:csv"/>',
    "Fixed": '<part name="p" element="f:rows" xmlns:f="urn:fixed"/>',
    "Text": '<part name="p" type="x:string"/>',
    "Count": '<part name="p" type="x:int"/>',
    "Tagged": '<part name="p" type="x:string"/><part name="id" type="x:string"/><part name="size" type="x:int"/>',
}


def order(sku: str, count: int | None = None) -> str:
    return f'<order xmlns="urn:t"><sku>{sku}</sku>{"" if count is None else f"<unitCount>{count}</unitCount>"}</order>'


def wsdl(links: dict[str, str], more: str = "") -> str:
    """Each link has a port type of its name, whose operation `go` has the messages "Input" or "Input Output"."""
    types = ""
    for name, messages in links.items():
        sides = "".join(
            f'<{side} message="t:{it}"/>' for side, it in zip(["input", "output"], messages.split(), strict=False)
        )
        types += f"""<portType name="{name}"><operation name="go">{sides}</operation></portType>
          <l:partnerLinkType name="{name}"><l:role name="r" portType="t:{name}"/></l:partnerLinkType>"""
    messages = "".join(f'<message name="{name}">{parts}</message>' for name, parts in MESSAGES.items())
    prefixes = " ".join(f'xmlns:{it}="{SUN}/{it}/"' for it in ["jms", "file", "ftp", "jdbc", "smtp"])
    return f"""<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" targetNamespace="urn:t" xmlns:t="urn:t" {prefixes}
        xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
      <types>{SCHEMA}</types>{messages}{types}{more}</definitions>"""


def bpel(name: str, links: dict[str, str], body: str) -> str:
    """It starts on its first link, and calls the others. Each link has variables for its input and output."""
    first, roles, variables = next(iter(links)), "", ""
    for link, messages in links.items():
        roles += (
            f'<partnerLink name="{link}" partnerLinkType="t:{link}" {"my" if link == first else "partner"}Role="r"/>'
        )
        for variable, message in zip([link, f"{link}Out"], messages.split(), strict=False):
            variables += f'<variable name="{variable}" messageType="t:{message}"/>'
    return f"""<process name="{name}" targetNamespace="urn:p" xmlns:t="urn:t" xmlns:c="urn:csv" xmlns:f="urn:fixed"
        xmlns:bpelx="http://schemas.oracle.com/bpel/extension" xmlns:x="http://www.w3.org/2001/XMLSchema"
        xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
      <import namespace="urn:t" location="t.wsdl" importType="http://schemas.xmlsoap.org/wsdl/"/>
      <partnerLinks>{roles}</partnerLinks><variables>{variables}</variables>
      <sequence><receive partnerLink="{first}" operation="go" variable="{first}" createInstance="yes"/>{body}</sequence>
    </process>"""


def copy(source: str, target: str) -> str:
    return f"<assign><copy><from>{source}</from><to>{target}</to></copy></assign>"


def invoke(link: str, variable: str, output: str = "", inside: str = "") -> str:
    output = output and f'outputVariable="{output}"'
    return f'<invoke partnerLink="{link}" operation="go" inputVariable="{variable}" {output}>{inside}</invoke>'


def reply(link: str, variable: str) -> str:
    return f'<reply partnerLink="{link}" operation="go" variable="{variable}"/>'


def jca(spec: str, location: str = "eis/Local", **properties: str) -> str:
    """`spec` is the class, after `oracle.tip.adapter.`."""
    kind = "activation" if "Activation" in spec else "interaction"
    listed = "".join(f'\n<property name="{name}" value="{value}"/>' for name, value in properties.items())
    return f"""<adapter-config name="a" xmlns="http://platform.integration.oracle/blocks/adapter/fw/metadata">
      <connection-factory location="{location}"/>
      <endpoint-{kind} operation="go"><{kind}-spec className="oracle.tip.adapter.{spec}">{listed}</{kind}-spec>
      </endpoint-{kind}></adapter-config>"""


def composite(name: str, links: dict[str, str], body: str, bindings: dict[str, str], more: str = "") -> dict[str, str]:
    """A project of one process. The binding of a link is an element, or the text of a .jca file."""
    files, outer = {"t.wsdl": wsdl(links), f"{name}.bpel": bpel(name, links, body)}, ""
    for link, binding in bindings.items():
        if binding.startswith("<adapter-config"):
            files[f"{link}.jca"], binding = binding, f'<binding.jca config="{link}.jca"/>'
        kind, ends = "reference", [f"{name}/{link}", link]
        if link == next(iter(links)):
            kind, ends = "service", ends[::-1]
        outer += f"""<{kind} name="{link}">{binding}</{kind}>
          <wire><source.uri>{ends[0]}</source.uri><target.uri>{ends[1]}</target.uri></wire>"""
    files["composite.xml"] = f"""<composite name="{name}" xmlns="http://xmlns.oracle.com/sca/1.0">
      <component name="{name}"><implementation.bpel src="{name}.bpel"/></component>{outer}{more}</composite>"""
    return files


def binding(link: str, kind: str, address: str, operation: str, message: str, output: str = "") -> str:
    """One of OpenESB's, with the attributes of its address and operation, and the elements of its messages."""
    return f"""<binding name="{link}" type="t:{link}"><{kind}:binding/><operation name="go">
        <{kind}:operation {operation}/><input>{message}</input>{output and f"<output>{output}</output>"}
      </operation></binding>
      <service name="{link}"><port name="p" binding="t:{link}"><{kind}:address {address}/></port></service>"""


def module(name: str, links: dict[str, str], body: str, *bindings: str) -> dict[str, str]:
    marker = '<project xmlns="http://www.netbeans.org/ns/project/1"><type>bpel</type></project>'
    return {
        "nbproject/project.xml": marker,
        "src/t.wsdl": wsdl(links, "".join(bindings)),
        f"src/{name}.bpel": bpel(name, links, body),
    }


def save(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder
