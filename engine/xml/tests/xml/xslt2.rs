//! What of XSLT 2.0 the comparison with Saxon does not reach: errors, limits, parameters and other files.

use baton_xml::xpath::Value;
use baton_xml::xslt::{Output, XSLT_NAMESPACE};
use baton_xml::{Document, QName, effort};

use crate::xslt::{compile, source, stylesheet, text, transform};

fn sheet(top: &str, body: &str) -> String {
    stylesheet("2.0", &format!("{top}<xsl:template match='/'>{body}</xsl:template>"))
}

fn template(body: &str) -> String {
    sheet("", body)
}

fn value_of(select: &str) -> String {
    format!("<xsl:value-of select=\"{select}\"/>")
}

const TWICE: &str = "<xsl:function name='x:twice' as='xs:integer'><xsl:param name='n' as='xs:integer'/>
    <xsl:sequence select='$n * 2'/></xsl:function>";

#[test]
fn a_static_error_has_its_code_and_its_place() {
    let call = "<xsl:call-template name='t'><xsl:with-param name='q'/></xsl:call-template>";
    for (text, code) in [
        (template("<xsl:iterate/>"), "XTSE0010"),
        (template("<xsl:if test='1' else='2'/>"), "XTSE0090"),
        (template("<a b='{1'/>"), "XTSE0350"),
        (template(&value_of("1 +")), "XPST0003"),
        (template(&value_of("$none")), "XPST0008"),
        (template(&value_of("y:a")), "XPST0081"),
        (template("<xsl:variable name='v' as='xs:none'/>"), "XPST0051"),
        (template("<xsl:value-of select='1'>2</xsl:value-of>"), "XTSE0870"),
        (template("<xsl:for-each-group select='*'/>"), "XTSE1080"),
        (template("<xsl:analyze-string select='.' regex='a'/>"), "XTSE1130"),
        (template("<xsl:copy validation='strict'/>"), "XTSE1660"),
        (template("<a xsl:type='xs:string'/>"), "XTSE1660"),
        (template("<a xsl:default-collation='urn:danish'/>"), "XTSE0125"),
        (sheet("<xsl:import-schema/>", ""), "XTSE1650"),
        (sheet("<xsl:function name='f'/>", ""), "XTSE0740"),
        (sheet("<xsl:function name='x:f'/>", &value_of("x:f(1)")), "XPST0017"),
        (sheet("<xsl:function name='x:f'/><xsl:function name='x:f'/>", ""), "XTSE1770"),
        (sheet("<xsl:template name='t'/>", call), "XTSE0680"),
        (sheet("<xsl:template name='t'><xsl:param name='p' required='yes'/></xsl:template>", call), "XTSE0690"),
        (sheet("<xsl:template match='1'/>", ""), "XTSE0340"),
        (sheet("<xsl:output use-character-maps='m'/>", ""), "XTSE1590"),
        (
            sheet("<xsl:output use-character-maps='m'/><xsl:character-map name='m' use-character-maps='m'/>", ""),
            "XTSE1600",
        ),
    ] {
        let error = compile(&text).expect_err(code);
        assert!(error.message.starts_with(code) && error.position.line == 2, "{code}: {error}");
    }
}

#[test]
fn what_needs_input_or_output_is_refused_by_name() {
    for (body, name) in [
        ("<xsl:result-document href='a'/>".to_owned(), "<xsl:result-document>"),
        (value_of("unparsed-text('a')"), "unparsed-text()"),
        (value_of("collection()"), "collection()"),
        (value_of("doc(name())"), "doc() is supported only with a string literal"),
    ] {
        assert!(compile(&template(&body)).expect_err(name).message.contains(name));
    }
}

