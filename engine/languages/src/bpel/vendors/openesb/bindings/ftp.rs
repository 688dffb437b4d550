//! The FTP binding, on an endpoint that is named after the server's host.

use super::{Bound, file::name_pattern};
use crate::bpel::compile::adapter::{
    Adapter, Attributes, Field, Properties, Transport, Write,
    names::{self, FileName, Piece},
};

/// The properties that name a file, for `ftp:message` and for `ftp:transfer`.
const READ: [&str; 2] = ["org.glassfish.openesb.ftp.msg.get.file", "org.glassfish.openesb.ftp.trans.get.file"];
const WRITTEN: [&str; 2] = ["org.glassfish.openesb.ftp.msg.put.file", "org.glassfish.openesb.ftp.trans.put.file"];
const MOVED: &str = "a file that has been read is in the subfolder `done`";

pub fn adapter(bound: &Bound, properties: &mut Properties) -> Option<Adapter> {
    let at = &bound.origin;
    let url = bound.address.as_ref().and_then(|address| address.node.token("url")).unwrap_or_default();
    let host = url.rsplit(['@']).next().unwrap_or_default().trim_start_matches("ftp://").split([':', '/']).next();
    let endpoint = names::endpoint(&format!("ftp-{}", host.unwrap_or_default()));
    let element = bound.input.as_ref().or_else(|| properties.refuse(at, "its input has no <ftp:message>; add one"))?;
    properties.add_attributes(element);
    properties.cosmetic("fileType messageCorrelate stage protect");
    properties.only("forwardAsAttachment", &["false"], "remove it, and the part holds the content");
    let mut input = bound.payload(&bound.request, "part", properties)?;
    input.encoding = properties.text("characterEncoding").filter(|name| !name.eq_ignore_ascii_case("UTF-8"));
    if let Some(name) = &input.encoding {
        properties.or_refuse(at, baton_xml::Charset::named(name))?;
    }
    let every = properties.number::<u64>("pollIntervalMillis").filter(|millis| *millis > 0);
    let is_transfer = element.node.local_name() == "transfer";
    let transport = if bound.is_inbound {
        let mut attributes = if is_transfer { received(bound, properties)? } else { inbox(bound, properties)? };
        attributes.extend([("endpoint", endpoint)].into_iter().chain(every.map(|it| ("every", format!("{it}ms")))));
        Transport::Source([attributes, input.whole_file()].concat())
    } else {
        let (folder, name, mode) = if is_transfer { sent(bound, properties)? } else { request(bound, properties)? };
        Transport::Write(Write {
            endpoint: Some(endpoint),
            folder,
            name,
            mode,
            end: String::new(),
            overrides: ["", WRITTEN[usize::from(is_transfer)]],
        })
    };
    let aliases = vec![(READ[usize::from(is_transfer)], Field::property("fileName"))];
    Some(Adapter { aliases, ..Adapter::new(at.clone(), transport, input) })
}

/// The folder in which a repository has its requests, and how their names begin.
fn repository(bound: &Bound, properties: &mut Properties) -> Option<(String, String)> {
    properties.cosmetic("messageNamePrefixOB");
    let folder = format!("{}/inbox", properties.required("messageRepository", &bound.origin)?);
    Some((names::folder(&folder, true), properties.text("messageNamePrefixIB").unwrap_or("req.".into())))
}

fn inbox(bound: &Bound, properties: &mut Properties) -> Option<Attributes> {
    let (folder, prefix) = repository(bound, properties)?;
    properties.cosmetic("messageName");
    let after = if properties.flag("archive") == Some(false) { "delete" } else { "move" };
    Some(vec![("directory", folder), ("pattern", prefix + "*"), ("after", after.to_owned())])
}

fn request(bound: &Bound, properties: &mut Properties) -> Option<(String, FileName, &'static str)> {
    let (folder, prefix) = repository(bound, properties)?;
    properties.cosmetic("archive");
    let name = properties.text("messageName").unwrap_or("%u".into());
    Some((folder, properties.or_refuse(&bound.origin, pattern(&(prefix + &name)))?, "create"))
}

/// Here `%d` and `%t` are not what they are in the file binding.
fn pattern(name: &str) -> Result<FileName, String> {
    match name.split('%').skip(1).all(|piece| piece.starts_with('u')) {
        true => name_pattern(name),
        false => Err(format!("`{name}` has a marker other than `%u`; use that one")),
    }
}

fn split(path: &str) -> (String, &str) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    (names::folder(folder, true), name)
}

fn received(bound: &Bound, properties: &mut Properties) -> Option<Attributes> {
    properties.cosmetic(
        "sendTo sendToHasPatterns append preSendCommand preSendLocation preSendLocationHasPatterns postSendCommand \
         postSendLocation postSendLocationHasPatterns preReceiveLocation preReceiveLocationHasPatterns \
         postReceiveLocationHasPatterns",
    );
    let path = properties.required("receiveFrom", &bound.origin)?;
    let (folder, name) = split(&path);
    let is_expression = properties.flag("receiveFromHasRegexs") == Some(true);
    let pattern =
        if is_expression { properties.or_refuse(&bound.origin, names::wildcards(name))? } else { name.to_owned() };
    properties.only("preReceiveCommand", &["NONE", "RENAME"], "copy the file with `copyFile` in the compact language");
    let is_claimed = properties.text("preReceiveCommand").is_some_and(|it| it == "RENAME");
    let after = match properties.text("postReceiveCommand").as_deref() {
        Some("DELETE") => "delete",
        Some("RENAME") if properties.differs("postReceiveLocation", MOVED) => "move",
        _ if is_claimed => "move",
        _ => "keep",
    };
    properties.cosmetic("postReceiveLocation");
    Some(vec![("directory", folder), ("pattern", pattern), ("after", after.to_owned())])
}

fn sent(bound: &Bound, properties: &mut Properties) -> Option<(String, FileName, &'static str)> {
    properties.cosmetic(
        "receiveFrom receiveFromHasRegexs preReceiveCommand preReceiveLocation preReceiveLocationHasPatterns \
         postReceiveCommand postReceiveLocation postReceiveLocationHasPatterns sendToHasPatterns \
         preSendLocationHasPatterns postSendLocationHasPatterns",
    );
    let mut path = properties.required("sendTo", &bound.origin)?;
    properties.only("postSendCommand", &["NONE", "RENAME"], "remove it");
    // Baton's files appear whole anyway, so they are written where they would be moved to.
    let is_staged = properties.text("postSendCommand").is_some_and(|it| it == "RENAME");
    if let Some(last) = properties.text("postSendLocation").filter(|_| is_staged) {
        path = last.replace("%f", split(&path).1);
    }
    let (folder, name) = split(&path);
    let name = properties.or_refuse(&bound.origin, pattern(name))?;
    let is_protected = properties.text("preSendCommand").is_some_and(|it| it != "NONE")
        && properties.differs("preSendLocation", "a file that is there is never moved aside, and the write fails");
    properties.cosmetic("preSendLocation");
    let mode = match properties.flag("append") {
        Some(true) => "append",
        _ if is_protected || name.0.iter().any(|piece| matches!(piece, Piece::Uuid)) => "create",
        _ => "replace",
    };
    Some((folder, name, mode))
}
