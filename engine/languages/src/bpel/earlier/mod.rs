//! BPEL4WS 1.1 and the 2004 draft, rewritten as WS-BPEL 2.0 before anything else reads them.
//!
//! Each rule applies only to syntax that 2.0 lacks, so a file may mix the editions. Vendors' attributes and elements
//! stay in place for their dialect.

mod copies;
mod handlers;

use super::tree::Element;
use baton_model::diagnostic::Severity;
use baton_xml::{Node, QName};

use super::{
    dialect::Dialect,
    document::{BPEL4WS, Construct, EXECUTABLE, Edition, is_bpel_namespace},
};

/// The process as 2.0 has it.
pub fn upgraded(root: &Node, dialect: &dyn Dialect) -> Node {
    match (Edition::of(root), dialect.repair()) {
        (Some(Edition::Bpel4ws | Edition::Draft), repair) | (Some(Edition::Executable), repair @ Some(_)) => {
            let mut process = upgrade(root);
            repair.inspect(|repair| repair(&mut process));
            process.build().unwrap_or_else(|| root.clone())
        }
        _ => root.clone(),
    }
}

fn upgrade(root: &Node) -> Element {
    let is_bpel4ws = root.namespace() == BPEL4WS;
    let upgrade = Upgrade { is_bpel4ws, namespace: if is_bpel4ws { EXECUTABLE } else { root.namespace() } };
    let mut process = Element::read(root);
    if is_bpel4ws {
        join_starts(&mut process);
    }
    upgrade.element(&mut process);
    process
}

/// How grave it is for a process of 1.1 to break a rule of 2.0. `None` if 1.1 had no such rule.
pub fn severity(code: &str, severity: Severity) -> Option<Severity> {
    match code {
        "SA00024" | "SA00046" | "SA00067" | "SA00078" | "SA00079" | "SA00080" | "SA00083" => None,
        // Without imports, nobody chose which files are read.
        "SA00001" | "SA00002" | "SA00014" | "SA00022" | "SA00047" | "SA00057" | "SA00092" => Some(Severity::Warning),
        _ => Some(severity),
    }
}

/// Where several activities start a process, whichever comes first initiates the sets that all say they initiate.
pub fn join_starts(process: &mut Element) {
    fn join(element: &mut Element) {
        let origin = &element.origin;
        let activity = origin.ancestors().find(|it| matches!(it.local_name(), "receive" | "pick" | "invoke" | "reply"));
        let is_start = origin.ancestors().nth(1).is_some_and(|it| matches!(it.local_name(), "receive" | "onMessage"))
            && activity.is_some_and(|it| it.is_set("createInstance"));
        if element.local() == "correlation" && is_start && origin.is_set("initiate") {
            element.set("initiate", "join");
        }
        element.children.iter_mut().for_each(join);
    }
    if process.origin.descendants().filter(|node| node.is_element() && node.is_set("createInstance")).count() > 1 {
        join(process);
    }
}

struct Upgrade<'a> {
    is_bpel4ws: bool,
    /// That of the result.
    namespace: &'a str,
}

