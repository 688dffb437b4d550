//! Results as JUnit XML, which CI servers display.

use baton_xml::{escape_attribute, escape_text};

use super::Case;

pub(super) fn report(cases: &[Case]) -> String {
    let suites = cases.chunk_by(|one, other| one.file == other.file).map(|cases| {
        let (name, inside) = (escape_attribute(&cases[0].file), String::from_iter(cases.iter().map(case)));
        format!("  <testsuite name=\"{name}\" {}>\n{inside}  </testsuite>\n", totals(cases))
    });
    let suites = suites.collect::<String>();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {}>\n{suites}</testsuites>\n", totals(cases))
}

fn totals(cases: &[Case]) -> String {
    let failures = cases.iter().filter(|case| case.failure.is_some()).count();
    let seconds: f64 = cases.iter().map(|case| case.took.as_secs_f64()).sum();
    format!("tests=\"{}\" failures=\"{failures}\" errors=\"0\" time=\"{seconds:.3}\"", cases.len())
}

fn case(case: &Case) -> String {
    let failure = case.failure.as_ref().map(|text| {
        let summary = escape_attribute(text.lines().next().unwrap_or_default());
        format!("<failure message=\"{summary}\">{}</failure>", escape_text(text))
    });
    let (file, name, seconds) = (escape_attribute(&case.file), escape_attribute(&case.name), case.took.as_secs_f64());
    let failure = failure.unwrap_or_default();
    format!("    <testcase classname=\"{file}\" name=\"{name}\" time=\"{seconds:.3}\">{failure}</testcase>\n")
}
