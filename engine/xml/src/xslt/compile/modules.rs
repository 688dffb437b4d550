//! Follows `xsl:import` and `xsl:include`, and lists all top-level elements from the lowest import precedence up.

use std::ops::Range;
use std::sync::Arc;

use crate::source::MAX_SOURCES;
use crate::xslt::XSLT_NAMESPACE;
use crate::xslt::element::{Compiled, Element};
use crate::{Resolver, SourceNode, excerpt, nesting, trim};

/// A top-level element, or a literal element that is a whole stylesheet.
pub(super) struct Declaration {
    pub at: Element,
    /// The import precedences of what its stylesheet imports. The end is its own.
    pub imports: Range<usize>,
}

pub(super) fn declarations(main: &Element, resolve: &mut Resolver<'_>) -> Compiled<Vec<Declaration>> {
    let mut loader = Loader { resolve, open: Vec::new(), loaded: 0, precedence: 0, declarations: Vec::new() };
    loader.import(main, "")?;
    Ok(loader.declarations)
}

pub(super) fn find(at: &Element, href: &str, code: &str, resolve: &mut Resolver<'_>) -> Compiled<SourceNode> {
    let missing = || format!("there is no XML file at `{}`; deploy it with this stylesheet", excerpt(href));
    resolve(&at.file, trim(href)).ok_or_else(|| at.coded(code, missing()))
}

struct Loader<'a, 'r> {
    resolve: &'a mut Resolver<'r>,
    open: Vec<Arc<str>>,
    loaded: usize,
    precedence: usize,
    declarations: Vec<Declaration>,
}

impl Loader<'_, '_> {
    fn import(&mut self, module: &Element, cycle: &str) -> Compiled<()> {
        let (lowest, mut own) = (self.precedence, Vec::new());
        self.include(module, cycle, &mut own)?;
        self.declarations.extend(own.into_iter().map(|at| Declaration { at, imports: lowest..self.precedence }));
        self.precedence += 1;
        Ok(())
    }

    /// `cycle` is the code of the error if the module is already open.
    fn include(&mut self, module: &Element, cycle: &str, own: &mut Vec<Element>) -> Compiled<()> {
        self.loaded += 1;
        if self.open.contains(&module.file) {
            return Err(module.coded(cycle, "this stylesheet imports or includes itself"));
        }
        let deepest = nesting::limit();
        if self.loaded > MAX_SOURCES || self.open.len() >= deepest {
            return Err(module.error(format!("the limit is {MAX_SOURCES} imports and includes, {deepest} deep")));
        }
        match module.xslt_name()? {
            "stylesheet" | "transform" if module.is_used()? => {}
            "stylesheet" | "transform" => return Ok(()),
            "" if module.node.attribute_ns(XSLT_NAMESPACE, "version").is_some() => {
                own.push(module.clone());
                return Ok(());
            }
            _ => {
                let message = format!("expected an xsl:stylesheet but found {}", module.node.name());
                return Err(module.coded("XTSE0150", message));
            }
        }
        self.open.push(module.file.clone());
        for part in module.parts()? {
            match part.xslt_name()? {
                "import" => self.referred(&part).and_then(|found| self.import(&found, "XTSE0210"))?,
                "include" => self.referred(&part).and_then(|found| self.include(&found, "XTSE0180", own))?,
                "" if part.node.namespace().is_empty() => {
                    return Err(part.coded("XTSE0130", format!("<{}> is not allowed here", part.node.local_name())));
                }
                // Elements of other namespaces are data, for `document('')` to read.
                "" => {}
                _ => own.push(part),
            }
        }
        self.open.pop();
        Ok(())
    }

    fn referred(&mut self, at: &Element) -> Compiled<Element> {
        Ok(Element::root(find(at, at.required("href")?, "XTSE0165", self.resolve)?, at.allows_2()))
    }
}