#[test]
fn a_dynamic_error_has_its_code() {
    for (text, code) in [
        (sheet(TWICE, &value_of("x:twice('1')")), "XPTY0004"),
        (sheet(TWICE, &value_of("x:twice(//n)")), "XPTY0004"),
        (sheet("<xsl:function name='x:f' as='element()'/>", &value_of("x:f()")), "XTTE0780"),
        (sheet("<xsl:function name='x:f'><xsl:copy-of select='.'/></xsl:function>", &value_of("x:f()")), "XPDY0002"),
        (sheet("<xsl:param name='q' required='yes'/>", ""), "XTDE0050"),
        (template("<xsl:variable name='v' as='xs:string' select='1'/>"), "XTTE0570"),
        (template("<xsl:variable name='v' as='xs:date'>soon</xsl:variable>"), "FORG0001"),
        (template("<xsl:apply-templates select='1'/>"), "XTTE0520"),
        (template("<xsl:for-each select='*'><xsl:next-match/></xsl:for-each>"), "XTDE0560"),
        (template("<xsl:for-each select='1, 2'><xsl:sort select='., .'/></xsl:for-each>"), "XTTE1020"),
        (template("<xsl:for-each select='1, true()'><xsl:sort/></xsl:for-each>"), "XTDE1030"),
        (template("<xsl:for-each-group select='*' group-adjacent='n'/>"), "XTTE1100"),
        (
            template("<xsl:analyze-string select='.' regex='a*'><xsl:matching-substring/></xsl:analyze-string>"),
            "XTDE1150",
        ),
        (template("<a xmlns:q='urn:1'><xsl:namespace name='q'>urn:2</xsl:namespace></a>"), "XTDE0430"),
        (template("<a>text<xsl:attribute name='late'/></a>"), "XTDE0410"),
        (
            template("<xsl:message terminate='{\"yes\"}' select='1, 2'/>"),
            "XTMM9000: the stylesheet stopped with the message: 1 2",
        ),
    ] {
        let error = transform(&text).expect_err(code);
        assert!(error.message.starts_with(code), "{code}: {error}");
    }
}

#[test]
fn parameters_of_a_process_take_their_declared_types_and_stay_exact() {
    let top = "<xsl:param name='day' as='xs:date'/><xsl:param name='count' as='xs:integer'/>
        <xsl:param name='price'/><xsl:param name='large'/><xsl:param name='digits'/>";
    let body =
        value_of("$day + xs:dayTimeDuration('P1D'), 1 to $count, $price * 3, $large, $digits + 1, current-date()");
    let given: [(&str, Value); 5] = [
        ("day", "2024-02-28".into()),
        ("count", 2.0.into()),
        ("price", 1.1.into()),
        ("large", 1e6.into()),
        ("digits", "4".into()),
    ];
    let given = given.map(|(name, value)| (QName::new("", name), value));
    let now = "2024-05-06T07:08:09Z".parse().ok();
    let result = compile(&sheet(top, &body)).unwrap().transform(&source("", "<a/>").node, &given, now);
    assert_eq!(result, Ok(Output::Text("2024-02-29 1 2 3.3 1000000 5 2024-05-06Z".to_owned())));
}

#[test]
fn version_1_keeps_its_meaning_inside_version_2() {
    let selects = ["//n", "'10' > '9'", "upper-case(//n)", "x:twice(//n) + 1", "xs:integer('7') + '1'"];
    let body = selects.map(value_of).join(",");
    assert_eq!(text(&sheet(TWICE, &format!("<xsl:if version='1.0' test='1'>{body}</xsl:if>"))), "3,true,3,7,8");
}

#[test]
fn a_stylesheet_can_ask_what_there_is() {
    let asked = "system-property('xsl:version'), function-available('x:twice', 1), function-available('x:twice', 2),
        function-available('tokenize'), element-available('xsl:sequence'), type-available('xs:date'),
        doc-available('rates.xml'), doc-available('none.xml'), doc('rates.xml')//eur";
    const XS: &str = " xmlns:xs='http://www.w3.org/2001/XMLSchema' select";
    let omitted = "<xsl:value-of use-when=\"function-available('x:none')\" select='x:none()'/>";
    assert_eq!(
        text(&sheet(TWICE, &(value_of(asked).replace(" select", XS) + omitted))),
        "2.0 true false true true true true false 2"
    );
}

#[test]
fn the_default_namespace_of_paths_holds_for_patterns_and_whitespace_too() {
    let text = format!(
        "<xsl:stylesheet version='2.0' xmlns:xsl='{XSLT_NAMESPACE}' xpath-default-namespace='urn:o'>
           <xsl:strip-space elements='order'/>
           <xsl:template match='document-node(element(order))'><xsl:apply-templates select='order/node()'/></xsl:template>
           <xsl:template match='n'><xsl:value-of select='@k, count(self::n[@k]), count(.[self::n])'/>
             <xsl:value-of xpath-default-namespace='' select='count(self::n)'/></xsl:template>
         </xsl:stylesheet>"
    );
    let input = source("", "<order xmlns='urn:o'> <n k='a'/> </order>").node;
    assert_eq!(compile(&text).unwrap().transform(&input, &[], None), Ok(Output::Text("a 1 10".to_owned())));
}

#[test]
fn functions_recurse_thousands_deep_and_no_further() {
    let counting = |step: &str| {
        let top = format!(
            "<xsl:function name='x:f'><xsl:param name='n'/>
             <xsl:sequence select='if ($n = 0) then 0 else 1 + x:f({step})'/></xsl:function>"
        );
        sheet(&top, &value_of("x:f(3000)"))
    };
    assert_eq!(text(&counting("$n - 1")), "3000");
    assert!(transform(&counting("$n")).unwrap_err().message.contains("endless recursion"));
    let endless = template("<xsl:for-each select='1 to 1000000000000'><a/></xsl:for-each>");
    assert!(transform(&endless).unwrap_err().message.contains("steps of work"));
}

