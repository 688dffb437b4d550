//! XML, XPath, XSLT and the readers of records.

use std::io::Cursor;

use baton_file::records::{Cut, Layout, Records, Separator, Table};
use baton_xml::{
    Document, QName, SourceNode,
    xpath::{Dialect, EvalError, Host, Value, XPath},
    xslt::Stylesheet,
};
use chrono::{DateTime, Utc};

use crate::{Target, samples};

pub const ORDER: &str = r#"<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE o:order SYSTEM "order.dtd"><?note a?>
<o:order xmlns:o="urn:o" xml:lang="en" due="2030-01-31" o:rush='false'><!-- é --><item n="1" price="9.10">pen</item>
<item xml:id="i" n="2" price="10">ink &amp; &#x1F600;<![CDATA[<b>]]></item><c xmlns="urn:c"><b/><b n="7">x</b></c></o:order>"#;

const XML_WORDS: &str = "< > </ /> <a> </a> <a/> <!-- --> <![CDATA[ ]]> <? ?> <!DOCTYPE [ ] <!ENTITY <!ATTLIST % & ; \
    &lt; &#0; &#xD800; &#x110000; &#13; &#9; xmlns xmlns:o xml: xmlns:xml o: : = ' \" UTF-16 ISO-8859-1 Shift_JIS 1.1";

const XPATH_WORDS: &str = "/ // .. . @ * | ( ) [ ] , :: $v $n - + div idiv mod to and or = != lt is << except (: :) '' \
    () 1e0 .5 ancestor preceding following namespace self descendant-or-self preceding-sibling node() text() last() \
    position() xs:integer xs:decimal xs:double xs:date xs:time xs:duration xs:dayTimeDuration xs:byte floor ceiling \
    round abs avg min sum number string lang id root reverse data error exactly-one P1Y -PT0.001S P999999999Y \
    262142-12-31 -262143-01-01T00:00:00+14:00 24:00:00 NaN INF (a*)* \\p{L} [a-[b]] $0 {9}";

#[test]
fn xml() {
    let utf_16 = ORDER.replace("UTF-8", "UTF-16").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut samples = samples([ORDER, "<!DOCTYPE a [<!ELEMENT a ANY><!-- ] -->]><a b='&#10;'>\r\n<c/></a>"]);
    samples.push([vec![0xFF, 0xFE], utf_16].concat());
    let read = |input: &[u8]| {
        let Ok(document) = Document::parse(input) else { return false };
        let written = document.to_xml();
        assert_eq!(Document::parse_str(&written).unwrap().to_xml(), written, "it reads back as it was written");
        for node in document.node().descendants().take(20).filter(|node| node.is_element()) {
            node.position();
            assert_eq!(Document::parse_str(&node.to_xml()).unwrap().root_element().text(), node.text());
        }
        true
    };
    Target { name: "xml", samples, words: XML_WORDS, short_run: 1500, read }.fuzz();
}

struct Variables(Document);

impl Host for Variables {
    fn variable(&mut self, name: &QName) -> Result<Value, EvalError> {
        Ok(if &*name.local == "n" { 2.5.into() } else { self.0.root_element().into() })
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp(1_900_000_000, 0)
    }
}

pub fn evaluate(input: &[u8]) -> bool {
    let (text, order) = (String::from_utf8_lossy(input), Document::parse_str(ORDER).unwrap());
    let evaluates = |dialect| {
        let Ok(xpath) = XPath::compile(&text, dialect, &|prefix| (prefix == "o").then_some("urn:o")) else {
            return false;
        };
        _ = (xpath.variables(), xpath.calls(), xpath.simple_path(), xpath.uses_context());
        let result = xpath.evaluate(Some(&order.root_element()), &mut Variables(order.clone()));
        result.map(|value| (value.string().len(), value.number())).is_ok()
    };
    evaluates(Dialect::XPath1) | evaluates(Dialect::XPath2Compatible) | evaluates(Dialect::XPath2)
}

