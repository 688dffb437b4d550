//! Follows `xsl:import` and `xsl:include`, and lists all top-level elements from the lowest import precedence up.

use std::ops::Range;
use std::sync::Arc;

use super::XSLT_NAMESPACE;
use super::syntax::Compiled;
use crate::excerpt;
use crate::source::MAX_SOURCES;
use crate::{Resolver, SourceNode, nesting, trim};

/// A top-level element, or a literal element that is a whole stylesheet.
pub(super) struct Declaration {
    pub at: SourceNode,
    /// The import precedences of what its stylesheet imports. The end is its own.
    pub imports: Range<usize>,
}

pub(super) fn declarations(main: &SourceNode, resolve: &mut Resolver<'_>) -> Compiled<Vec<Declaration>> {
    let mut loader = Loader { resolve, open: Vec::new(), loaded: 0, precedence: 0, declarations: Vec::new() };
    loader.import(main)?;
    Ok(loader.declarations)
}

pub(super) fn find(at: &SourceNode, href: &str, resolve: &mut Resolver<'_>) -> Compiled<SourceNode> {
    let missing = || at.error(format!("there is no XML file at `{}`; deploy it with this stylesheet", excerpt(href)));
    resolve(&at.file, trim(href)).ok_or_else(missing)
}

struct Loader<'a, 'r> {
    resolve: &'a mut Resolver<'r>,
    open: Vec<Arc<str>>,
    loaded: usize,
    precedence: usize,
    declarations: Vec<Declaration>,
}

impl Loader<'_, '_> {
    fn import(&mut self, module: &SourceNode) -> Compiled<()> {
        let (lowest, mut own) = (self.precedence, Vec::new());
        self.include(module, &mut own)?;
        self.declarations.extend(own.into_iter().map(|at| Declaration { at, imports: lowest..self.precedence }));
        self.precedence += 1;
        Ok(())
    }

    fn include(&mut self, module: &SourceNode, own: &mut Vec<SourceNode>) -> Compiled<()> {
        self.loaded += 1;
        if self.open.contains(&module.file) {
            return Err(module.error("this stylesheet imports or includes itself"));
        }
        let deepest = nesting::limit();
        if self.loaded > MAX_SOURCES || self.open.len() >= deepest {
            return Err(module.error(format!("the limit is {MAX_SOURCES} imports and includes, {deepest} deep")));
        }
        match module.xslt_name()? {
            "stylesheet" | "transform" => {}
            "" if module.node.attribute_ns(XSLT_NAMESPACE, "version").is_some() => {
                own.push(module.clone());
                return Ok(());
            }
            _ => return Err(module.error(format!("expected an xsl:stylesheet but found {}", module.node.name()))),
        }
        self.open.push(module.file.clone());
        for part in module.parts()? {
            match part.xslt_name()? {
                "import" => find(&part, part.required("href")?, self.resolve).and_then(|found| self.import(&found))?,
                "include" => {
                    find(&part, part.required("href")?, self.resolve).and_then(|found| self.include(&found, own))?
                }
                "" if part.node.namespace().is_empty() => return Err(part.misplaced()),
                // Elements of other namespaces are data, for `document('')` to read.
                "" => {}
                _ => own.push(part),
            }
        }
        self.open.pop();
        Ok(())
    }
}
