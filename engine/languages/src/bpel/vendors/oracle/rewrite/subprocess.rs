//! `bpelx:call`: the subprocess is written out in its place, as a scope that sees only its arguments and the names of
//! the process.

use std::{collections::HashMap, mem};

use baton_model::bundle::Bundle;
use baton_xml::{Document, Node, SourceNode};

use super::{Writer, data::child, is_preamble, is_standard};
use crate::bpel::{
    document::Construct,
    vendors::oracle::names::{BPELX, NOTE},
};

/// Each call is a copy, so calls within calls multiply.
const MOST_CALLS: usize = 2000;
const DEEPEST_CALL: usize = 20;

/// Of the scope that a subprocess has become: each name inside it, with the name outside that it stands for.
pub fn arguments(scope: &Node) -> Option<Vec<(&str, &str)>> {
    Some(scope.attribute_ns(NOTE, "arguments")?.split_whitespace().filter_map(|pair| pair.split_once('=')).collect())
}

fn target(call: &Node) -> &str {
    call.token("target").and_then(|name| name.rsplit(':').next()).unwrap_or_default()
}

fn inline(call: &Node) -> Option<Node> {
    let root = call.lineage().last()?;
    root.elements_named(BPELX, "inlineSubProcess").find(|it| it.token("name") == Some(target(call)))
}

/// Of those with its name, one in its namespace, and then the one nearest to the process.
fn called<'s>(call: &Node, among: &'s [SourceNode], process: &str) -> Option<&'s SourceNode> {
    let namespace = call.qname("target").unwrap_or_default().namespace;
    among.iter().filter(|it| it.node.token("name") == Some(target(call))).max_by_key(|it| {
        let shared = it.file.bytes().zip(process.bytes()).take_while(|(one, other)| one == other).count();
        (it.node.target_namespace() == &*namespace, shared, it.file.clone())
    })
}

/// The standalone subprocesses that a process calls, directly or not.
pub fn standalone(process: &SourceNode, bundle: &Bundle) -> Vec<SourceNode> {
    let calls =
        |root: &Node| Vec::from_iter(root.descendants().filter(|it| it.is(BPELX, "call") && inline(it).is_none()));
    let (mut pending, mut found) = (calls(&process.node), Vec::<SourceNode>::new());
    let files = bundle.files_of(None).filter(|(file, _)| file.ends_with(".sbpel") && !pending.is_empty());
    let parsed =
        files.filter_map(|(file, text)| Some(SourceNode::new(file, Document::parse(text).ok()?.root_element())));
    let all = Vec::from_iter(parsed);
    while let Some(call) = pending.pop() {
        if let Some(new) = called(&call, &all, &process.file).filter(|new| found.iter().all(|it| it.file != new.file)) {
            pending.extend(calls(&new.node));
            found.push(new.clone());
        }
    }
    found
}

fn declarations(holder: &Node, list: &str) -> Vec<Node> {
    holder.elements().filter(|it| is_standard(it, &[list])).flat_map(|list| list.members()).collect()
}

fn name_of(element: &Node) -> &str {
    element.token("name").unwrap_or_default()
}

/// How a call passes its parameters.
#[derive(Default)]
struct Passing {
    /// As for [`arguments`].
    names: Vec<(String, String)>,
    links: HashMap<String, String>,
    /// Those that are copied, each with the declaration of its variable.
    copied: Vec<(Node, Node)>,
    /// The declarations that the arguments stand in for.
    replaced: Vec<Node>,
}

fn copy_name(parameter: &Node) -> String {
    format!("{}-argument", name_of(parameter))
}

