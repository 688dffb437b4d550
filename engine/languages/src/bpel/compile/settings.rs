//! Checks a process's entries in the descriptors against the process.

use std::collections::HashSet;

use baton_xml::Node;

use super::Compiler;
use crate::bpel::descriptor::{SetSetting, Setting, report};

impl Compiler<'_> {
    pub fn check_settings(&mut self) {
        let constructs = self.source.constructs();
        let mut queues = HashSet::new();
        for Setting { origin, partner_link, role, operation, destination, .. } in &self.settings.links {
            let is_named = |node: &Node, attribute| node.token(attribute) == Some(partner_link);
            let is_inbound = *role == "myRole";
            let users: &[&str] = if is_inbound { &["receive", "onMessage", "onEvent"] } else { &["invoke"] };
            let mut used =
                constructs.iter().filter(|it| users.contains(&it.local_name()) && is_named(it, "partnerLink"));
            let problem = if !self.member.partner_links().any(|it| is_named(it, "name") && it.attribute(role).is_some())
            {
                format!("the process has no partner link `{partner_link}` with `{role}`; check the name")
            } else if let Some(name) =
                operation.as_ref().filter(|name| !used.any(|it| it.token("operation") == Some(name)))
            {
                format!(
                    "no <{}> of the process has the operation `{name}` on `{partner_link}`; check the name",
                    users[0]
                )
            } else if let Some(queue) = destination.as_ref().filter(|queue| is_inbound && !queues.insert(*queue)) {
                format!("{queue} already feeds another operation; give each its own queue")
            } else {
                continue;
            };
            report(origin, problem, self.diagnostics);
        }
        for SetSetting { name, origin, .. } in &self.settings.sets {
            if !constructs.iter().any(|it| it.local_name() == "correlationSet" && it.token("name") == Some(name)) {
                report(
                    origin,
                    format!("the process has no correlation set `{name}`; check the name"),
                    self.diagnostics,
                );
            }
        }
    }
}
