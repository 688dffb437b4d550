//! The earlier forms of `from` and `to`: expressions and queries in attributes, and a literal without its wrapper.

use std::mem;

use super::Upgrade;
use crate::bpel::tree::Element;

/// With one of these a `from` is no literal.
const SELECTING: [&str; 4] = ["variable", "partnerLink", "expression", "opaque"];

impl Upgrade<'_> {
    pub(super) fn copy_end(&self, end: &mut Element) {
        let is_syntax = |child: &Element| {
            self.is_own(child) && matches!(child.local(), "literal" | "query" | "expression" | "documentation")
        };
        let is_selecting = SELECTING.iter().any(|name| end.get(name).is_some());
        let is_content = |child: &Element| !is_selecting && !is_syntax(child) && child.local() != "annotation";
        let is_bare = match self.is_bpel4ws {
            true => !is_selecting && !end.children.iter().any(is_syntax),
            false => {
                end.text.trim().is_empty() && !end.children.iter().any(is_syntax) && end.children.iter().any(is_content)
            }
        };
        if end.local() == "from" && is_bare {
            let content: Vec<_> = end.children.extract_if(.., |child| is_content(child)).collect();
            let text = mem::take(&mut end.text);
            end.children.push(end.beside("literal").saying(text).holding(content));
        }
        for child in &mut end.children {
            child.is_data = !self.is_own(child);
            if !child.is_data {
                child.name.namespace = self.namespace.into();
                child.children.iter_mut().for_each(|content| content.is_data = true);
            }
        }
        if let Some(expression) = end.take("expression") {
            end.text = expression;
        }
        let wrapper =
            if end.get("variable").is_some() || end.get("partnerLink").is_some() { "expression" } else { "query" };
        for mut inner in
            ["expression", wrapper].into_iter().flat_map(|it| end.extract(&self.name(it))).collect::<Vec<_>>()
        {
            if let Some(language) = inner.take("expressionLanguage").or_else(|| inner.take("queryLanguage")) {
                end.set("expressionLanguage", &language);
            }
            end.text = inner.text;
        }
        if let Some(query) = end.take("query").filter(|query| !query.trim().is_empty()) {
            end.children.push(end.beside("query").saying(query));
        }
        if end.get("part") == Some("") {
            end.take("part");
        }
    }
}
