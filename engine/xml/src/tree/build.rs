//! Builds a document from events. Whatever the events, the result is well-formed and declares the namespaces
//! that it uses, or `finish` reports the first thing that made that impossible.

use std::sync::Arc;

use super::{
    Document, MAX_BYTES, NodeKind,
    arena::{Arena, NO_NAMESPACE, Text},
    tag::Tag,
};
use crate::{
    excerpt,
    name::{self, QName},
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    #[error("elements nest more than {0} deep, which is the limit")]
    TooDeep(usize),
    #[error("the document is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("more than {0} namespace declarations are in scope, which is the limit")]
    TooManyNamespaces(usize),
    #[error("`{0}` is not a valid XML name")]
    InvalidName(String),
    #[error("the character U+{:04X} is not allowed in XML", u32::from(*.0))]
    InvalidCharacter(char),
    #[error("the prefix `{prefix}` cannot be bound to the namespace `{uri}`")]
    InvalidBinding { prefix: String, uri: String },
    #[error("the attribute or namespace `{0}` must follow the start of an element, before its content")]
    Misplaced(String),
    #[error("a document needs exactly one root element, and no text around it")]
    NotOneRoot,
    #[error("this edit does not apply to a node of kind {0:?}")]
    WrongKind(NodeKind),
}

/// Makes a document. After an error every call does nothing, and `finish` returns that error.
pub struct Builder {
    pub(super) arena: Arena,
    pub(super) tag: Tag,
    bytes: usize,
    error: Option<BuildError>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    pub fn new() -> Self {
        Self { arena: Arena::new(""), tag: Tag::default(), bytes: 0, error: None }
    }

    /// How much text the tree holds, which is where the text just added ends.
    pub(crate) fn stored_text(&self) -> usize {
        self.arena.tree.text.len()
    }

    /// The error that `finish` will return, if there is one so far.
    pub fn error(&self) -> Option<&BuildError> {
        self.error.as_ref()
    }

    /// Runs one event, after checking and counting the texts that it adds.
    #[inline]
    pub(super) fn step(
        &mut self,
        texts: &[&str],
        event: impl FnOnce(&mut Self) -> Result<(), BuildError>,
    ) -> &mut Self {
        if self.error.is_none() {
            self.bytes += texts.iter().map(|text| text.len() + 2).sum::<usize>();
            self.error = match texts.iter().find_map(|text| name::forbidden_char(text)) {
                Some((_, c)) => Some(BuildError::InvalidCharacter(c)),
                None if self.bytes > MAX_BYTES => Some(BuildError::TooLarge(MAX_BYTES)),
                None => event(self).err(),
            };
        }
        self
    }

    /// Starts an element, using a prefix in scope for its namespace if there is one.
    pub fn start_element(&mut self, name: &QName) -> &mut Self {
        self.start(name, None)
    }

    /// Starts an element with this prefix. The empty prefix makes its namespace the default.
    pub fn start_prefixed(&mut self, prefix: &str, name: &QName) -> &mut Self {
        self.start(name, Some(prefix))
    }

    fn start(&mut self, name: &QName, prefix: Option<&str>) -> &mut Self {
        self.step(&[], Self::flush);
        // A name that the tree has needs no checks.
        if let Some(prefix) = prefix.filter(|_| self.error.is_none())
            && let Some(known) = self.arena.known_name(prefix, name)
        {
            self.bytes += name.local.len() + prefix.len() + 4;
            (self.tag.is_pending, self.tag.known) = (true, Some(known));
            return self;
        }
        self.step(&[&name.local, prefix.unwrap_or_default()], |builder| {
            check_name(prefix.unwrap_or_default(), &name.local)?;
            builder.tag.start(prefix, name);
            Ok(())
        })
    }

    /// Declares a prefix on the element just started. The first declaration of a prefix stands.
    pub fn namespace(&mut self, prefix: &str, uri: &str) -> &mut Self {
        self.step(&[], |builder| {
            check_name(prefix, "xmlns")?;
            builder.pending(prefix).map(|tag| tag.declare(prefix, uri))
        })
    }

    /// Sets an attribute on the element just started, replacing any of the same name.
    pub fn attribute(&mut self, name: &QName, value: &str) -> &mut Self {
        self.attribute_prefixed("", name, value)
    }

    /// As [`Builder::attribute`], with the prefix to use if it is free.
    pub fn attribute_prefixed(&mut self, prefix: &str, name: &QName, value: &str) -> &mut Self {
        self.step(&[&name.local, value], |builder| {
            check_name(prefix, &name.local)?;
            if name.is("", "xmlns") {
                return Err(BuildError::InvalidName(name.to_string()));
            }
            builder.pending(&name.local).map(|tag| tag.set_attribute(prefix, name, value))
        })
    }

    fn pending(&mut self, added: &str) -> Result<&mut Tag, BuildError> {
        if self.tag.is_pending {
            Ok(self.tag.spelled_out(&self.arena))
        } else {
            Err(BuildError::Misplaced(excerpt(added)))
        }
    }

