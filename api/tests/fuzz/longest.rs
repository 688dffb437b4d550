//! Inputs that do not nest, but whose parts refer to each other in a long chain. A mutation seldom makes one.

use crate::{deepest::stylesheet, documents, guarded, processes};

const LINKS: usize = 3000;

/// `link` is written once for each number, with that as `THIS` and the one after it as `NEXT`.
fn chain(link: &str, last: &str) -> String {
    let links = (0..LINKS).map(|n| link.replace("THIS", &format!("c{n}")).replace("NEXT", &format!("c{}", n + 1)));
    links.collect::<String>() + &last.replace("THIS", &format!("c{LINKS}"))
}

fn survives<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) {
    assert_eq!(guarded(name, work).err(), None, "{name}");
}

fn with_types(types: String) {
    let wsdl = processes::WSDL.replace("</x:schema>", &format!("{types}</x:schema>"));
    survives("a chain in a schema", move || processes::run_bpel(processes::SHOP.as_bytes(), wsdl.as_bytes()));
}

#[test]
fn simple_types() {
    with_types(chain(
        r#"<x:simpleType name="THIS"><x:restriction base="s:NEXT"/></x:simpleType>"#,
        r#"<x:simpleType name="THIS"><x:restriction base="x:int"/></x:simpleType>"#,
    ));
}

#[test]
fn groups() {
    with_types(chain(
        r#"<x:group name="THIS"><x:sequence><x:group ref="s:NEXT"/></x:sequence></x:group>"#,
        r#"<x:group name="THIS"><x:sequence/></x:group><x:complexType name="T"><x:group ref="s:c0"/></x:complexType>"#,
    ));
}

#[test]
fn a_pattern() {
    let pattern = crate::deepest::nest("(", "a", ")", 100_000);
    with_types(format!(
        r#"<x:simpleType name="P"><x:restriction base="x:string"><x:pattern value="{pattern}"/></x:restriction></x:simpleType>"#
    ));
}

#[test]
fn attribute_sets() {
    let sets = chain(
        r#"<attribute-set name="THIS" use-attribute-sets="NEXT"/>"#,
        r#"<attribute-set name="THIS"/><template match="/"><element name="e" use-attribute-sets="c0"/></template>"#,
    );
    survives("attribute sets", move || documents::transform(stylesheet(&sets).as_bytes()));
}

#[test]
fn attributes() {
    let element = format!("<a {}/>", chain(r#"THIS="NEXT" xml:THIS="" "#, ""));
    survives("attributes", move || baton_xml::Document::parse_str(&element).map(|document| document.to_xml()));
}