impl Writer<'_> {
    pub(super) fn call(&mut self, call: &Node, with_links: bool) {
        self.start("scope", call);
        self.keep(call, &["name", "suppressJoinFailure"]);
        if with_links {
            self.links_of(call);
        }
        match self.callee(call).and_then(|callee| Ok((self.passing(call, &callee)?, callee))) {
            Ok((passing, callee)) => {
                self.copies(call, &passing.copied);
                self.subprocess(&callee, passing);
                self.out.end_element();
            }
            Err(why) => {
                self.error(call, why);
                self.leaf("empty", call);
            }
        }
        self.out.end_element();
    }

    fn callee(&mut self, call: &Node) -> Result<Node, String> {
        let (name, found) = (target(call), called(call, &self.standalone, &self.process.file));
        let callee = inline(call).or_else(|| found.map(|it| it.node.clone())).ok_or_else(|| {
            format!("there is no subprocess `{name}`; add its .sbpel file, or a <bpelx:inlineSubProcess> of that name")
        })?;
        self.calls += 1;
        if self.called.contains(&callee) {
            Err(format!(
                "the subprocess `{name}` calls itself, which is not supported; use a <while>, or <invoke> a process"
            ))
        } else if self.calls > MOST_CALLS || self.called.len() == DEEPEST_CALL {
            Err(format!(
                "subprocesses are called at more than {MOST_CALLS} places or {DEEPEST_CALL} deep; make one a process"
            ))
        } else {
            Ok(callee)
        }
    }

    fn passing(&self, call: &Node, callee: &Node) -> Result<Passing, String> {
        let mut passing = Passing::default();
        let (variables, links) = (declarations(callee, "variables"), declarations(callee, "partnerLinks"));
        for parameter in call.descendants().filter(|it| it.is(BPELX, "param")) {
            let (name, given) = (name_of(&parameter), parameter.token("partnerLink").or(parameter.token("variable")));
            let declared = variables.iter().chain(&links).find(|it| name_of(it) == name).ok_or_else(|| {
                format!("the subprocess `{}` has no variable or partner link `{name}`; check the name", target(call))
            })?;
            passing.replaced.push(declared.clone());
            let is_whole = parameter.attribute("part").is_none() && child(&parameter, "query").is_none();
            match given {
                Some(given) if declared.local_name() == "partnerLink" => {
                    let given = self.links.get(given).map_or(given, String::as_str);
                    passing.links.insert(name.to_owned(), given.to_owned());
                }
                Some(given) if is_whole && parameter.flag("copyByValue") == Some(false) => {
                    passing.names.push((name.to_owned(), given.to_owned()));
                }
                _ => {
                    passing.names.push((name.to_owned(), copy_name(&parameter)));
                    passing.copied.push((parameter.clone(), declared.clone()));
                }
            }
        }
        // One that is inline in a standalone subprocess sees the names of that.
        if let Some(around) = callee.parent().filter(|it| it.is_element() && *it != self.process.node) {
            let seen =
                ["variables", "partnerLinks", "correlationSets"].into_iter().flat_map(|it| declarations(&around, it));
            passing.names.extend(seen.map(|it| (name_of(&it).to_owned(), name_of(&it).to_owned())));
            passing.links = self.links.clone().into_iter().chain(passing.links).collect();
        }
        passing.names.extend(passing.links.values().map(|link| (link.clone(), link.clone())));
        Ok(passing)
    }

    /// Declares the copies, and starts the sequence that makes them.
    fn copies(&mut self, call: &Node, copied: &[(Node, Node)]) {
        if copied.is_empty() {
            return self.start("sequence", call);
        }
        self.start("variables", call);
        for (parameter, declaration) in copied {
            self.start("variable", declaration);
            self.set("name", &copy_name(parameter));
            self.keep(declaration, &["messageType", "type", "element"]);
            self.out.end_element();
        }
        self.out.end_element();
        self.start("sequence", call);
        self.start("assign", call);
        for (parameter, _) in copied {
            self.start("copy", parameter);
            self.note("operation", "pass");
            self.end("from", child(parameter, "from").as_ref().unwrap_or(parameter));
            self.start("to", parameter);
            self.set("variable", &copy_name(parameter));
            self.out.end_element().end_element();
        }
        self.out.end_element();
    }

    fn subprocess(&mut self, callee: &Node, passing: Passing) {
        self.start("scope", callee);
        self.keep(callee, &["name", "suppressJoinFailure", "exitOnStandardFault", "isolated"]);
        self.note(
            "arguments",
            &Vec::from_iter(passing.names.iter().map(|(own, given)| format!("{own}={given}"))).join(" "),
        );
        let links = mem::replace(&mut self.links, passing.links);
        self.called.push(callee.clone());
        for member in callee.elements().filter(|it| !is_preamble(it)) {
            if !is_standard(&member, &["variables", "partnerLinks"]) {
                self.node(&member);
                continue;
            }
            let own = Vec::from_iter(member.members().filter(|it| !passing.replaced.contains(it)));
            if !own.is_empty() {
                self.open(&member);
                own.iter().for_each(|it| self.node(it));
                self.out.end_element();
            }
        }
        self.called.pop();
        self.links = links;
        self.out.end_element();
    }
}