#[test]
fn xpath() {
    let samples = samples(include_str!("samples/xpath.txt").lines());
    Target { name: "xpath", samples, words: XPATH_WORDS, short_run: 1500, read: evaluate }.fuzz();
}

pub fn transform(input: &[u8]) -> bool {
    let Ok(document) = Document::parse(input) else { return false };
    let other = r#"<transform version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
        <template match="item"><apply-templates/></template></transform>"#;
    let source = |name: &str, document: &Document| SourceNode::new(name, document.root_element());
    let resolve = &mut |_: &str, name: &str| match name {
        "other.xsl" => Some(source(name, &Document::parse_str(other).unwrap())),
        "main.xsl" => Some(source(name, &document)),
        _ => None,
    };
    let Ok(stylesheet) = Stylesheet::compile(&source("main.xsl", &document), resolve) else { return false };
    stylesheet.write(&Document::parse_str(ORDER).unwrap().node(), &[], None).is_ok()
}

#[test]
fn xslt() {
    let stylesheet = include_str!("samples/all.xsl");
    let as_2 = stylesheet.replace(r#"version="1.0""#, r#"version="2.0""#);
    let samples = samples([stylesheet, &as_2, include_str!("samples/two.xsl")]);
    let words = "main.xsl / . .. * @* //node() namespace::* { } {{ {.} {1div0} 1div0 -1 0div0 $size $title key('k',.) \
        current() document('') xml xmlns o:a : a 1 01 A i I 1.1 ٠ #,##0.00 0;0;0 % ‰ '' any multiple single number \
        text yes ?> -- #default <xsl:apply-imports/> <xsl:number/> <xsl:fallback/> <xsl:copy/>";
    Target { name: "xslt", samples, words, short_run: 400, read: transform }.fuzz();
}

#[test]
fn records() {
    let samples = samples([
        &b"id,name,note\r\n1,\"Smith, J.\",\"two\nlines \"\"quoted\"\"\"\r\n2,Lee,\r\n"[..],
        b"sep=;\nid;amount\n1;2,5\n\n2;\xe9\n",
        b"{\"id\": 1, \"tags\": [\"a\", {\"b\": \"\\ud83d\\ude00\"}]}\n\n[1e3]\n",
        b"\xff\xfea\0\t\0b\0\n\0c\0\t\0d\0",
        ORDER.as_bytes(),
    ]);
    let read = |input: &[u8]| {
        let cuts = [
            Cut::Whole { content_type: None },
            Cut::Lines,
            Cut::Delimited("\r\n".into()),
            Cut::Fixed(7),
            Cut::Csv { separator: None, columns: None },
            Cut::Csv { separator: Some(Separator::Byte(b';')), columns: Some(vec!["a".into(), "b".into()]) },
            Cut::JsonLines,
            Cut::Xml("item".into()),
        ];
        let reads = |cut| {
            let encoding = [None, None, Some("windows-1252"), Some("shift_jis")][input.len() % 4].map(String::from);
            let layout =
                Layout { cut, encoding, skip: input.len().is_multiple_of(5).then_some(1), table: Table::default() };
            let Ok(records) = Records::open(Cursor::new(input.to_vec()), "file", &layout, 1000) else { return false };
            let records: Vec<_> = records.take(input.len() + 3).collect();
            assert!(records.len() < input.len() + 3, "{layout:?} finds more records than bytes");
            records.iter().all(|record| record.as_ref().is_ok_and(|record| record.body.json().is_ok()))
        };
        cuts.map(reads).into_iter().filter(|is_read| *is_read).count() > 3
    };
    let words = "\" \"\" , ; \t | \r \n sep= \\ \\u { } [ ] <item> </item> <item/> <![CDATA[ <!-- & xmlns:o \x1a";
    Target { name: "records", samples, words, short_run: 300, read }.fuzz();
}
