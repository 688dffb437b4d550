//! Turns schema elements into texts that stand alone and refer only to each other, by number.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::expansion;
use crate::excerpt;
use crate::source::MAX_SOURCES;
use crate::tree::write::declaration;
use crate::{Node, Position, Resolver, SourceError, SourceNode, XSD_NAMESPACE, escape_attribute, pattern};

/// What precedes a text's number in its location.
pub(super) const SCHEME: &str = "schema:///";

/// One schema, written with one element to a line.
#[derive(Debug)]
pub(super) struct Text {
    pub file: Arc<str>,
    pub xml: String,
    /// Where the element on each line is in the file.
    pub positions: Vec<Position>,
    /// Whether the caller listed it, as opposed to another schema referring to it.
    pub is_listed: bool,
    /// Each pattern as `xml` has it, and as it was written.
    pub patterns: Vec<(String, String)>,
}

/// Unless it `translates` them, patterns stay as they were written.
pub(super) fn gather(
    listed: &[SourceNode],
    resolve: &mut Resolver<'_>,
    translates: bool,
) -> Result<Vec<Text>, SourceError> {
    let mut gatherer = Gatherer { sources: Vec::new(), numbers: HashMap::new(), resolve, translates };
    listed.iter().try_for_each(|source| gatherer.number(source.clone()).map(drop))?;
    let listed_count = gatherer.sources.len();
    let namespaces = listed.iter().map(|source| target_namespace(&source.node)).collect();
    let mut texts = Vec::new();
    while let Some(source) = gatherer.sources.get(texts.len()).cloned() {
        let is_listed = texts.len() < listed_count;
        let (file, xml) = (source.file.clone(), String::new());
        let mut text = Text { file, xml, positions: Vec::new(), is_listed, patterns: Vec::new() };
        gatherer.write(&source, &namespaces, None, &mut text)?;
        texts.push(text);
    }
    expansion::check(&gatherer.sources)?;
    Ok(texts)
}

fn target_namespace(schema: &Node) -> &str {
    schema.attribute("targetNamespace").unwrap_or_default()
}

/// Of a simple type whose restriction has exactly one.
fn only_pattern(element: &Node) -> Option<String> {
    let restriction =
        element.is(XSD_NAMESPACE, "simpleType").then(|| element.element(XSD_NAMESPACE, "restriction"))??;
    let mut patterns = restriction.elements_named(XSD_NAMESPACE, "pattern");
    Some(patterns.next().filter(|_| patterns.next().is_none())?.attribute("value")?.to_owned())
}

struct Gatherer<'a, 'r> {
    sources: Vec<SourceNode>,
    numbers: HashMap<(Arc<str>, u32), usize>,
    resolve: &'a mut Resolver<'r>,
    translates: bool,
}

impl Gatherer<'_, '_> {
    fn number(&mut self, source: SourceNode) -> Result<usize, SourceError> {
        if !source.node.is(XSD_NAMESPACE, "schema") {
            return Err(source.error(format!("expected an xsd:schema but found {}", source.node.name())));
        }
        let number = *self.numbers.entry((source.file.clone(), source.node.key().1)).or_insert(self.sources.len());
        if number >= MAX_SOURCES {
            return Err(source.error(format!("there are more than {MAX_SOURCES} schemas, which is the limit")));
        }
        if number == self.sources.len() {
            self.sources.push(source);
        }
        Ok(number)
    }

    /// An import's location is only a hint, since another schema may supply its namespace.
    fn location(&mut self, reference: &SourceNode, written: &str) -> Result<Option<String>, SourceError> {
        match (self.resolve)(&reference.file, crate::trim(written)) {
            Some(source) if source.node.is(XSD_NAMESPACE, "schema") => {
                Ok(Some(format!("{SCHEME}{}", self.number(source)?)))
            }
            _ if reference.node.local_name() == "import" => Ok(None),
            _ => {
                Err(reference.error(format!("there is no schema at `{}`; deploy it with this file", excerpt(written))))
            }
        }
    }

    /// Writes an element. A schema imports all the `listed` namespaces, as those in one WSDL often forget to.
    /// `characters` takes the place of the pattern inside it.
    fn write(
        &mut self,
        source: &SourceNode,
        listed: &BTreeSet<&str>,
        characters: Option<&str>,
        text: &mut Text,
    ) -> Result<(), SourceError> {
        let (element, out) = (&source.node, &mut text.xml);
        let is_top = text.positions.is_empty();
        text.positions.push(element.position());
        out.extend([if is_top { "<" } else { "\n<" }, &element.qualified_name()]);
        let namespaces = if is_top { element.namespaces() } else { element.declarations().collect() };
        namespaces.into_iter().for_each(|(prefix, uri)| declaration(prefix, uri, out));
        for attribute in element.attributes() {
            let value = match attribute.value() {
                written if attribute.is("", "schemaLocation") => self.location(source, written)?,
                "" if attribute.is("", "targetNamespace") => None,
                written if self.translates && attribute.is("", "value") && element.is(XSD_NAMESPACE, "pattern") => {
                    let translated = characters.map_or_else(|| pattern::for_facet(written), |it| Ok(it.to_owned()));
                    let translated = translated.map_err(|cause| source.error(cause))?;
                    text.patterns.push((translated.clone(), written.to_owned()));
                    Some(translated)
                }
                value => Some(value.to_owned()),
            };
            if let Some(value) = value {
                out.extend([" ", &attribute.qualified_name(), "=\"", &escape_attribute(&value), "\""]);
            }
        }
        out.push('>');
        let own = target_namespace(element);
        if is_top && (text.is_listed || !own.is_empty()) {
            for other in listed.iter().filter(|other| **other != own && !other.is_empty()) {
                out.extend(["<import xmlns=\"", XSD_NAMESPACE, "\" namespace=\"", &escape_attribute(other), "\"/>"]);
            }
        }
        // A value must match a pattern of each step of derivation, so the second half of a split one gets a step.
        let split = only_pattern(element).filter(|_| self.translates);
        let split = split.and_then(|written| Some((pattern::split_facet(&written)?, written)));
        let name = element.qualified_name();
        let prefix = name.trim_end_matches("simpleType");
        if split.is_some() {
            out.extend(["<", prefix, "restriction><", &name, ">"]);
        }
        for child in element.elements().filter(|child| !child.is(XSD_NAMESPACE, "annotation")) {
            let inherited = characters.filter(|_| child.is(XSD_NAMESPACE, "pattern"));
            let characters = split.as_ref().map(|((characters, _), _)| characters.as_str()).or(inherited);
            self.write(&source.at(&child), listed, characters, text)?;
        }
        if let Some(((_, count), written)) = split {
            let value = escape_attribute(&count).into_owned();
            text.xml += &format!("</{name}><{prefix}pattern value=\"{value}\"/></{prefix}restriction>");
            text.patterns.push((count, written));
        }
        text.xml.extend(["</", &name, ">"]);
        Ok(())
    }
}
