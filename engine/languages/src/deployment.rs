//! Turns the files of a deployment into its processes, all or nothing.
//!
//! Each process comes with just the files it depends on, and compiling those alone gives the same process.

use std::collections::HashMap;

use baton_model::{
    Channel, Process, addressable,
    bundle::Bundle,
    deployment::Deployment,
    diagnostic::{Diagnostic, Diagnostics, Position},
    library, nesting,
    process::Recipient,
    starters,
};
use baton_xml::{Document, SourceNode};

use crate::{
    bpel::{
        document::{EXECUTABLE, Edition},
        leftovers,
        project::Project,
        vendors,
    },
    compact::{self, borrowed::Borrowed, connector::Syntaxes},
};

/// Files without which a project would run otherwise than it should.
const DESCRIPTORS: [&str; 8] = [
    "baton.xml",
    "library.xml",
    "catalog.xml",
    "deploy.xml",
    "composite.xml",
    "bpel.xml",
    "fault-policies.xml",
    "fault-bindings.xml",
];

/// Compiles every process among the bundle's own files. The error holds all that was found, warnings included.
pub fn compile(bundle: &Bundle, syntaxes: &Syntaxes) -> Result<Deployment, Vec<Diagnostic>> {
    build(bundle, None, syntaxes)
}

/// With `only`, any other WS-BPEL process is there just as a partner of the one so named.
fn build(bundle: &Bundle, only: Option<&str>, syntaxes: &Syntaxes) -> Result<Deployment, Vec<Diagnostic>> {
    let mut diagnostics = Diagnostics::default();
    let sifted =
        only.is_none().then(|| leftovers::without(bundle, &bpel_processes(bundle), &mut diagnostics)).flatten();
    let bundle = sifted.as_ref().unwrap_or(bundle);
    let planned = only.is_none().then(|| vendors::prepare(bundle, &mut diagnostics)).flatten();
    let bundle = planned.as_ref().unwrap_or(bundle);
    let mut unreadable = Vec::new();
    let (mut processes, mut names, mut project) = (Vec::new(), Vec::new(), Project::default());
    for (file, content) in bundle.files_of(None) {
        let root = match Document::parse(content) {
            Ok(document) => document.root_element(),
            Err(error) => {
                let is_process = extension(file) == "bpel" || opens_like_a_process(content);
                if is_process || extension(file) == "xml" {
                    let is_needed = is_process || DESCRIPTORS.iter().any(|name| file.rsplit('/').next() == Some(name));
                    unreadable.push((file, error.position, "malformedXml", error.message, is_needed));
                }
                continue;
            }
        };
        if root.is(library::NAMESPACE, "library") {
            let message = "a library is deployed by itself, with `baton deploy` or a PUT to /api/v1/libraries/NAME; \
                           leave its folder out here";
            diagnostics.error(file, root.position(), "misplacedLibrary", message);
        }
        if root.local_name() != "process" && root.namespace() != compact::NAMESPACE {
            project.add_other(file, &root, &mut diagnostics);
        } else if Edition::of(&root).is_some() {
            project.add_process(file, root);
        } else if root.namespace() == compact::NAMESPACE {
            names.extend(root.attribute("name").map(|name| (name.to_owned(), SourceNode::new(file, root.clone()))));
            processes.extend(compact::compile(bundle, file, &root, syntaxes, &mut diagnostics));
        } else {
            let is_needed = extension(file) == "bpel" || root.namespace().contains("baton");
            unreadable.push((
                file,
                root.position(),
                "unknownNamespace",
                unknown_namespace(root.namespace()),
                is_needed,
            ));
        }
    }
    for (file, position, code, message, is_needed) in unreadable {
        match is_needed || !project.is_vendors(file) {
            true => diagnostics.error(file, position, code, message),
            false => diagnostics.warning(
                file,
                position,
                "passedOver",
                format!("this is passed over, as another tool's file: {message}"),
            ),
        }
    }
    let (more_names, more_processes) = project.compile(bundle, only, &Borrowed(syntaxes), &mut diagnostics);
    names.extend(more_names);
    processes.extend(more_processes);
    check_duplicates(names, &mut diagnostics);
    processes.sort_by(|one, other| one.process.file.cmp(&other.process.file));
    processes.iter_mut().for_each(|definition| bundle.complete(&mut definition.sources));
    if only.is_none() {
        baton_model::soap_paths::check_together(
            processes.iter().map(|definition| &definition.process),
            &mut diagnostics,
        );
        starters::check(processes.iter().map(|definition| &definition.process), [], &mut diagnostics);
        processes.iter().for_each(|definition| check_names(&definition.process, &mut diagnostics));
    }
    if processes.is_empty() && diagnostics.error_count() == 0 {
        let file = bundle.files_of(None).next().map_or("", |(file, _)| file);
        let message = format!(
            "the deployment has no process; expected a WS-BPEL file, or one whose root is <process xmlns=\"{}\">",
            compact::NAMESPACE
        );
        diagnostics.error(file, Position::START, "noProcess", message);
    }
    match diagnostics.error_count() {
        0 => Ok(Deployment { processes, warnings: diagnostics.into_sorted() }),
        _ => Err(diagnostics.into_sorted()),
    }
}