#[test]
fn rules_in_very_many_modes_are_refused() {
    let modes: String = (0..1100).map(|n| format!("m{n} ")).collect();
    let top =
        format!("<xsl:template match='a' mode='{modes}'/>") + &"<xsl:template match='b' mode='#all'/>".repeat(1000);
    assert!(compile(&sheet(&top, "")).unwrap_err().message.contains("template rules"));
}

#[test]
fn a_namespace_that_is_declared_again_and_again_counts_towards_the_size_of_a_result() {
    let body =
        format!("<r><xsl:for-each select='1 to 700'><a xmlns='urn:{}'/></xsl:for-each></r>", "u".repeat(100_000));
    assert!(transform(&template(&body)).unwrap_err().message.contains("larger than the limit"));
}

#[test]
fn grouping_and_joining_take_work_in_proportion_to_the_input() {
    let order = |size: usize| {
        let lines: String = (0..size).map(|n| format!("<line sku='{}'/><product sku='{n}'/>", n / 2)).collect();
        Document::parse_str(&format!("<order>{lines}</order>")).unwrap().node()
    };
    let each = |select: &str| format!("<xsl:for-each select='*/line'>{}</xsl:for-each>", value_of(select));
    let find =
        "<xsl:variable name='all' select='//product' as='element()*'/><xsl:key name='k' match='product' use='@sku'/>
        <xsl:function name='x:find'><xsl:param name='in'/><xsl:param name='sku' as='xs:string'/>
        <xsl:sequence select='$in[@sku = $sku]'/></xsl:function>";
    for body in [
        format!(
            "<xsl:for-each-group select='*/line' group-by='@sku'>{}</xsl:for-each-group>",
            value_of("count(current-group())")
        ),
        each("key('k', @sku, /*)/@sku"),
        each("$all[@sku = current()/@sku]/@sku"),
        each("../product[@sku eq current()/@sku]/@sku"),
        each("x:find($all, @sku)/@sku"),
    ] {
        let stylesheet = compile(&sheet(find, &body)).expect(&body);
        let [small, large] = [200, 2000].map(|size| {
            let (input, began) = (order(size), effort::Reading::take());
            stylesheet.transform(&input, &[], None).expect(&body);
            began.units_since()
        });
        assert!(large <= 12 * small, "{body} takes {small}, and then {large}");
    }
}

#[test]
fn a_number_in_a_node_draws_a_warning_until_it_is_cast() {
    let top = "<xsl:param name='rate'/><xsl:param name='exact' as='xs:decimal'/>";
    let locals = "<xsl:variable name='price' select='n[1]'/><xsl:variable name='count' select='count(n)'/>";
    let warnings = |text: &str| Vec::from_iter(compile(text).expect(text).warnings().iter().map(ToString::to_string));
    for (select, expected) in [
        ("n * 3", Some("double")),
        ("xs:decimal(n) * @count", Some("double")),
        ("sum(//n)", Some("double")),
        ("$price + 1", Some("double")),
        ("2 * $rate", Some("double")),
        ("for $n in n return $n * 2", Some("double")),
        ("n[. > ../limit]", Some("string")),
        ("$price gt '100'", Some("string")),
        ("xs:decimal(n) * $exact * $count, number(n) + 1, sum(n/xs:decimal(.))", None),
        ("n > 100, n = m, for $n in 1 to 3 return $n * 2", None),
    ] {
        let text = sheet(top, &format!("{locals}{}", value_of(select)));
        match (&warnings(&text)[..], expected) {
            ([warning], Some(word)) if warning.contains(word) => {}
            ([], None) => {}
            (other, _) => panic!("{select}: {other:?}"),
        }
    }
    assert!(warnings(&template(&value_of("n * 3")).replace("'2.0'", "'1.0'")).is_empty());
}

#[test]
fn a_character_map_cannot_make_more_than_a_document_may_have() {
    let long = "x".repeat(10_000);
    let map = format!(
        "<xsl:output use-character-maps='m'/>
         <xsl:character-map name='m'><xsl:output-character character='x' string='{long}'/></xsl:character-map>"
    );
    for body in [format!("<a>{long}</a>"), format!("<a b='{long}'/>")] {
        let written = compile(&sheet(&map, &body)).expect("it compiles").write(&source("", "<a/>").node, &[], None);
        assert!(written.is_err_and(|error| error.message.contains("limit")));
    }
}
