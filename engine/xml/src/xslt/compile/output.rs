//! The declarations that say how things are written: `xsl:output`, `xsl:character-map` and `xsl:decimal-format`.

use std::collections::{BTreeMap, HashMap};

use super::modules::Declaration;
use super::vocabulary::STANDARD_ATTRIBUTES;
use crate::picture::DecimalFormat;
use crate::xslt::element::{Compiled, Element, words};
use crate::{QName, Serializer, nesting};

type Characters = BTreeMap<char, String>;

fn all<'d>(declarations: &'d [Declaration], name: &str) -> impl Iterator<Item = &'d Element> {
    declarations.iter().map(|declaration| &declaration.at).filter(move |at| at.is(name))
}

/// A later `xsl:output` overrides an earlier one. One that has a name is for `xsl:result-document`.
pub(super) fn serializer(declarations: &[Declaration]) -> Compiled<Serializer> {
    let maps = all(declarations, "character-map").map(|at| Ok((at.name()?, at))).collect::<Compiled<_>>()?;
    let mut maps = CharacterMaps { maps, resolved: HashMap::new() };
    let mut serializer = Serializer::default();
    for at in all(declarations, "output").filter(|at| at.get("name").is_none()) {
        for attribute in at.node.attributes().filter(|attribute| attribute.namespace().is_empty()) {
            let (name, value) = (attribute.local_name(), attribute.value());
            let outcome = match name {
                "use-character-maps" => maps.used_by(at, 0).map(|characters| serializer.characters.extend(characters)),
                // Here alone in XSLT, a name without a prefix is in the default namespace.
                "cdata-section-elements" => words(value).try_for_each(|element| {
                    serializer.cdata.push(at.node.resolve_qname(element).map_err(|error| at.coded("XTSE0280", error))?);
                    Ok(())
                }),
                _ if name != "version" && words(STANDARD_ATTRIBUTES).any(|standard| standard == name) => Ok(()),
                _ => serializer
                    .set(name, value)
                    .map_err(|error| at.coded(if name == "method" { "XTSE1570" } else { "XTSE0020" }, error)),
            };
            // A stylesheet that is already deployed has to load, whatever these say.
            outcome.or_else(|error| if nesting::is_lifted() { Ok(()) } else { Err(error) })?;
        }
    }
    Ok(serializer)
}

struct CharacterMaps<'d> {
    maps: HashMap<QName, &'d Element>,
    /// A map that is `None` is being read.
    resolved: HashMap<QName, Option<Characters>>,
}

impl CharacterMaps<'_> {
    fn used_by(&mut self, at: &Element, depth: usize) -> Compiled<Characters> {
        let mut characters = Characters::new();
        for name in words(at.get("use-character-maps").unwrap_or_default()) {
            let name = at.qname(name)?;
            let undefined = || at.coded("XTSE1590", format!("the character map {name} is not defined"));
            let map = *self.maps.get(&name).ok_or_else(undefined)?;
            if !self.resolved.contains_key(&name) {
                self.resolved.insert(name.clone(), None);
                let read = self.read(map, depth + 1)?;
                self.resolved.insert(name.clone(), Some(read));
            }
            let circular = || map.coded("XTSE1600", format!("the character map {name} uses itself"));
            characters.extend(self.resolved[&name].clone().ok_or_else(circular)?);
        }
        Ok(characters)
    }

    fn read(&mut self, map: &Element, depth: usize) -> Compiled<Characters> {
        if depth > nesting::limit() {
            return Err(map.error(format!("character maps use each other more than {} deep", nesting::limit())));
        }
        let mut characters = self.used_by(map, depth)?;
        for part in map.parts()? {
            if part.xslt_name()? != "output-character" {
                return Err(part.misplaced());
            }
            characters.insert(character(&part, "character")?, part.required("string")?.to_owned());
        }
        Ok(characters)
    }
}

fn character(at: &Element, attribute: &str) -> Compiled<char> {
    let text = at.required(attribute)?;
    text.parse().map_err(|_| at.invalid("XTSE0020", attribute, text, "one character"))
}

/// In 2.0 the declarations of one name add up, and in 1.0 the last one stands.
pub(super) fn decimal_formats(declarations: &[Declaration]) -> Compiled<HashMap<QName, DecimalFormat>> {
    let mut formats = HashMap::from([(QName::default(), DecimalFormat::default())]);
    for at in all(declarations, "decimal-format") {
        let format = formats.entry(at.optional_name("name")?).or_default();
        if !at.is_2() {
            *format = DecimalFormat::default();
        }
        for (attribute, symbol) in [
            ("decimal-separator", &mut format.decimal_separator),
            ("grouping-separator", &mut format.grouping_separator),
            ("minus-sign", &mut format.minus_sign),
            ("percent", &mut format.percent),
            ("per-mille", &mut format.per_mille),
            ("zero-digit", &mut format.zero_digit),
            ("digit", &mut format.digit),
            ("pattern-separator", &mut format.pattern_separator),
        ] {
            if at.get(attribute).is_some() {
                *symbol = character(at, attribute)?;
            }
        }
        for (attribute, word) in [("infinity", &mut format.infinity), ("NaN", &mut format.not_a_number)] {
            at.get(attribute).into_iter().for_each(|given| given.clone_into(word));
        }
    }
    Ok(formats)
}
