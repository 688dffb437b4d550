use baton_xml::xslt::{Output, Stylesheet, XSLT_NAMESPACE};
use baton_xml::{Document, QName, SourceError, SourceNode};

pub fn source(file: &str, text: &str) -> SourceNode {
    SourceNode::new(file, Document::parse_str(text).expect("well-formed").root_element())
}

pub fn stylesheet(version: &str, top: &str) -> String {
    format!(
        "<xsl:stylesheet version='{version}' xmlns:xsl='{XSLT_NAMESPACE}' \
         xmlns:x='urn:x' exclude-result-prefixes='x'>\n{top}</xsl:stylesheet>"
    )
}

pub fn compile(text: &str) -> Result<Stylesheet, SourceError> {
    Stylesheet::compile(&source("main.xsl", text), &mut |_, href| match href {
        "main.xsl" => Some(source(href, text)),
        "rates.xml" => Some(source(href, "<rates><eur>2</eur></rates>")),
        _ => None,
    })
}

pub fn transform(text: &str) -> Result<Output, SourceError> {
    let input = source("", "<envelope><order><n>3</n><n>4</n></order></envelope>").node;
    compile(text)?.transform(
        &input.element("", "order").expect("an order"),
        &[(QName::new("", "p"), 5000.0.into())],
        None,
    )
}

fn template(body: &str) -> String {
    stylesheet("1.0", &format!("<xsl:param name='p'/><xsl:template match='/'>{body}</xsl:template>"))
}

pub fn text(stylesheet: &str) -> String {
    match transform(stylesheet).expect("it runs") {
        Output::Text(text) => text,
        other => panic!("{other:?} is not text"),
    }
}

#[test]
fn an_element_is_transformed_as_a_document_with_parameters_and_deployed_files() {
    let result =
        transform(&template("<xsl:message>hi</xsl:message><t v='{/order/n * $p * document(\"rates.xml\")//eur}'/>"))
            .unwrap();
    assert_eq!(result, Output::Document(Document::parse_str("<t v='30000'/>").unwrap()));
    assert!(matches!(transform(&template("<a/><b/>")).unwrap(), Output::Fragment(_)));
    assert_eq!(
        text(&stylesheet("1.0", "<xsl:output method='text'/><xsl:template match='n'><a>&lt;</a></xsl:template>")),
        "<<"
    );
}

#[test]
fn a_literal_element_can_be_the_whole_stylesheet() {
    let simplified = format!("<t xsl:version='1.0' xmlns:xsl='{XSLT_NAMESPACE}'><xsl:value-of select='sum(//n)'/></t>");
    assert_eq!(transform(&simplified).unwrap(), Output::Document(Document::parse_str("<t>7</t>").unwrap()));
}

#[test]
fn version_2_gets_the_newer_xpath() {
    let top = "<xsl:template match='/'><xsl:value-of select='for $n in //n return $n * 2'/></xsl:template>";
    assert_eq!(text(&stylesheet("2.0", top)), "6 8");
}

#[test]
fn format_number_rounds_a_tie_to_even() {
    let select = "concat(format-number(0.125, '0.00'), ' ', format-number(2.5, '#'), ' ', format-number(0.5, '#.00'))";
    assert_eq!(text(&template(&format!("<xsl:value-of select=\"{select}\"/>"))), "0.12 2 .50");
}

#[test]
fn what_is_unsupported_or_undefined_is_refused_by_name_at_its_line() {
    for (text, expected) in [
        (template("<xsl:for-each-group/>"), "<xsl:for-each-group> is not supported"),
        (template("<xsl:value-of select='.' separator=','/>"), "`separator`"),
        (template("<a b='{x:format(1)}'/>"), "{urn:x}format()"),
        (template("<a b='{document($p)}'/>"), "string literal"),
        (template("<a><xsl:variable name='v'/></a><a b='{$v}'/>"), "the variable v is not defined"),
        (template("<xsl:call-template name='t'/>"), "the template t is not defined"),
        (stylesheet("1.0", "<xsl:output method='pdf'/>"), "pdf"),
        (stylesheet("1.0", "<xsl:template match='..'/>"), "not a pattern"),
        (stylesheet("1.0", "<xsl:import href='other.xsl'/>"), "other.xsl"),
    ] {
        let error = compile(&text).unwrap_err();
        assert!(error.message.contains(expected) && error.position.line == 2, "{error}");
    }
    assert!(compile(&stylesheet("1.0", "<xsl:include href='main.xsl'/>")).unwrap_err().message.contains("itself"));
}

#[test]
fn a_failure_while_running_says_why() {
    for (text, expected) in [
        (template("<xsl:message terminate='yes'>no stock</xsl:message>"), "no stock"),
        (template("<a>text<xsl:attribute name='late'/></a>"), "`late`"),
        (template("<xsl:element name='{$p}'/>"), "`5000` is not a valid XML name"),
        (stylesheet("1.0", "<xsl:variable name='v' select='$v'/><xsl:template match='n[$v]'/>"), "depends on itself"),
    ] {
        let error = transform(&text).unwrap_err();
        assert!(error.message.contains(expected), "{error}");
    }
}

#[test]
fn recursion_goes_thousands_deep_and_no_further() {
    let counting = |argument: &str| {
        stylesheet(
            "1.0",
            &format!(
                "<xsl:param name='p'/><xsl:template match='/' name='t'><xsl:param name='n' select='$p'/>
               <xsl:if test='$n != 1000'>
                 <xsl:call-template name='t'><xsl:with-param name='n' select='{argument}'/></xsl:call-template>
                 <xsl:text>.</xsl:text>
               </xsl:if></xsl:template>"
            ),
        )
    };
    assert_eq!(text(&counting("$n - 1")).len(), 4000);
    assert!(transform(&counting("$n")).unwrap_err().message.contains("endless recursion"));
    assert!(transform(&counting("concat($n, $n)")).unwrap_err().message.contains("steps of work"));
    let endless = "<xsl:template match='/'>
        <xsl:variable name='v'><a><xsl:apply-templates select='.'/></a></xsl:variable></xsl:template>";
    assert!(transform(&stylesheet("1.0", endless)).unwrap_err().message.contains("endless recursion"));
}

#[test]
fn compiled_forms_can_be_shared_between_threads() {
    let compiled = compile(&template("<xsl:value-of select='.'/>")).unwrap();
    let run = || compiled.transform(&source("", "<a>1</a>").node, &[], None).unwrap();
    assert_eq!(std::thread::scope(|scope| scope.spawn(run).join().unwrap()), Output::Text("1".to_owned()));
}
