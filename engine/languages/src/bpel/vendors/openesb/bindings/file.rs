//! The file binding, on the folders of `--files`.

use std::sync::Arc;

use baton_model::excerpt;

use super::Bound;
use crate::bpel::compile::adapter::{
    Adapter, Field, Format, Properties, Transport, Write,
    names::{self, FileName, Piece},
};

/// A name with markers: `%d` and `%{counter}` for a number, `%u` for a UUID, and `%t` for the time.
pub fn name_pattern(text: &str) -> Result<FileName, String> {
    let mut pieces = text.split('%');
    let mut name = vec![Piece::Text(pieces.next().unwrap_or_default().to_owned())];
    for piece in pieces {
        let (marker, rest) = match piece.strip_prefix('{').and_then(|it| it.split_once('}')) {
            Some((_, rest)) => ("d", rest),
            None => piece.split_at_checked(1).unwrap_or_default(),
        };
        name.push(match marker {
            "d" => Piece::Number,
            "u" => Piece::Uuid,
            "t" => Piece::time("yyyyMMdd-HH-mm-ss-SSS")?,
            _ => return Err(format!("`{}` has the marker `%{marker}`; use `%d`, `%u` or `%t`", excerpt(&text))),
        });
        name.push(Piece::Text(rest.to_owned()));
    }
    Ok(FileName(name))
}

pub fn adapter(bound: &Bound, properties: &mut Properties) -> Option<Adapter> {
    let mut adapter = one_way(bound, properties)?;
    if let Some(response) = bound.response.clone().filter(|_| bound.is_inbound) {
        let answer = Bound { input: bound.output.clone(), request: response, is_inbound: false, ..bound.clone() };
        let mut own = Properties::default();
        adapter.reply = one_way(&answer, &mut own).map(Arc::new);
        own.refuse_unread();
        properties.refusals.append(&mut own.refusals);
        properties.differences.append(&mut own.differences);
    }
    Some(adapter)
}

fn one_way(bound: &Bound, properties: &mut Properties) -> Option<Adapter> {
    let at = &bound.origin;
    [&bound.address, &bound.operation, &bound.input].into_iter().flatten().for_each(|it| properties.add_attributes(it));
    let mut folder = names::folder(&properties.required("fileDirectory", at)?, false);
    if properties.flag("relativePath") == Some(true) {
        folder = names::folder(&folder, true);
    }
    properties.only("verb", &["poll", "write"], "poll the folder, and receive its files");
    properties.only("recursive", &["false"], "give each folder an operation of its own");
    properties.only("forwardAsAttachment", &["false"], "remove it, and the part holds the content");
    properties.cosmetic(
        "pathRelativeTo lockName workArea seqName persistenceBaseLoc pollingInterval fileType archive stage \
         stageDirectory stageDirIsRelative archiveDirIsRelative protectDirIsRelative maxFilesPerPoll",
    );
    let mut input = bound.payload(&bound.request, "part", properties)?;
    input.encoding = properties.text("charset").filter(|name| !name.eq_ignore_ascii_case("UTF-8"));
    let name = names::without_variables(&properties.required("fileName", at)?);
    let (is_pattern, is_expression) = (properties.flag("fileNameIsPattern"), properties.flag("fileNameIsRegex"));
    let written =
        if is_pattern == Some(true) { properties.or_refuse(at, name_pattern(&name))? } else { FileName::fixed(&name) };
    let has_records = properties.flag("multipleRecordsPerFile") == Some(true);
    let delimiter = properties
        .text("recordDelimiter")
        .filter(|_| has_records)
        .map(|text| text.replace("LINE FEED", "\n").replace("\\r", "\r").replace("\\n", "\n").replace("\\t", "\t"));
    let length = properties.number::<u64>("maxBytesPerRecord").filter(|length| *length > 0 && has_records);
    if !bound.is_inbound {
        properties.cosmetic("removeEOL archiveDirectory");
        let ends_line = properties.flag("addEOL") == Some(true);
        let is_protected = properties.flag("protect") != Some(false);
        let how = "a file that is there is never moved aside, and the write fails";
        let mode = match (has_records, is_protected) {
            (true, _) => "append",
            (false, true) => "create",
            (false, false) => "replace",
        };
        if mode == "create" && written.is_fixed() {
            let message = format!("{how}; put `%u` in the name, or overwrite the file with protect=\"false\"");
            properties.differences.push((at.clone(), format!("`protect` works otherwise here: {message}")));
        }
        properties.cosmetic("protectDirectory");
        let line = if ends_line || (has_records && delimiter.is_none() && length.is_none()) { "\n" } else { "" };
        let end = delimiter.filter(|it| !(ends_line && it == "\n")).unwrap_or_default();
        let overrides =
            ["org.glassfish.openesb.file.outbound.filedirectory", "org.glassfish.openesb.file.outbound.filename"];
        let write = Write { endpoint: None, folder, name: written, mode, end: format!("{line}{end}"), overrides };
        return Some(Adapter::new(at.clone(), Transport::Write(write), input));
    }
    properties.cosmetic("addEOL protect protectDirectory");
    properties.differs("archiveDirectory", "a file that has been read is in the subfolder `done`");
    if !has_records && matches!(input.format, Format::Text) {
        properties.only("removeEOL", &["false"], "use normalize-space() on the part");
    }
    properties.cosmetic("removeEOL");
    let pattern = if is_expression == Some(true) {
        properties.or_refuse(at, names::wildcards(&name))?
    } else {
        written.wildcards()
    };
    let mut attributes = vec![("directory", folder.clone()), ("pattern", pattern)];
    attributes.extend(input.whole_file().into_iter().filter(|(name, _)| !has_records || *name == "encoding"));
    attributes.extend(match (delimiter, length) {
        _ if !has_records => None,
        _ if matches!(input.format, Format::Bytes) => {
            return properties.refuse(at, "Baton cuts only text into records; make the part a string");
        }
        (Some(text), _) if !matches!(&text[..], "\n" | "\r\n") => Some(("delimiter", text.replace('\\', "\\\\"))),
        (None, Some(length)) => Some(("length", length.to_string())),
        _ => Some(("records", "lines".to_owned())),
    });
    let aliases = vec![
        ("org.glassfish.openesb.file.inbound.filedirectory", Field::Constant(folder)),
        ("org.glassfish.openesb.file.inbound.filename", Field::property("fileName")),
        ("org.glassfish.openesb.file.inbound.batchid", Field::property("fileId")),
        ("org.glassfish.openesb.file.inbound.recordnumber", Field::property("sequence")),
        ("org.glassfish.openesb.file.inbound.lastrecord", Field::property("last")),
        ("org.glassfish.openesb.messaging.lastrecord", Field::property("last")),
    ];
    Some(Adapter { aliases, ..Adapter::new(at.clone(), Transport::Source(attributes), input) })
}
