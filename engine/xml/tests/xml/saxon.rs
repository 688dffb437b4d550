//! Compares XQuery and XSLT 2.0 with Saxon-HE on seeded random input. `XML_SEED` picks other input.
//!
//! With another seed, check a difference against the standard: Saxon 9.9 may take the quotient of two integers for an
//! integer, and lose an unused namespace in a copy.
//!
//! It is one test, because starting Java takes longer than all the cases.

use std::process::Command;

use baton_xml::xquery::{Input, Options, Source, XQuery};
use baton_xml::xslt::{Stylesheet, XSLT_NAMESPACE};
use baton_xml::{Document, Node, Serializer, SourceNode};

use crate::differential::{canonical, save, start};
use crate::generate::Random;

const MAPPINGS: usize = 40;

fn query(random: &mut Random) -> String {
    let parts = random.expand(&["<part>{«query»}</part>"; 5].join(",\n"), 5);
    format!(
        "declare namespace f = 'urn:f'; declare namespace p = 'urn:p';
         declare variable $root := /*;
         declare function f:net($line as element()) as xs:decimal {{ xs:decimal($line/price) * xs:integer($line/@qty) }};
         declare function f:sum($n as xs:integer) as xs:integer {{ if ($n le 0) then 0 else $n + f:sum($n - 1) }};
         <out>{{for $l in //line[position() le 2] return ({parts})}}</out>"
    )
}

fn stylesheet(random: &mut Random) -> String {
    let (parts, rules) =
        (random.expand(&"<part>«does»</part>\n".repeat(5), 5), random.expand(&"«rule»\n".repeat(4), 4));
    format!(
        "<xsl:stylesheet version='2.0' xmlns:xsl='{XSLT_NAMESPACE}' xmlns:xs='http://www.w3.org/2001/XMLSchema'
             xmlns:f='urn:f' xmlns:p='urn:p' exclude-result-prefixes='xs f'>
           <xsl:variable name='root' select='/*'/>
           <xsl:key name='sku' match='line' use='@sku'/><xsl:key name='qty' match='line' use='xs:integer(@qty)'/>
           <xsl:function name='f:net' as='xs:decimal'><xsl:param name='line' as='element()'/>
             <xsl:sequence select='xs:decimal($line/price) * xs:integer($line/@qty)'/></xsl:function>
           <xsl:function name='f:sum' as='xs:integer'><xsl:param name='n' as='xs:integer'/>
             <xsl:choose><xsl:when test='$n le 0'>0</xsl:when>
               <xsl:otherwise><xsl:value-of select='$n + f:sum($n - 1)'/></xsl:otherwise></xsl:choose></xsl:function>
           <xsl:template match='/'><out><xsl:for-each select='//line[position() le 2]'>
             <xsl:variable name='l' select='.'/>{parts}</xsl:for-each></out></xsl:template>
           <xsl:template name='t'><xsl:param name='n' as='xs:double' required='yes'/><xsl:param name='t' tunnel='yes'/>
             <called n='{{$n}}' t='{{$t}}'/></xsl:template>
           {rules}</xsl:stylesheet>"
    )
}

/// The result as text, or the error.
fn run(file: &str, text: &str, input: &Node) -> Result<String, String> {
    if file.ends_with(".xq") {
        let input = Input { context: Some(input.clone().into()), ..Input::default() };
        let query = XQuery::compile(&Source::new(file, text), &Options::default(), &mut |_| Vec::new());
        let items = query.and_then(|query| query.evaluate(&input)).map_err(|error| error.to_string())?;
        return Serializer::default().write(&items).map_err(|error| error.to_string());
    }
    let source = SourceNode::new(file, Document::parse_str(text).expect(text).root_element());
    let written = Stylesheet::compile(&source, &mut |_, _| None).and_then(|sheet| sheet.write(input, &[], None));
    written.map(|written| written.text).map_err(|error| error.to_string())
}

/// The children of the root, each with the namespaces of all its elements.
fn parts(xml: &str) -> Vec<(String, Node)> {
    let described = |part: &Node| {
        let namespaces = part.descendants().filter(Node::is_element).map(|element| {
            let mut uris: Vec<_> = element.namespaces().into_iter().map(|(_, uri)| uri.to_owned()).collect();
            uris.sort();
            uris.dedup();
            uris
        });
        format!("{} {:?}", canonical(part), namespaces.collect::<Vec<_>>())
    };
    Document::parse_str(xml).expect(xml).root_element().children().map(|part| (described(&part), part)).collect()
}

#[test]
fn random_queries_and_stylesheets_agree_with_saxon() {
    let (folder, mut random) = start("saxon");
    let mut mappings = Vec::new();
    for n in 0..MAPPINGS {
        mappings.extend([(format!("{n}.xq"), query(&mut random)), (format!("{n}.xsl"), stylesheet(&mut random))]);
    }
    // The longer has enough lines for their lists to be shared and indexed.
    let orders = [4, 24]
        .map(|lines| random.expand(&format!("<order xmlns:p='urn:p'>{}«products»</order>", "«row»".repeat(lines)), 4));
    let inputs = [0, 1].map(|n| save(&folder, &format!("{n}.xml"), &orders[n])).join("\t");
    let cases: Vec<_> =
        mappings.iter().map(|(file, text)| format!("{}\t{inputs}", save(&folder, file, text))).collect();

    let here = env!("CARGO_MANIFEST_DIR");
    let jar = Command::new(format!("{here}/../../scripts/find-saxon.sh")).output().expect("the script runs");
    assert!(jar.status.success(), "Saxon-HE is not installed (Debian: libsaxonhe-java)");
    let saxon = Command::new("java")
        .args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", String::from_utf8_lossy(&jar.stdout).trim()])
        .args([format!("{here}/tests/xml/Saxon.java"), save(&folder, "cases", &cases.join("\n"))])
        .output()
        .expect("a JDK is installed (Debian: default-jdk-headless)");
    let results = String::from_utf8_lossy(&saxon.stdout);
    let results: Vec<_> = results.split_terminator('\0').collect();
    assert_eq!(results.len(), 2 * mappings.len(), "{}", String::from_utf8_lossy(&saxon.stderr));

    let orders = orders.map(|order| Document::parse_str(&order).expect(&order).node());
    let mut differences = Vec::new();
    for (case, theirs) in results.iter().enumerate() {
        let (file, text) = &mappings[case / 2];
        let mut differ = |what: String| differences.push(format!("{file} on {}.xml: {what}", case % 2));
        match (run(file, text, &orders[case % 2]), theirs.strip_prefix('!')) {
            (Ok(ours), None) => {
                let (ours, theirs) = (parts(&ours), parts(theirs));
                assert_eq!(ours.len(), theirs.len());
                if let Some(((a, b), n)) = ours.iter().zip(&theirs).zip(1..).find(|((a, b), _)| a.0 != b.0) {
                    differ(format!("part {n} is\n{}\nand Saxon's is\n{}", a.1.to_xml(), b.1.to_xml()));
                }
            }
            (ours, error) => differ(format!("our error is {:?}, and Saxon's is {error:?}", ours.err())),
        }
    }
    assert!(differences.is_empty(), "in {}:\n{}", folder.display(), differences.join("\n\n"));
}
