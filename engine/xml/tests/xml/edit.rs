use baton_xml::{Document, Node, QName};

fn root(text: &str) -> Node {
    Document::parse_str(text).expect("well-formed").root_element()
}

#[test]
fn replaced_content_keeps_the_name_and_the_prefixes_that_its_text_uses() {
    let target = root(r#"<p:a xmlns:p="urn:target" old="1"><b/></p:a>"#);
    let source = root(r#"<r xmlns:p="urn:source"><s new="2">p:kind</s></r>"#).elements().next().unwrap();
    let result = root(&target.replace_content(&source).unwrap().to_xml());
    assert!(result.is("urn:target", "a"));
    assert_eq!((result.attribute("old"), result.attribute("new")), (None, Some("2")));
    assert_eq!(result.resolve_qname(&result.text()).unwrap(), QName::new("urn:source", "kind"));
}

#[test]
fn an_element_in_no_namespace_stays_there_under_a_default_namespace() {
    let target = root(r#"<a xmlns="urn:a"><b/></a>"#).elements().next().unwrap();
    assert_eq!(target.replace_element(&root("<c/>")).unwrap().to_xml(), r#"<a xmlns="urn:a"><c xmlns=""/></a>"#);
}

#[test]
fn text_replaces_an_attribute_or_the_children_of_an_element() {
    let target = root(r#"<a x="1"><b/></a>"#);
    assert_eq!(target.replace_text("<").unwrap().to_xml(), r#"<a x="1">&lt;</a>"#);
    assert_eq!(target.attribute_node("x").unwrap().replace_text("2").unwrap().to_xml(), r#"<a x="2"><b/></a>"#);
}
