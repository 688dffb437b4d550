use baton_xml::schema::{Schemas, Target, ValidationError};
use baton_xml::{Document, Node, QName, SourceError, SourceNode, XSD_NAMESPACE};

const WSDL: &str = r#"<definitions xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:o="urn:o" xmlns:c="urn:c">
  <xs:schema targetNamespace="urn:o">
    <xs:import namespace="http://www.w3.org/XML/1998/namespace" schemaLocation="xml.xsd"/>
    <xs:include schemaLocation="sku.xsd"/>
    <xs:element name="order" type="o:Order"/>
    <xs:complexType name="Order">
      <xs:sequence><xs:element name="sku" type="o:Sku" maxOccurs="2"/></xs:sequence>
      <xs:attribute name="month" type="c:Month" use="required"/>
      <xs:attribute ref="xml:lang"/>
    </xs:complexType>
  </xs:schema>
  <xs:schema targetNamespace="urn:c">
    <xs:simpleType name="Month">
      <xs:restriction base="xs:int"><xs:maxInclusive value="12"/></xs:restriction>
    </xs:simpleType>
  </xs:schema>
</definitions>"#;

const SKU: &str = r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><include schemaLocation="sku.xsd"/>
  <simpleType name="Sku"><restriction base="string"><pattern value="[A-Z]\d+"/></restriction></simpleType></schema>"#;

fn root(text: &str) -> Node {
    Document::parse_str(text).expect("well-formed").root_element()
}

fn compile(wsdl: &str) -> Result<Schemas, SourceError> {
    let sources: Vec<_> = root(wsdl).elements().map(|schema| SourceNode::new("shop.wsdl", schema)).collect();
    Schemas::compile(&sources, &mut |_, location| (location == "sku.xsd").then(|| SourceNode::new(location, root(SKU))))
}

#[test]
fn schemas_in_a_wsdl_validate_elements_and_types_on_any_thread() {
    let schemas = compile(WSDL).unwrap();
    let check = || {
        let order =
            |month, sku| root(&format!(r#"<o:order xmlns:o="urn:o" month="{month}"><sku>{sku}</sku></o:order>"#));
        let (element, kind) = (QName::new("urn:o", "order"), QName::new("urn:o", "Order"));
        assert_eq!(schemas.validate(&order(12, "A1"), Target::Element(&element)), Ok(()));
        assert!(schemas.validate(&order(13, "A1"), Target::Element(&element)).is_err());
        let error = schemas.validate(&order(1, "a"), Target::Element(&element)).unwrap_err().to_string();
        assert!(error.contains("/order/sku"), "{error}");
        let other = root(r#"<other month="1"><sku>B2</sku></other>"#);
        assert_eq!(schemas.validate(&other, Target::Type(&kind)), Ok(()));
        assert!(schemas.validate(&other, Target::Element(&element)).is_err());
        assert_eq!(schemas.validate(&other, Target::Element(&kind)), Err(ValidationError::Undefined(kind)));
    };
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(check)));
}

#[test]
fn built_in_types_need_no_schema() {
    let schemas = Schemas::compile(&[], &mut |_, _| None).unwrap();
    let int = QName::new(XSD_NAMESPACE, "int");
    assert_eq!(schemas.validate(&root("<v> 7 </v>"), Target::Type(&int)), Ok(()));
    assert!(schemas.validate(&root("<v>&lt;7</v>"), Target::Type(&int)).is_err());
    assert_eq!(schemas.validate(&root("<a><b/></a>"), Target::Type(&QName::new(XSD_NAMESPACE, "anyType"))), Ok(()));
}

#[test]
fn a_broken_schema_is_reported_at_its_place_in_the_file() {
    let error = compile(&WSDL.replace(r#"maxOccurs="2""#, r#"maxOccurs="several""#)).unwrap_err();
    assert_eq!((&*error.file, error.position.line), ("shop.wsdl", 7), "{error}");
    assert!(error.message.contains("several"), "{error}");
}

#[test]
fn an_ambiguous_content_model_is_refused() {
    let ambiguous = r#"<xs:sequence><xs:element name="sku" type="o:Sku" minOccurs="0"/>"#;
    assert!(compile(&WSDL.replace("<xs:sequence>", ambiguous)).is_err());
}

#[test]
fn nothing_is_valid_against_a_declaration_whose_type_is_missing() {
    let schemas = compile(&WSDL.replace(r#"type="o:Order""#, r#"type="o:Missing""#)).unwrap();
    let result = schemas.validate(&root(r#"<order xmlns="urn:o"/>"#), Target::Element(&QName::new("urn:o", "order")));
    assert!(result.is_err_and(|error| error.to_string().contains("Missing")));
}

#[test]
fn a_file_that_the_resolver_does_not_supply_is_not_read() {
    let file = format!("{}/sku.xsd", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, SKU).unwrap();
    let error = compile(&WSDL.replace("sku.xsd", &file)).unwrap_err();
    assert!(error.message.contains("there is no schema at"), "{error}");
}

#[test]
fn a_large_class_may_be_repeated_many_times() {
    let schemas = compile(&format!(
        r#"<all><xs:schema xmlns:xs="{XSD_NAMESPACE}" xmlns="urn:o" targetNamespace="urn:o">
          <xs:simpleType name="Text"><xs:restriction base="xs:string"/></xs:simpleType>
          <xs:simpleType name="Word"><xs:restriction base="Text">
            <xs:whiteSpace value="collapse"/><xs:pattern value="\w{{2,500}}"/>
          </xs:restriction></xs:simpleType>
        </xs:schema></all>"#
    ))
    .unwrap();
    let check =
        |text: &str| schemas.validate(&root(&format!("<v>{text}</v>")), Target::Type(&QName::new("urn:o", "Word")));
    for text in [" a1 ", &"語".repeat(500)] {
        assert_eq!(check(text), Ok(()));
    }
    for text in ["a", "a—b", &"é".repeat(501)] {
        let error = check(text).unwrap_err().to_string();
        assert!(error.contains(r"'\w{2,500}'"), "{error}");
    }
}