fn check_duplicates(mut names: Vec<(String, SourceNode)>, diagnostics: &mut Diagnostics) {
    names.sort_by(|one, other| one.1.file.cmp(&other.1.file));
    let mut files_by_name = HashMap::new();
    for (name, SourceNode { file, node }) in names.iter().filter(|(name, _)| !name.is_empty()) {
        if let Some(other) = files_by_name.insert(name, file) {
            let message = format!("{other} also defines a process named `{name}`; rename or remove one");
            diagnostics.error(file, node.position(), "duplicateProcess", message);
        }
    }
}

/// Refuses `.` and `..`, which a stored process may have.
fn check_names(process: &Process, diagnostics: &mut Diagnostics) {
    let sources = process.inbounds.iter().flat_map(|inbound| &inbound.channels).map(|channel| {
        let (Channel::Operation(name) | Channel::Queue(name) | Channel::Topic(name)) = channel;
        addressable::check(name)
    });
    let recipients = process.recipients.iter().map(|recipient| match recipient {
        Recipient::Destination(to) => addressable::check_destination(to),
        _ => Ok(()),
    });
    let schedules = process.schedules.iter().map(|schedule| addressable::check(&schedule.name));
    let mut all = sources.chain(recipients).chain(schedules).chain([addressable::check(&process.name)]);
    if let Some(cause) = all.find_map(Result::err) {
        let message = format!("for the process and its operations, queues, topics and schedules, {cause}");
        diagnostics.error(&process.file, Position::START, "invalidName", message);
    }
}

/// Compiles a process again from its [sources](baton_model::deployment::Definition::sources), whatever the limit on
/// nesting has become.
pub fn recompile(sources: &Bundle, name: &str, syntaxes: &Syntaxes) -> Result<Process, Vec<Diagnostic>> {
    let Deployment { processes, warnings } = nesting::lifted(|| build(sources, Some(name), syntaxes))?;
    crate::untyped::log(name, &warnings);
    processes.into_iter().map(|definition| definition.process).find(|process| &*process.name == name).ok_or_else(|| {
        let mut diagnostics = Diagnostics::default();
        diagnostics.error("", Position::START, "noProcess", format!("these files define no process named `{name}`"));
        diagnostics.into_sorted()
    })
}

/// What a deployment would say of one stored process, if its own files had these libraries beside them.
pub fn recheck(bundle: &Bundle, name: &str, syntaxes: &Syntaxes) -> Vec<Diagnostic> {
    build(bundle, Some(name), syntaxes).map_or_else(|found| found, |deployment| deployment.warnings)
}

/// Of a `<process>` that is in neither language.
fn unknown_namespace(namespace: &str) -> String {
    let found = if namespace.is_empty() { "none".to_owned() } else { format!("`{namespace}`") };
    let compact = compact::NAMESPACE;
    format!("expected <process xmlns=\"{compact}\">, or `{EXECUTABLE}` for WS-BPEL, but its namespace is {found}")
}

fn extension(file: &str) -> String {
    file.rsplit('.').next().unwrap_or_default().to_ascii_lowercase()
}

fn bpel_processes(bundle: &Bundle) -> Vec<SourceNode> {
    let candidates = bundle.files_of(None).filter(|(_, content)| opens_like_a_process(content));
    let roots = candidates
        .filter_map(|(file, content)| Some(SourceNode::new(file, Document::parse(content).ok()?.root_element())));
    roots.filter(|root| Edition::of(&root.node).is_some()).collect()
}

fn opens_like_a_process(content: &[u8]) -> bool {
    let text = baton_xml::decode(content, None).unwrap_or_else(|_| String::from_utf8_lossy(content).into_owned());
    let mut rest = text.trim_start();
    while let Some(close) = [("<?", "?>"), ("<!--", "-->"), ("<!", ">")].iter().find(|(open, _)| rest.starts_with(open))
    {
        rest = rest.split_once(close.1).map_or("", |(_, after)| after.trim_start());
    }
    let name = rest.strip_prefix('<').and_then(|tag| tag.split([' ', '\t', '\r', '\n', '>', '/']).next());
    name.and_then(|name| name.rsplit(':').next()) == Some("process")
}
