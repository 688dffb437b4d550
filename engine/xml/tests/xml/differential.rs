//! Compares our results with those of `xmllint` and `xsltproc` on seeded random input. `XML_SEED` picks other input.
//!
//! With another seed, check a difference against the standard: libxml2 sometimes puts text and comments out of
//! document order, and can pick the wrong node for `(a | b[last()])[1]`.

use std::path::{Path, PathBuf};
use std::process::Command;

use baton_xml::xpath::{Dialect, MemoScope, Variables, XPath};
use baton_xml::xslt::{Output, Stylesheet, XSLT_NAMESPACE};
use baton_xml::{Document, Node, SourceNode};

use crate::generate::Random;

/// A folder for one test's files, and its generator.
pub fn start(test: &str) -> (PathBuf, Random) {
    let seed = std::env::var("XML_SEED").map_or(1, |seed| seed.parse().expect("XML_SEED is a number"));
    println!("XML_SEED={seed}");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
    std::fs::create_dir_all(&folder).expect("a folder for test files");
    (folder, Random(seed))
}

pub fn save(folder: &Path, name: &str, text: &str) -> String {
    let path = folder.join(name);
    std::fs::write(&path, text).expect("a test file");
    path.display().to_string()
}

/// What the program wrote to its output and to its error stream.
fn oracle<'a>(program: &str, arguments: impl IntoIterator<Item = &'a str>) -> [String; 2] {
    let output = Command::new(program).arg("--nonet").args(arguments).output();
    let output = output.expect("xmllint and xsltproc are installed (Debian: libxml2-utils, xsltproc)");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

#[test]
fn xpath_agrees_with_xmllint() {
    let (folder, mut random) = start("xpath");
    for _ in 0..40 {
        let text = random.document();
        let mut expressions: Vec<_> = (0..40).map(|_| random.expand("string(«value»)", 6)).collect();
        expressions.extend((0..40).map(|_| SUMMARY.replace('§', &random.expand("«nodes»", 5))));
        compare_expressions(&expressions, &text, &folder);
    }
}

#[test]
fn xpath_on_long_lists_agrees_with_xmllint() {
    let (folder, mut random) = start("long-lists");
    for _ in 0..12 {
        let text = random.long_document();
        let mut expressions: Vec<_> = (0..60).map(|_| SUMMARY.replace('§', &random.expand("«list»", 6))).collect();
        expressions.extend((0..20).map(|_| random.expand("string(«total»)", 6)));
        compare_expressions(&expressions, &text, &folder);
    }
}

const SUMMARY: &str = "concat(count(§), ' ', name((§)[1]), ' ', name((§)[last()]), ' ', (§)[2])";

/// Each is evaluated twice, so that the second time uses what the first has worked out.
fn compare_expressions(expressions: &[String], text: &str, folder: &Path) {
    let expressions: Vec<_> = expressions.iter().map(|expression| expression.replace("&lt;", "<")).collect();
    let batch = format!("concat({})", expressions.join(", '\n', "));
    let [answers, errors] = oracle("xmllint", ["--xpath", &batch, &save(folder, "input.xml", text)]);
    let answers: Vec<_> = answers.split('\n').collect();
    assert!(answers.len() >= expressions.len(), "{errors}");
    let (document, _memo) = (Document::parse_str(text).expect(text).node(), MemoScope::open());
    for (expression, expected) in expressions.iter().zip(answers) {
        let xpath =
            XPath::compile(expression, Dialect::XPath1, &|prefix| document.lookup_namespace(prefix)).expect(expression);
        for _ in 0..2 {
            let value = xpath.evaluate(Some(&document), &mut Variables::new()).expect(expression);
            assert_eq!(value.string(), expected, "{expression}\non {text}");
        }
    }
}

/// A tree as text that does not depend on prefixes or on the order of attributes.
pub fn canonical(node: &Node) -> String {
    let mut attributes: Vec<_> = node.attributes().map(|attribute| canonical(&attribute)).collect();
    attributes.sort();
    let children: String = node.children().map(|child| canonical(&child)).collect();
    format!("({:?} {} {:?}{}{children})", node.kind(), node.name(), node.value().trim_start(), attributes.concat())
}

fn load(path: &Path) -> Option<SourceNode> {
    let document = Document::parse(&std::fs::read(path).ok()?).expect("well-formed");
    Some(SourceNode::new(path.display().to_string(), document.root_element()))
}

fn compare_transformations(stylesheet: &str, folder: &Path, documents: impl Iterator<Item = String>) {
    let source = load(Path::new(stylesheet)).expect("the stylesheet exists");
    let compiled = Stylesheet::compile(&source, &mut |from, href| load(&Path::new(from).with_file_name(href)));
    let compiled = compiled.expect("the stylesheet compiles");
    let inputs: Vec<_> = documents.zip(0..).map(|(text, n)| save(folder, &format!("{n}.xml"), &text)).collect();
    let [results, errors] = oracle("xsltproc", [stylesheet].into_iter().chain(inputs.iter().map(String::as_str)));
    let results: Vec<_> = results.split("<?xml version=\"1.0\"?>").skip(1).collect();
    assert_eq!(results.len(), inputs.len(), "{errors}");
    for (input, expected) in inputs.iter().zip(results) {
        let element = load(Path::new(input)).expect("the input exists").node;
        let output = compiled.transform(&element, &[], None).expect(stylesheet);
        let Output::Document(ours) = output else { panic!("{output:?} is not a document") };
        let theirs = Document::parse_str(expected).expect(expected);
        assert!(canonical(&ours.node()) == canonical(&theirs.node()), "{stylesheet} {input}\n{ours:?}\n{theirs:?}");
    }
}

#[test]
fn random_templates_agree_with_xsltproc() {
    let (folder, mut random) = start("templates");
    for _ in 0..100 {
        let templates = random.expand(&"«template»\n".repeat(6), 6);
        let text = format!(
            "<xsl:stylesheet version='1.0' xmlns:xsl='{XSLT_NAMESPACE}' xmlns:p='urn:p'>
             <xsl:key name='k' match='a|c' use='@n'/>
             <xsl:template match='/'><out><xsl:apply-templates select='r/node()'/></out></xsl:template>
             {templates}</xsl:stylesheet>"
        );
        compare_transformations(&save(&folder, "random.xsl", &text), &folder, (0..3).map(|_| random.document()));
    }
}

#[test]
fn a_stylesheet_of_several_files_agrees_with_xsltproc() {
    let (folder, mut random) = start("report");
    let stylesheet = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/xml/stylesheets/report.xsl");
    compare_transformations(stylesheet, &folder, (0..50).map(|_| random.document()));
}

#[test]
fn a_stylesheet_over_long_lists_agrees_with_xsltproc() {
    let (folder, mut random) = start("long-templates");
    for _ in 0..30 {
        let each = random.expand(&"«each»,".repeat(6), 6);
        let text = format!(
            "<xsl:stylesheet version='1.0' xmlns:xsl='{XSLT_NAMESPACE}'>
             <xsl:key name='k' match='a|c' use='@n'/><xsl:variable name='all' select='r/*'/>
             <xsl:template match='/'><out><xsl:for-each select='r/*'><xsl:sort select='@n'/>
               <xsl:variable name='i' select='position()'/><xsl:variable name='n' select='string(@n)'/>{each}
             </xsl:for-each></out></xsl:template></xsl:stylesheet>"
        );
        compare_transformations(&save(&folder, "random.xsl", &text), &folder, [random.long_document()].into_iter());
    }
}

#[test]
fn well_formedness_agrees_with_xmllint() {
    let (folder, mut random) = start("well-formed");
    let splinters: Vec<_> =
        "< > & ' \" / = ; - ? ! ]]> <![CDATA[ <![CDATA[<]]> &#0; &#x41; &amp; &x; \u{1} \t q: <a> </a> <a/> <?xml?> --"
            .split(' ')
            .collect();
    let texts: Vec<String> = (0..1500)
        .map(|_| {
            let mut chars: Vec<_> = random.expand("<r xmlns:p='urn:p' n='1'>«element»</r>", 4).chars().collect();
            let at = random.below(chars.len() + 1);
            let end = chars.len().min(at + random.below(3));
            chars.splice(at..end, splinters.get(random.below(splinters.len() + 8)).unwrap_or(&"").chars());
            chars.into_iter().collect()
        })
        .collect();
    let files: Vec<_> = texts.iter().zip(0..).map(|(text, n)| save(&folder, &format!("{n}.xml"), text)).collect();
    let [_, errors] = oracle("xmllint", ["--noout"].into_iter().chain(files.iter().map(String::as_str)));
    // XML does not require a parser to check that a namespace name is a URI.
    let errors: Vec<_> =
        errors.lines().filter(|line| line.contains(" error : ") && !line.contains("valid URI")).collect();
    let refused: std::collections::HashSet<_> = errors.iter().filter_map(|line| line.split(':').next()).collect();
    assert!((100..1400).contains(&refused.len()), "the sample has both kinds of document");
    for (text, file) in texts.iter().zip(&files) {
        let parsed = Document::parse_str(text);
        assert_eq!(parsed.is_err(), refused.contains(&**file), "{text}\n{parsed:?}");
    }
}
