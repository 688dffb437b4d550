//! Parses the start of a module: its version, its namespaces, its settings and its imports.

use std::collections::HashSet;
use std::sync::Arc;

use crate::name::XMLNS_NAMESPACE;
use crate::xpath::functions::uris;
use crate::xpath::parse::Parser;
use crate::xpath::scan::{Parsed, Scanner};
use crate::xquery::ast::Copying;
use crate::xquery::schemas::not_found;
use crate::xquery::{Import, ImportKind, ImportResolver};
use crate::{XML_NAMESPACE, XSD_NAMESPACE, is_ncname};

/// The words after `declare` of what may be set once, each with the code for setting it again.
const SETTINGS: [(&[&str], &str); 9] = [
    (&["boundary-space"], "XQST0068"),
    (&["default", "collation"], "XQST0038"),
    (&["base-uri"], "XQST0032"),
    (&["construction"], "XQST0067"),
    (&["ordering"], "XQST0065"),
    (&["default", "order", "empty"], "XQST0069"),
    (&["copy-namespaces"], "XQST0055"),
    (&["default", "element", "namespace"], "XQST0066"),
    (&["default", "function", "namespace"], "XQST0066"),
];

/// The settings, prefixes and imports that a prolog has had, each after the code for having it again.
type Seen = HashSet<(&'static str, String)>;

fn once(seen: &mut Seen, code: &'static str, what: String, at: Scanner<'_>) -> Parsed<()> {
    let message = format!("{what} is declared twice");
    if seen.insert((code, what)) { Ok(()) } else { Err(at.coded(code, message)) }
}

impl Parser<'_> {
    /// `library` is the namespace for which the module is imported.
    pub(crate) fn prolog(&mut self, library: Option<&str>, resolve: &mut ImportResolver<'_>) -> Parsed<()> {
        let mut seen = Seen::new();
        self.version()?;
        let start = self.at;
        match (self.at.eat_all(&["module", "namespace"]), library) {
            (true, Some(_)) => {
                self.module().namespace = Some(self.namespace_binding(&mut seen, Some("XQST0088"))?);
                self.at.expect(";")?;
            }
            (true, None) => {
                return Err(start.error("this is a library module, which a query can import but is none itself"));
            }
            (false, Some(_)) => {
                return Err(start.coded("XQST0059", "an imported module must start with `module namespace`"));
            }
            (false, None) => {}
        }
        while self.setting(&mut seen)? || self.import_declaration(&mut seen, resolve)? {
            self.at.expect(";")?;
        }
        while self.declaration()? {
            self.at.expect(";")?;
        }
        let late = ["namespace", "default"].into_iter().chain(SETTINGS.iter().map(|(words, _)| words[0]));
        let mut late = late.map(|word| ["declare", word]).chain([["import", "module"], ["import", "schema"]]);
        if late.any(|words| self.at.sees(&words)) {
            return Err(self
                .at
                .error("namespaces, settings and imports must come before variables, functions and options"));
        }
        Ok(())
    }

    fn version(&mut self) -> Parsed<()> {
        if !self.at.eat_all(&["xquery", "version"]) {
            return Ok(());
        }
        let (at, version) = (self.at, self.at.uri()?);
        if self.at.eat("encoding") {
            let (at, name) = (self.at, self.at.string()?.ok_or_else(|| self.at.expected("an encoding in quotes"))?);
            if !name.starts_with(|c: char| c.is_ascii_alphabetic()) || !name.is_ascii() || !is_ncname(&name) {
                return Err(at.coded("XQST0087", format!("`{name}` is not the name of an encoding")));
            }
        }
        self.at.expect(";")?;
        // The last is what the Service Bus writes in its older queries.
        if !matches!(&*version, "1.0" | "3.0" | "3.1" | "2004-draft") {
            return Err(at.coded("XQST0031", format!("XQuery {version} is not supported; write 1.0")));
        }
        // The draft has `dayTimeDuration` and its kin under a prefix of their own.
        if &*version == "2004-draft" {
            self.bind_prefix("xdt", &XSD_NAMESPACE.into())?;
        }
        Ok(())
    }

    /// Reads `prefix = "namespace"`. There may be a code for an empty namespace.
    fn namespace_binding(&mut self, seen: &mut Seen, if_empty: Option<&'static str>) -> Parsed<Arc<str>> {
        let at = self.at;
        let ("", prefix) = self.lexical_name()? else { return Err(at.expected("a prefix")) };
        self.at.expect("=")?;
        let uri = Arc::<str>::from(self.at.uri()?);
        if let Some(code) = if_empty.filter(|_| uri.is_empty()) {
            return Err(at.coded(code, "the namespace cannot be empty here"));
        }
        if matches!(prefix, "xml" | "xmlns") || matches!(&*uri, XML_NAMESPACE | XMLNS_NAMESPACE) {
            return Err(at.coded("XQST0070", "XML keeps this prefix or namespace for itself"));
        }
        once(seen, "XQST0033", format!("the prefix `{prefix}`"), at)?;
        self.bind_prefix(prefix, &uri).map(|()| uri)
    }

    /// Whether it is the first of two words.
    fn either(&mut self, first: &str, second: &str) -> Parsed<bool> {
        let is_first = self.at.eat(first);
        if is_first || self.at.eat(second) {
            Ok(is_first)
        } else {
            Err(self.at.expected(&format!("`{first}` or `{second}`")))
        }
    }

    /// Whether there was one.
    fn setting(&mut self, seen: &mut Seen) -> Parsed<bool> {
        let (start, mut ahead) = (self.at, self.at);
        if self.at.eat_all(&["declare", "namespace"]) {
            return self.namespace_binding(seen, None).map(|_| true);
        }
        let setting = ahead.eat("declare").then(|| SETTINGS.iter().find(|(words, _)| ahead.eat_all(words)));
        let Some((words, code)) = setting.flatten() else { return Ok(false) };
        self.at = ahead;
        match words {
            ["boundary-space"] => self.module().keeps_boundary_space = self.either("preserve", "strip")?,
            ["construction"] => _ = self.either("preserve", "strip")?,
            ["ordering"] => _ = self.either("ordered", "unordered")?,
            [_, "order", _] => self.module().is_empty_greatest = self.either("greatest", "least")?,
            [_, "collation"] => self.collation(code)?,
            ["base-uri"] => {
                let uri = self.at.uri()?;
                self.base_uri =
                    Some(self.base_uri.as_ref().and_then(|base| uris::resolve(&uri, base)).unwrap_or(uri).into());
            }
            ["copy-namespaces"] => {
                let drops_unused = !self.either("preserve", "no-preserve")?;
                self.at.expect(",")?;
                self.module().copying = Copying { drops_unused, inherits_none: !self.either("inherit", "no-inherit")? };
            }
            _ => match Arc::<str>::from(self.at.uri()?) {
                uri if matches!(&*uri, XML_NAMESPACE | XMLNS_NAMESPACE) => {
                    return Err(ahead.coded("XQST0070", "XML keeps this namespace for itself"));
                }
                uri if words[1] == "element" => self.namespaces.push((Arc::default(), uri)),
                uri => self.module().function_namespace = uri,
            },
        }
        once(seen, code, format!("`{}`", words.join(" ")), start).map(|()| true)
    }

    /// Whether there was one.
    fn import_declaration(&mut self, seen: &mut Seen, resolve: &mut ImportResolver<'_>) -> Parsed<bool> {
        let start = self.at;
        let (kind, if_empty, if_again) = match () {
            () if self.at.eat_all(&["import", "module"]) => (ImportKind::Module, "XQST0088", "XQST0047"),
            () if self.at.eat_all(&["import", "schema"]) => (ImportKind::Schema, "XQST0057", "XQST0058"),
            () => return Ok(false),
        };
        let is_default = kind == ImportKind::Schema && self.at.eat_all(&["default", "element", "namespace"]);
        let has_prefix = !is_default && self.at.eat("namespace");
        let namespace = if has_prefix { self.namespace_binding(seen, Some(if_empty))? } else { self.at.uri()?.into() };
        self.namespaces.extend(is_default.then(|| (Arc::default(), namespace.clone())));
        let locations = &if self.at.eat("at") { self.separated(|parser| parser.at.uri())? } else { Vec::new() };
        if kind == ImportKind::Module && namespace.is_empty() {
            return Err(start.coded(if_empty, "the namespace of a module cannot be empty"));
        }
        once(seen, if_again, format!("the import of `{namespace}`"), start)?;
        let module = self.module();
        let from = &module.linked.sources[module.index].file.clone();
        let import = Import { kind, from, namespace: &namespace, locations };
        if kind == ImportKind::Schema {
            return module
                .schemas
                .import(&import, resolve)
                .map(|()| true)
                .map_err(|fault| start.coded("XQST0059", fault));
        }
        let sources = resolve(&import);
        if sources.is_empty() {
            return Err(start.coded("XQST0059", not_found("module", &import)));
        }
        sources.iter().try_for_each(|source| self.import(source, &namespace, start, resolve)).map(|()| true)
    }
}
