//! Inputs that once overflowed the stack or hung.

use baton_xml::{Document, SourceNode, schema::Schemas};

use crate::{
    deepest::{nest, stylesheet},
    documents, guarded,
};

#[test]
fn a_chain_of_variables_that_are_each_read_deep_in_an_expression_is_refused() {
    let variable =
        |n| format!(r#"<variable name="v{n}" select="{}"/>"#, nest("self::node()[", &format!("$v{}", n + 1), "]", 255));
    let end = r#"<variable name="v300"/><template match="/"><copy-of select="$v0"/></template>"#;
    let source = stylesheet(&((0..300).map(variable).collect::<String>() + end));
    assert_eq!(guarded("a chain of variables", move || documents::transform(source.as_bytes())), Ok(false));
}

#[test]
fn the_positions_in_a_file_of_one_line_are_found_in_linear_time() {
    let source = format!("<a>\n{}</a>", format!("<b>{}</b>", "é".repeat(93)).repeat(50_000));
    let columns = guarded("one line", move || {
        let document = Document::parse_str(&source).unwrap();
        document.root_element().elements().map(|element| element.position()).collect::<Vec<_>>()
    });
    let found = columns.unwrap().into_iter().map(|position| (position.line, position.column));
    assert!(found.eq((0..50_000).map(|index| (2, index * 100 + 1))));
}

#[test]
fn groups_of_a_schema_that_each_use_the_next_twice_are_refused() {
    let group = |n| {
        format!(r#"<group name="g{n}"><sequence><group ref="s:g{0}"/><group ref="s:g{0}"/></sequence></group>"#, n + 1)
    };
    let source = format!(
        r#"<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:s="urn:s" targetNamespace="urn:s">{}
           <group name="g40"><sequence><element name="a"/></sequence></group>
           <complexType name="T"><group ref="s:g0"/></complexType></schema>"#,
        (0..40).map(group).collect::<String>()
    );
    let refusal = guarded("groups", move || {
        let schema = SourceNode::new("s.xsd", Document::parse_str(&source).unwrap().root_element());
        Schemas::compile(&[schema], &mut |_, _| None).unwrap_err().message
    });
    assert!(refusal.unwrap().contains("limit of 10000 groups"));
}
