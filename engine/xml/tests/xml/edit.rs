use baton_xml::{BuildError, Document, Edit, Node, NodeKind, QName};

fn root(text: &str) -> Node {
    Document::parse_str(text).expect("well-formed").root_element()
}

fn edited(target: &Node, edit: Result<Edit, BuildError>) -> String {
    target.document().edited(&edit.expect("it applies")).expect("it is within the limits").to_xml()
}

#[test]
fn replaced_content_keeps_the_name_and_the_prefixes_that_its_text_uses() {
    let target = root(r#"<p:a xmlns:p="urn:target" old="1"><b/></p:a>"#);
    let source = root(r#"<r xmlns:p="urn:source"><s new="2">p:kind</s></r>"#).elements().next().unwrap();
    let result = root(&edited(&target, target.replace_content(&source)));
    assert!(result.is("urn:target", "a"));
    assert_eq!((result.attribute("old"), result.attribute("new")), (None, Some("2")));
    assert_eq!(result.resolve_qname(&result.text()).unwrap(), QName::new("urn:source", "kind"));
}

#[test]
fn an_element_in_no_namespace_stays_there_under_a_default_namespace() {
    let target = root(r#"<a xmlns="urn:a"><b/></a>"#).elements().next().unwrap();
    assert_eq!(edited(&target, target.replace_element(&root("<c/>"))), r#"<a xmlns="urn:a"><c xmlns=""/></a>"#);
}

#[test]
fn text_replaces_an_attribute_or_the_children_of_an_element() {
    let target = root(r#"<a x="1"><b/></a>"#);
    assert_eq!(edited(&target, target.replace_text("<")), r#"<a x="1">&lt;</a>"#);
    assert_eq!(edited(&target, target.attribute_node("x").unwrap().replace_text("2")), r#"<a x="2"><b/></a>"#);
}

/// Each node with how it stands to the others.
fn outline(document: &Document) -> Vec<String> {
    let describe = |node: Node| {
        let (around, before) =
            (Vec::from_iter(node.ancestors().map(|it| it.size())), node.preceding_siblings().count());
        format!("{node:?} {around:?} {before} {} {}", node.following_siblings().count(), node.text())
    };
    document.node().descendants().flat_map(|node| node.attributes().chain([node])).map(describe).collect()
}

#[test]
fn edits_in_place_give_the_tree_that_copying_would() {
    let sources = [
        "<e/>",
        r#"<p:e xmlns:p="urn:other" p:k="1">t<!--c--><f xmlns=""><g/>u</f></p:e>"#,
        r#"<e xmlns="urn:a"><f k="2">v</f><f/><f><g/><g>w</g></f></e>"#,
    ];
    let start = format!(r#"<a xmlns="urn:a" xmlns:p="urn:p" k="0">{}</a>"#, r#"<b k="1">x<p:c/></b>y"#.repeat(8));
    for seed in 0..20u64 {
        let mut state = seed;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let mut document = root(&start).document();
        for _ in 0..40 {
            let nodes = document.root_element().descendants().flat_map(|node| node.attributes().chain([node]));
            let mut nodes = Vec::from_iter(nodes.filter(|node| node.kind() != NodeKind::Comment));
            let (target, text) = (nodes.swap_remove(below(nodes.len())), ["", "new"][below(2)]);
            let (edit, expected) = match target.kind() {
                NodeKind::Element if below(3) > 0 => {
                    let source = root(sources[below(3)]);
                    (target.replace_element(&source), target.rebuild(|builder| _ = builder.copy(&source)))
                }
                kind => {
                    let expected = target.rebuild(|builder| match kind {
                        NodeKind::Element => {
                            builder.start_prefixed(target.prefix(), target.name());
                            if target.lookup_namespace("").is_none() {
                                builder.namespace("", "");
                            }
                            target.namespaces().iter().for_each(|(prefix, uri)| _ = builder.namespace(prefix, uri));
                            target.attributes().for_each(|attribute| _ = builder.copy(&attribute));
                            builder.text(text).end_element();
                        }
                        NodeKind::Attribute => _ = builder.attribute_prefixed(target.prefix(), target.name(), text),
                        _ => _ = builder.text(text),
                    });
                    (target.replace_text(text), expected)
                }
            };
            drop((target, nodes));
            document = document.edited(&edit.unwrap()).unwrap();
            assert_eq!(document, expected.unwrap(), "seed {seed}");
            assert_eq!(outline(&document), outline(&root(&document.to_xml()).document()), "seed {seed}");
        }
    }
}
