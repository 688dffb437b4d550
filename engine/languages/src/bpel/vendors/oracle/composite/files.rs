//! The file and FTP adapters, on the folders of `--files` and on remote folders.

use super::spec::Spec;
use crate::bpel::compile::adapter::{
    Adapter, Field, Payload, Properties, Transport, Write,
    names::{self, FileName, Piece},
};

const MOVED: &str = "a file that has been read is in the subfolder `done`";

pub fn adapter(spec: &Spec, is_remote: bool, properties: &mut Properties) -> Option<Adapter> {
    let instead = match &spec.class[..] {
        "FileActivationSpec" | "FTPActivationSpec" | "ScalableFileActivationSpec" => None,
        "FileInteractionSpec" | "FTPInteractionSpec" => None,
        "FileIoInteractionSpec" | "FTPIoInteractionSpec" => Some("use `copyFile` in a process of the compact language"),
        _ => Some("poll the folder, and receive its files"),
    };
    if let Some(instead) = instead {
        return properties.refuse(&spec.origin, format!("`{}` is not supported; {instead}", spec.class));
    }
    properties
        .cosmetic("FileType UseStaging ConcurrentThreshold inMemoryTranslation serializeTranslation sequenceName");
    let folder = match properties.text("LogicalDirectory") {
        Some(name) => properties.text(&name).unwrap_or(name),
        None => properties.required("PhysicalDirectory", &spec.origin)?,
    };
    if folder.contains(&properties.text("DirectorySeparator").unwrap_or(";".into())) {
        return properties.refuse(&spec.origin, "it has several directories; give each an operation of its own");
    }
    let (folder, input) = (names::folder(&folder, is_remote), spec.payload(&spec.request, properties)?);
    let endpoint = is_remote.then(|| spec.endpoint());
    if spec.class.ends_with("ActivationSpec") {
        return read(spec, endpoint, folder, input, properties);
    }
    properties.only("NumberMessages", &["1"], "collect the messages with Append=\"true\", or in the process");
    // With one message to a file, the other conditions for closing one never apply.
    properties.cosmetic("ElapsedTime FileSize");
    let pattern = properties.required("FileNamingConvention", &spec.origin)?;
    let pieces = pattern.split('%').enumerate().map(|(index, piece)| match piece {
        _ if index % 2 == 0 => Ok(Piece::Text(piece.to_owned())),
        "SEQ" => Ok(Piece::Number),
        time => Piece::time(time),
    });
    let name = FileName(properties.or_refuse(&spec.origin, pieces.collect::<Result<_, String>>())?);
    let mode = match properties.flag("Append") {
        Some(true) => "append",
        _ if name.is_fixed() => "replace",
        _ => "create",
    };
    let overrides =
        if is_remote { ["jca.ftp.Directory", "jca.ftp.FileName"] } else { ["jca.file.Directory", "jca.file.FileName"] };
    let write = Write { endpoint, folder, name, mode, end: String::new(), overrides };
    Some(Adapter::new(spec.origin.clone(), Transport::Write(write), input))
}

fn read(
    spec: &Spec,
    endpoint: Option<String>,
    folder: String,
    mut input: Payload,
    properties: &mut Properties,
) -> Option<Adapter> {
    let is_remote = endpoint.is_some();
    let mut attributes = vec![("directory", folder.clone())];
    attributes.extend(properties.read("IncludeFiles", names::wildcards).map(|pattern| ("pattern", pattern)));
    attributes
        .extend(properties.number::<u32>("MinimumAge").filter(|age| *age > 0).map(|age| ("settle", format!("{age}s"))));
    let every = properties.number::<u32>("PollingFrequency").filter(|seconds| *seconds > 0);
    properties.only("ExcludeFiles", &[], "choose the files with `IncludeFiles` alone");
    properties.only("Recursive", &["false"], "give each folder an operation of its own, and set it to false");
    properties.only("AsAttachment", &["false"], "pass large files on with `copyFile` in the compact language");
    properties.only("UseHeaders", &["false"], "receive with content=\"no\" in the compact language");
    properties.only("TriggerFile", &[], "have the sender rename each file when it is complete");
    properties.only(
        "ListSorter",
        &["oracle.tip.adapter.file.inbound.listing.TimestampSorterAscending"],
        "files are read oldest first",
    );
    properties.cosmetic("ThreadCount MaxRaiseSize UseRemoteArchive UseRemoteErrorArchive UseNlst FileModificationTime ModificationTimeFormat recoveryInterval");
    if properties.flag("SingleThreadModel") == Some(true) {
        properties.differs("SingleThreadModel", "files are read in order, but their instances run side by side");
    }
    let mut is_archived = properties.differs("PhysicalArchiveDirectory", MOVED);
    if let Some(name) = properties.text("LogicalArchiveDirectory") {
        is_archived = properties.differs("LogicalArchiveDirectory", MOVED);
        properties.cosmetic(&name);
    }
    properties.differs("PhysicalErrorArchiveDirectory", "a file that cannot be read is in the subfolder `failed`");
    if let Some(endpoint) = endpoint {
        let after = match properties.flag("DeleteFile") {
            Some(false) => "keep",
            _ if is_archived => "move",
            _ => "delete",
        };
        attributes.extend([("endpoint", endpoint), ("after", after.to_owned())]);
        attributes.extend(every.map(|seconds| ("every", format!("{seconds}s"))));
    } else {
        properties.only("DeleteFile", &["true"], "set it to true, and Baton keeps each file in the subfolder `done`");
    }
    properties.only(
        "PublishSize",
        &["1"],
        "set it to 1 for a message from each line, or remove it for one from each file",
    );
    attributes.extend(match properties.text("PublishSize") {
        None => input.whole_file(),
        Some(_) => input.each_line().or_else(|| {
            properties.refuse(&spec.origin, "`PublishSize` needs a native format with a record on each line; remove it")
        })?,
    });
    let names = match is_remote {
        true => ["jca.ftp.FileName", "jca.ftp.Directory", "jca.ftp.Batch", "jca.ftp.BatchIndex"],
        false => ["jca.file.FileName", "jca.file.Directory", "jca.file.Batch", "jca.file.BatchIndex"],
    };
    let fields =
        [Field::property("fileName"), Field::Constant(folder), Field::property("fileId"), Field::property("sequence")];
    let aliases = names.into_iter().zip(fields).collect();
    Some(Adapter { aliases, ..Adapter::new(spec.origin.clone(), Transport::Source(attributes), input) })
}