impl Upgrade<'_> {
    fn name(&self, local: &str) -> QName {
        QName::new(self.namespace, local)
    }

    fn is_own(&self, element: &Element) -> bool {
        let namespace = &*element.name.namespace;
        is_bpel_namespace(namespace) || (self.is_bpel4ws && namespace == BPEL4WS)
    }

    fn element(&self, element: &mut Element) {
        let is_own = self.is_own(element);
        if is_own {
            element.name.namespace = self.namespace.into();
        }
        match element.local() {
            "from" | "to" if is_own => return self.copy_end(element),
            "from" | "to" | "literal" | "annotation" if !is_own => return element.is_data = true,
            _ => element.children.iter_mut().for_each(|child| self.element(child)),
        }
        if is_own {
            self.construct(element);
        }
        self.links(element);
    }

    fn construct(&self, element: &mut Element) {
        match &*element.name.local.clone() {
            "process" => self.process(element),
            "switch" => self.switch(element),
            "case" | "while" => to_child(element, "condition"),
            "source" => to_child(element, "transitionCondition"),
            "wait" | "onAlarm" => ["for", "until"].into_iter().for_each(|name| to_child(element, name)),
            "joinCondition" => element.text = link_variables(&element.text),
            "terminate" => element.rename("exit"),
            "compensate" if let Some(target) = element.take("scope") => {
                element.rename("compensateScope");
                element.set("target", &target);
            }
            "scope" => {
                if let Some(flag) = element.take("variableAccessSerializable") {
                    element.set("isolated", &flag);
                }
                self.termination_handler(element);
            }
            "correlation" => {
                let renamed = [("out", "request"), ("in", "response"), ("out-in", "request-response")];
                if let Some((_, pattern)) = renamed.into_iter().find(|(old, _)| element.get("pattern") == Some(old)) {
                    element.set("pattern", pattern);
                }
                if element.get("initiate") == Some("rendezvous") {
                    element.set("initiate", "join");
                }
            }
            "catch" => self.catch(element),
            "throw" => self.fault_name(element),
            "eventHandlers" => element.children.iter_mut().for_each(|handler| self.event_handler(handler)),
            "forEach" => self.scoped(element),
            _ => {}
        }
    }

    /// Partners only group partner links, and a process's own compensation handler never runs unless it is enabled.
    fn process(&self, process: &mut Element) {
        process.extract(&self.name("partners"));
        process.take("variableAccessSerializable");
        if process.get("abstractProcess") != Some("yes") {
            process.take("abstractProcess");
        }
        if process.get("enableInstanceCompensation") != Some("yes") {
            process.take("enableInstanceCompensation");
            process.extract(&self.name("compensationHandler"));
        }
    }

    fn switch(&self, switch: &mut Element) {
        switch.rename("if");
        let mut cases = switch.extract(&self.name("case")).into_iter();
        let otherwise = switch.extract(&self.name("otherwise"));
        match cases.next() {
            Some(mut first) => {
                first.take("name");
                switch.take_attributes_of(&mut first);
                switch.children.append(&mut first.children);
            }
            None => {
                switch.children.extend([switch.beside("condition").saying("false()".into()), switch.beside("empty")])
            }
        }
        for (mut branch, name) in cases.map(|it| (it, "elseif")).chain(otherwise.into_iter().map(|it| (it, "else"))) {
            branch.rename(name);
            branch.take("name");
            switch.children.push(branch);
        }
    }

    /// Of an activity, which may be a vendor's.
    fn links(&self, activity: &mut Element) {
        if matches!(activity.local(), "sources" | "targets") {
            return;
        }
        for (end, wrapper) in [("source", "sources"), ("target", "targets")] {
            let ends = activity.extract(&self.name(end));
            let Some(first) = ends.first() else { continue };
            let mut list = first.beside(wrapper);
            if let Some(condition) = (end == "target").then(|| activity.take("joinCondition")).flatten() {
                list.children.push(first.beside("joinCondition").saying(link_variables(&condition)));
            }
            list.children.extend(ends);
            activity.children.insert(0, list);
        }
        // Without a link it is never evaluated.
        activity.take("joinCondition");
    }
}

/// Moves an expression from an attribute to a child of the same name.
fn to_child(element: &mut Element, name: &str) {
    if let Some(text) = element.take(name) {
        element.children.insert(0, element.beside(name).saying(text));
    }
}

/// Writes each `getLinkStatus('name')` as `$name`.
fn link_variables(condition: &str) -> String {
    let mut pieces = condition.split("getLinkStatus");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let call = piece.trim_start().strip_prefix('(').and_then(|call| call.split_once(')'));
        let Some((link, rest)) = call else {
            text.extend(["getLinkStatus", piece]);
            continue;
        };
        if let Some(before) = text.strip_suffix(':') {
            text.truncate(before.trim_end_matches(|c: char| c.is_alphanumeric() || "-_.".contains(c)).len());
        }
        text.extend(["$", link.trim().trim_matches(['\'', '"']), " ", rest]);
    }
    text
}
