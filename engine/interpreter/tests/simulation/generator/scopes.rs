//! Scopes and their handlers.
//!
//! A scope marks the `begin` and `end` of its body, and that it has been `left`. Its handlers begin with `caught`,
//! `stopped` and `undo`, and mark `undone` if they have compensated everything inside.

use super::{Generator, Site, links::around, sequence};
use crate::{
    script::{Group, ROOT, Role, ScopeFacts},
    syntax::{Language, Type},
};

impl Generator {
    pub(super) fn process(&mut self, place: &Site) -> String {
        let body = self.block(place) + &self.basic(place);
        let (mut variables, mut handlers) = (String::new(), String::new());
        if self.one_in(3) {
            handlers += &self.fault_handlers(ROOT, place);
        }
        if self.one_in(4) {
            handlers += &self.event_handlers(place, &mut variables);
        }
        self.language.process(&variables, &handlers, &body)
    }

    /// A scope that only declares variables.
    pub(super) fn holder(
        &mut self,
        place: &Site,
        variables: &str,
        body: impl FnOnce(&mut Self, &Site) -> String,
    ) -> String {
        let (name, group) = (self.name(), Group { name: self.id("h"), level: place.level });
        let body = body(self, &Site { group, ..place.clone() });
        format!("\n<scope{name}>{}{}</scope>", self.language.variables(variables), sequence(&body))
    }

    pub(super) fn scope(&mut self, outer: &Site, link_ends: &str) -> String {
        let (language, id, token) = (self.language, self.id("s"), self.id("t"));
        let is_isolated = !outer.is_isolated && self.one_in(3);
        let place = Site {
            token: token.clone(),
            group: Group { name: id.clone(), level: outer.level },
            is_isolated: outer.is_isolated || is_isolated,
            ..outer.clone()
        };
        let body = self.mark("begin", &id, &place) + &self.block(&place) + &self.mark("end", &id, &place);
        let mut variables = language.variable(&token, Type::Text, &format!("${}", outer.token));
        // The standard forbids the handler where it could never run.
        let can_be_undone = !(self.one_in(4) || outer.in_handler && language == Language::Bpel);
        let handlers = [
            self.one_in(2).then(|| self.fault_handlers(&id, &place)),
            can_be_undone.then(|| {
                let place = Site { no_sources: self.pending.len(), in_catch: false, ..place.clone() };
                around("compensationHandler", self.handler("undo", &id, &place))
            }),
            self.one_in(3).then(|| {
                let place = Site { in_catch: false, ..place.clone() };
                around("terminationHandler", self.handler("stopped", &id, &place))
            }),
            self.one_in(3).then(|| self.event_handlers(&place, &mut variables)),
        ];
        let handlers = handlers.into_iter().flatten();
        let handlers: String = handlers.filter(|text| text.contains("<source ") || !self.edited_one_in(12)).collect();
        let facts = ScopeFacts { group: outer.group.clone(), block: outer.block, can_be_undone, is_isolated };
        self.script.scopes.insert(id.clone(), facts);
        let isolated = if is_isolated { r#" isolated="yes""# } else { "" };
        let protected = if self.one_in(5) { language.either(r#" interruptible="no""#, "") } else { "" };
        format!(
            "\n<scope name=\"{id}\"{isolated}{protected}>{link_ends}{}{handlers}{}</scope>{}",
            language.variables(&variables),
            sequence(&body),
            self.mark("left", &id, outer)
        )
    }

    fn fault_handlers(&mut self, scope: &str, place: &Site) -> String {
        let body = self.handler("caught", scope, &Site { in_catch: true, ..place.clone() });
        let fault = self.rng.choice(["", "", "timeout", "callFailed", "expressionFailed"]).unwrap();
        match self.language.either(fault, "") {
            "" => format!("<faultHandlers><catchAll>{body}</catchAll></faultHandlers>"),
            fault => format!(r#"<faultHandlers><catch faultName="{fault}">{body}</catch></faultHandlers>"#),
        }
    }

    fn handler(&mut self, kind: &str, scope: &str, place: &Site) -> String {
        let (id, name) = (self.id("f"), self.name());
        let group = Group { name: id.clone(), level: place.level };
        let place = Site {
            depth: place.depth.min(1),
            group,
            in_handler: true,
            no_targets: self.pending.len(),
            ..place.clone()
        };
        let mut body = self.mark(kind, scope, &place);
        let inside = self.script.scopes.iter().find(|(_, facts)| facts.group.name == scope && facts.can_be_undone);
        match (inside.map(|(target, _)| target.clone()), self.rng.u32(..6)) {
            // An edit may take away the handler that a target must have.
            (Some(target), 0) if !self.script.is_named => {
                body += &format!(r#"<compensateScope target="{target}"/>"#);
                self.script.targeted.insert(scope.into());
            }
            (_, 0..4) => {
                body += &format!("<compensate{name}/>{}", self.mark("undone", &format!("{scope}.{id}"), &place))
            }
            _ => {}
        }
        if self.rng.bool() {
            body += &self.block(&place);
        }
        sequence(&body)
    }

    /// Adds what they need to the scope's `variables`.
    fn event_handlers(&mut self, place: &Site, variables: &mut String) -> String {
        let (language, id, token) = (self.language, self.id("e"), self.id("t"));
        let group = Group { name: id.clone(), level: place.level + 1 };
        let inner =
            Site { depth: place.depth.min(1), group, in_catch: false, in_handler: false, ..self.within(place, &token) };
        let block = self.block(&inner);
        let (open, body, close) = if self.rng.bool() {
            let (replies, name) = (self.rng.bool(), self.name());
            let operation = self.operation(Role::Optional, replies);
            let tag = language.assign(&format!(r#" name="{token}""#), &token, &language.tagged(&place.token, &id));
            let reply = if replies { language.reply(&name, &operation, &id) } else { String::new() };
            let open = language.inbound("onEvent", language.either("", r#" messageType="s:M""#), &operation, &id);
            (open, tag + &block + &reply, "</onEvent>")
        } else {
            *variables += &language.variable(&id, Type::Counter, "");
            let (kind, least) = self.rng.choice([("for", 0), ("repeatEvery", 2)]).unwrap();
            let open = language.timer("onAlarm", "", kind, self.seconds(least));
            (open, self.count(&id, &token, &place.token) + &block, "</onAlarm>")
        };
        let (name, own) = (self.name(), language.variables(&language.variable(&token, Type::Text, "")));
        format!("<eventHandlers>{open}<scope{name}>{own}{}</scope>{close}</eventHandlers>", sequence(&body))
    }
}