    /// Whether the element just started has the attribute. `None` if it is too late to give it one.
    pub(crate) fn has_attribute(&self, name: &QName) -> Option<bool> {
        self.tag.is_pending.then(|| self.tag.known.is_none() && self.tag.find_attribute(name).is_some())
    }

    /// Whether the element just started declares the prefix for another namespace.
    pub(crate) fn has_other_namespace(&self, prefix: &str, uri: &str) -> bool {
        self.tag.is_pending && self.tag.known.is_none() && self.tag.declared().any(|it| it.0 == prefix && it.1 != uri)
    }

    /// Whether no element is open.
    pub(crate) fn is_at_top(&self) -> bool {
        !self.tag.is_pending && self.arena.depth() == 0
    }

    pub(crate) fn set_base_uri(&mut self, uri: Option<Arc<str>>) {
        self.arena.tree.base_uri = uri;
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        if text.is_empty() {
            return self;
        }
        self.step(&[text], |builder| builder.flush().map(|()| builder.arena.text(Text::New(text), 0)))
    }

    /// Adds a comment, with a space after any hyphen that would end it early.
    pub fn comment(&mut self, text: &str) -> &mut Self {
        let text =
            line_feeds(text).replace("--", "- -").replace("--", "- -") + if text.ends_with('-') { " " } else { "" };
        self.step(&["", &text], |builder| builder.leaf(NodeKind::Comment, "", &text))
    }

    pub fn processing_instruction(&mut self, target: &str, data: &str) -> &mut Self {
        self.step(&[target, data], |builder| {
            if !name::is_ncname(target) || target.eq_ignore_ascii_case("xml") {
                return Err(BuildError::InvalidName(excerpt(target)));
            }
            let data = line_feeds(data).trim_start_matches(name::is_space).replace("?>", "? >");
            builder.leaf(NodeKind::ProcessingInstruction, target, &data)
        })
    }

    fn leaf(&mut self, kind: NodeKind, name: &str, value: &str) -> Result<(), BuildError> {
        self.flush().map(|()| self.arena.leaf(kind, NO_NAMESPACE, name, Text::New(value), 0))
    }

    /// Ends the innermost open element.
    pub fn end_element(&mut self) -> &mut Self {
        self.step(&[], |builder| builder.flush().map(|()| builder.arena.close()))
    }

    /// Ends any open elements and returns the document.
    pub fn finish(self) -> Result<Document, BuildError> {
        let document = self.finish_fragment()?;
        let top = document.node();
        if top.elements().count() != 1 || top.children().any(|child| child.kind() == NodeKind::Text) {
            return Err(BuildError::NotOneRoot);
        }
        Ok(document)
    }

    /// As [`Builder::finish`], but allows text and any number of elements at the top.
    pub fn finish_fragment(mut self) -> Result<Document, BuildError> {
        self.error.take().map_or_else(|| self.flush(), Err)?;
        while self.arena.depth() > 0 {
            self.arena.close();
        }
        Ok(self.arena.finish())
    }

    /// Stores the pending start tag.
    #[inline]
    pub(super) fn flush(&mut self) -> Result<(), BuildError> {
        if !self.tag.is_pending {
            return Ok(());
        }
        if let Some(name) = self.tag.known.take() {
            self.tag.is_pending = false;
            return self.arena.open_known(name);
        }
        let known = self.arena.tree.bindings.len();
        self.tag.store(&mut self.arena)?;
        self.count(0, known)
    }

    /// Runs something that writes to the arena and says how many bytes it has added.
    pub(super) fn counting(
        &mut self,
        write: impl FnOnce(&mut Arena) -> Result<usize, BuildError>,
    ) -> Result<(), BuildError> {
        let known = self.arena.tree.bindings.len();
        let bytes = write(&mut self.arena)?;
        self.count(bytes, known)
    }

    /// Counts the bytes, and checks and counts the bindings after those that were `known`.
    fn count(&mut self, bytes: usize, known: usize) -> Result<(), BuildError> {
        self.bytes += bytes + std::mem::take(&mut self.arena.repeated_bytes);
        for binding in &self.arena.tree.bindings[known..] {
            self.bytes += binding.prefix.len() + binding.uri.len() + 4;
            if let Some((_, c)) = name::forbidden_char(&binding.uri) {
                return Err(BuildError::InvalidCharacter(c));
            }
        }
        if self.bytes > MAX_BYTES { Err(BuildError::TooLarge(MAX_BYTES)) } else { Ok(()) }
    }
}

/// Outside text and attributes a carriage return cannot be escaped, so a parser would read it as a line feed.
fn line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn check_name(prefix: &str, local: &str) -> Result<(), BuildError> {
    match (prefix.is_empty() || name::is_ncname(prefix), name::is_ncname(local)) {
        (true, true) => Ok(()),
        (false, _) => Err(BuildError::InvalidName(excerpt(prefix))),
        (_, false) => Err(BuildError::InvalidName(excerpt(local))),
    }
}
