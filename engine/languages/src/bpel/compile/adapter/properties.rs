//! The settings of an adapter, as its vendor's files have them. Whatever nobody asks for is refused by name.

use std::{fmt::Display, str::FromStr};

use baton_model::excerpt;
use baton_xml::SourceNode;

struct Property {
    name: String,
    value: String,
    at: SourceNode,
    is_read: bool,
}

#[derive(Default)]
pub struct Properties {
    all: Vec<Property>,
    /// Why Baton cannot run the adapter.
    pub refusals: Vec<(SourceNode, String)>,
    /// What it does otherwise than the vendor's engine.
    pub differences: Vec<(SourceNode, String)>,
    /// The deployment is refused with the adapter. If not, the partner link is only left without it.
    pub is_essential: bool,
}

impl Properties {
    /// An empty one counts as absent, and a later one overrides an earlier.
    pub fn add(&mut self, at: &SourceNode, name: &str, value: &str) {
        if !value.is_empty() {
            self.all.push(Property { name: name.to_owned(), value: value.to_owned(), at: at.clone(), is_read: false });
        }
    }

    pub fn add_attributes(&mut self, at: &SourceNode) {
        for attribute in at.node.attributes().filter(|it| it.namespace().is_empty()) {
            self.add(&at.at(&attribute), attribute.local_name(), attribute.value());
        }
    }

    fn find(&mut self, name: &str) -> Option<(String, SourceNode)> {
        let mut found = None;
        for property in self.all.iter_mut().filter(|it| it.name.eq_ignore_ascii_case(name)) {
            property.is_read = true;
            found = Some((property.value.clone(), property.at.clone()));
        }
        found
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.find(name).map(|(value, _)| value)
    }

    pub fn required(&mut self, name: &str, at: &SourceNode) -> Option<String> {
        self.text(name).or_else(|| self.refuse(at, format!("`{name}` is missing; add it")))
    }

    pub fn read<T, E: Display>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        let (value, at) = self.find(name)?;
        parse(value.trim()).map_or_else(|cause| self.refuse(&at, format!("in `{name}`: {cause}")), Some)
    }

    pub fn number<T: FromStr>(&mut self, name: &str) -> Option<T> {
        self.read(name, |text| text.parse().map_err(|_| format!("expected a number, found `{}`", excerpt(&text))))
    }

    pub fn flag(&mut self, name: &str) -> Option<bool> {
        self.read(name, |text| text.to_ascii_lowercase().parse().map_err(|_| "expected true or false"))
    }

    /// These, with spaces between them, only tune the vendor's engine, or say what Baton's configuration says.
    pub fn cosmetic(&mut self, names: &str) {
        names.split_whitespace().for_each(|name| _ = self.find(name));
    }

    /// Refuses any value but these.
    pub fn only(&mut self, name: &str, values: &[&str], instead: &str) {
        let is_other = |value: &str| values.iter().all(|known| !known.eq_ignore_ascii_case(value.trim()));
        if let Some((value, at)) = self.find(name).filter(|(value, _)| is_other(value)) {
            self.refusals.push((at, format!("`{name}` is `{}`, which is not supported; {instead}", excerpt(&value))));
        }
    }

    /// Says what Baton does in its place, if the property is there.
    pub fn differs(&mut self, name: &str, how: &str) -> bool {
        let found = self.find(name).map(|(_, at)| (at, format!("`{name}` works otherwise here: {how}")));
        found.map(|difference| self.differences.push(difference)).is_some()
    }

    pub fn refuse<T>(&mut self, at: &SourceNode, message: impl Into<String>) -> Option<T> {
        self.refusals.push((at.clone(), message.into()));
        None
    }

    pub fn or_refuse<T>(&mut self, at: &SourceNode, result: Result<T, impl Display>) -> Option<T> {
        result.map_or_else(|cause| self.refuse(at, cause.to_string()), Some)
    }

    pub fn refuse_unread(&mut self) {
        for Property { name, at, .. } in self.all.drain(..).filter(|it| !it.is_read) {
            self.refusals.push((at, format!("`{name}` is not supported; remove it if the process can do without")));
        }
    }
}
