//! What `xsl:output` makes of a result.

use baton_xml::xslt::{Output, Written};
use baton_xml::{Document, Method};

use crate::xslt::{compile, source, stylesheet, transform};

fn sheet(version: &str, output: &str, body: &str) -> String {
    stylesheet(version, &format!("{output}<xsl:template match='/'>{body}</xsl:template>"))
}

fn written(stylesheet: &str) -> Written {
    compile(stylesheet).expect("it compiles").write(&source("", "<a>&lt;b/></a>").node, &[], None).expect("it runs")
}

fn text(output: &str, body: &str) -> String {
    written(&sheet("2.0", &format!("<xsl:output {output}/>"), body)).text
}

#[test]
fn indenting_leaves_text_and_mixed_content_as_they_are() {
    let body =
        "<a><b><c>x</c><d/></b><p>y<i><u/></i></p><k xml:space='preserve'><l/></k><s><xsl:text> </xsl:text></s></a>";
    let expected = "<a>\n  <b>\n    <c>x</c>\n    <d/>\n  </b>\n  <p>y<i><u/></i></p>\n  \
                    <k xml:space=\"preserve\"><l/></k>\n  <s> </s>\n</a>";
    assert_eq!(text("indent='yes'", body), expected);
}

#[test]
fn a_result_that_is_used_as_a_tree_is_not_changed() {
    let body = "<a><br/><b><xsl:text disable-output-escaping='yes'>&lt;</xsl:text></b></a>";
    let result = transform(&sheet("1.0", "<xsl:output method='html' indent='yes'/>", body));
    assert_eq!(result, Ok(Output::Document(Document::parse_str("<a><br/><b>&lt;</b></a>").unwrap())));
}

#[test]
fn the_html_method_follows_the_rules_of_html() {
    let body = "<html><head><meta http-equiv='content-type' content='x'/><script>a &lt; b</script></head>
        <body><p><br/><input checked='checked' value='&lt;é'/><a href='/é?a&amp;b'/>&lt;€</p></body></html>";
    let expected = "<!DOCTYPE html>\n<html>\n  <head>\n    \
        <meta http-equiv=\"Content-Type\" content=\"text/html; charset=ISO-8859-1\">\n    <script>a < b</script>\n  \
        </head>\n  <body>\n    <p><br><input checked value=\"&lt;é\"><a href=\"/%C3%A9?a&amp;b\"></a>&lt;&#8364;</p>\n  \
        </body>\n</html>";
    assert_eq!(text("method='html' version='5.0' encoding='ISO-8859-1'", body), expected);
    assert_eq!(text("method='html'", "<b/><i/>"), "<b></b><i></i>");
    assert_eq!(text("method='html'", "&lt;"), "&lt;");
}

#[test]
fn the_xhtml_method_writes_xml_that_browsers_read() {
    let body = "<p xmlns='http://www.w3.org/1999/xhtml'><br/><b/></p>";
    assert_eq!(text("method='xhtml'", body), "<p xmlns=\"http://www.w3.org/1999/xhtml\"><br /><b></b></p>");
}

#[test]
fn a_root_named_html_chooses_that_method_from_version_2_on() {
    assert_eq!(written(&sheet("2.0", "", "<html><br/></html>")).text, "<html><br></html>");
    assert_eq!(written(&sheet("1.0", "", "<html><br/></html>")).text, "<html><br/></html>");
}

#[test]
fn escaping_is_disabled_for_the_marked_text_alone() {
    let body = "<r k='v'><xsl:value-of select='a'/><xsl:value-of select='a' disable-output-escaping='yes'/>&amp;</r>";
    let result = written(&sheet("1.0", "", body));
    assert_eq!(result.text, "<r k=\"v\">&lt;b/&gt;<b/>&amp;</r>");
    assert!(result.document.is_some_and(|document| document.root_element().element("", "b").is_some()));
    let wrapped = "<xsl:text disable-output-escaping='yes'>&lt;!DOCTYPE r></xsl:text><r/>";
    assert_eq!(written(&sheet("1.0", "", wrapped)).method, Method::Xml);
}

#[test]
fn a_character_map_replaces_characters_in_text_and_attributes() {
    let maps = "<xsl:output use-character-maps='m' cdata-section-elements='c'/>
        <xsl:character-map name='m' use-character-maps='n'><xsl:output-character character='é' string='&amp;eacute;'/>
        </xsl:character-map>
        <xsl:character-map name='n'><xsl:output-character character='é' string='e'/>
        <xsl:output-character character='&gt;' string='&gt;'/></xsl:character-map>";
    let result = written(&sheet("2.0", maps, "<r a='é'>é>&lt;<c>é</c></r>"));
    assert_eq!(result.text, "<r a=\"&eacute;\">&eacute;>&lt;<c><![CDATA[é]]></c></r>");
}

#[test]
fn the_prolog_and_the_form_of_characters_are_as_asked() {
    let doctype = "doctype-system='r.dtd' doctype-public='-//R' standalone='no'";
    let expected =
        "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"no\"?>\n<!DOCTYPE r PUBLIC \"-//R\" \"r.dtd\">\n<r/>";
    assert_eq!(text(doctype, "<r/>"), expected);
    assert_eq!(text("method='text' byte-order-mark='yes' normalization-form='NFC'", "e&#x301;"), "\u{FEFF}é");
    assert_eq!(text("encoding='ISO-8859-1' omit-xml-declaration='yes'", "<r>é&#x85;</r>"), "<r>&#233;&#133;</r>");
}
