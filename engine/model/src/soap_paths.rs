//! The paths of `soap:address`. One is for one process, or for several that were deployed together.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;

use crate::{Process, diagnostic::Diagnostics, process::NodeId};

/// What is the same for two spellings of a path.
pub fn plain(path: &str) -> impl Iterator<Item = u8> {
    percent_decode_str(path.trim_end_matches('/'))
}

fn paths(process: &Process) -> impl Iterator<Item = &String> {
    process.services.iter().flat_map(|service| &service.paths)
}

/// Reports each path that the `new` processes would take from one of the `deployed`. A process keeps a path that it has.
pub fn check<'p>(new: &[&Process], deployed: impl Iterator<Item = &'p Process>, diagnostics: &mut Diagnostics) {
    if new.iter().all(|process| paths(process).next().is_none()) {
        return;
    }
    let (names, mut owners) = (HashSet::<&str>::from_iter(new.iter().map(|it| &*it.name)), HashMap::<_, Vec<_>>::new());
    for process in deployed {
        paths(process).for_each(|path| owners.entry(Vec::from_iter(plain(path))).or_default().push(&*process.name));
    }
    for process in new {
        for path in paths(process) {
            let owners = owners.get(&Vec::from_iter(plain(path))).filter(|owners| !owners.contains(&&*process.name));
            if let Some(owner) = owners.into_iter().flatten().find(|owner| !names.contains(**owner)) {
                let message = format!(
                    "the process `{owner}` has the SOAP path `{path}`; change the soap:address, deploy both together, \
                     or retire the other"
                );
                diagnostics.error(&process.file, process[NodeId::ROOT].position, "sharedPath", message);
            }
        }
    }
}

/// Warns of processes of one deployment that take the same request at the same path.
pub fn check_together<'p>(processes: impl Iterator<Item = &'p Process>, diagnostics: &mut Diagnostics) {
    let mut takers = HashMap::new();
    for process in processes {
        let requests = process.services.iter().flat_map(|service| {
            service.paths.iter().flat_map(|path| service.operations.iter().map(move |(_, wire)| (path, wire)))
        });
        let mut rival = None;
        for (path, wire) in requests {
            let key = (Vec::from_iter(plain(path)), wire.input.opening(), &wire.action);
            rival = takers
                .insert(key, &process.name)
                .filter(|other| **other != process.name)
                .map(|it| (it, path))
                .or(rival);
        }
        if let Some((other, path)) = rival {
            let message = format!(
                "the process `{other}` takes the same requests at the SOAP path `{path}`, and only the one deployed \
                 last gets them; give each its own soap:address, or call each at /soap/PROCESS/PARTNERLINK"
            );
            diagnostics.warning(&process.file, process[NodeId::ROOT].position, "sharedPath", message);
        }
    }
}
