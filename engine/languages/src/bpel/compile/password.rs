//! A `Security` header that the WSDL binds as a part. Its password is stored only for a process that may read it.

use baton_model::soap::shape::MessageShape;
use baton_xml::Node;

use super::Compiler;

/// The elements that declare or fill the variable that they name.
const FILLING: [&str; 4] = ["variable", "receive", "onMessage", "onEvent"];

impl Compiler<'_> {
    /// Whether a request has such a part, and nothing in the process can read it. It warns where something can.
    pub(super) fn can_hide_password(&mut self, link: &Node, message: &MessageShape) -> bool {
        let is_security = |local: &str, namespace: &str| local == "Security" && namespace.contains("secext");
        let Some(part) = message.parts.iter().find(|it| is_security(&it.root.local, &it.root.namespace)) else {
            return false;
        };
        let nodes = Vec::from_iter(link.document().node().descendants().flat_map(|it| it.attributes().chain([it])));
        let receiving = nodes.iter().filter(|it| FILLING[1..].contains(&it.local_name()));
        let on_link = receiving.filter(|it| it.token("partnerLink") == link.token("name"));
        let variables = Vec::from_iter(on_link.filter_map(|it| it.token("variable")));
        let may_read =
            |node: &Node| names_part(node, &part.name) || variables.iter().any(|variable| takes_whole(node, variable));
        if !nodes.iter().filter(|node| !node.is_element()).any(may_read) {
            return true;
        }
        let message = format!(
            "the process may read the part `{}`, so its password is stored and shown in history; to have Baton check \
             and remove it, give `{}` security=\"usernameToken\" in baton.xml, or \"none\" to keep it",
            part.name,
            link.token("name").unwrap_or_default()
        );
        self.warning(link, "storedPassword", message);
        false
    }
}

/// In an attribute or in an expression.
fn names_part(node: &Node, part: &str) -> bool {
    let text = node.value().trim();
    (node.local_name() == "part" && text == part)
        || ['.', '\'', '"'].iter().any(|before| text.contains(&format!("{before}{part}")))
}

/// Whether it names the variable otherwise than to fill it, or to choose one of its parts.
fn takes_whole(node: &Node, variable: &str) -> bool {
    let (text, holder) = (node.value().trim(), node.parent());
    if text == variable && node.local_name().to_ascii_lowercase().ends_with("variable") {
        return holder.is_some_and(|it| !FILLING.contains(&it.local_name()) && it.attribute("part").is_none());
    }
    text.match_indices(variable).any(|(at, _)| {
        let (before, after) = (text[..at].trim_end(), &text[at + variable.len()..]);
        match before.strip_suffix(['\'', '"']).map(|it| it.trim_end_matches(['(', ' '])) {
            Some(call) => {
                let has_part = after.trim_start_matches(['\'', '"', ' ']).starts_with(',');
                after.starts_with(['\'', '"']) && !(has_part && call.ends_with("getVariableData"))
            }
            None => before.ends_with('$') && !after.starts_with(|c: char| c == '.' || c.is_alphanumeric()),
        }
    })
}
