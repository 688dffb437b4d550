//! What tools leave beside a project's sources: build output, and backups of its processes.
//!
//! A file is passed over only where its original is there too, so a deployment of nothing but build output works.

use std::collections::{HashMap, HashSet};

use baton_model::{bundle::Bundle, diagnostic::Diagnostics};
use baton_xml::SourceNode;

use super::dialect::folder;

/// Where NetBeans, Ant, Maven, Gradle, Eclipse, IntelliJ and JDeveloper put what they make.
const OUTPUT_FOLDERS: [&str; 11] =
    ["build", "dist", "target", "bin", "out", "output", "classes", "deploy", "SCA-INF", "tmp", "backup"];

/// Of those, the ones in which people also keep sources. Such a folder is output only if it has nothing but exact copies.
const DOUBTFUL_FOLDERS: [&str; 3] = ["out", "output", "deploy"];

/// The outermost output folder around a file, with its last `/`, that is not also around `original`.
fn output_folder<'f>(file: &'f str, original: &str) -> Option<&'f str> {
    let mut folders = file.match_indices('/').map(|(slash, _)| &file[..=slash]);
    folders.find(|path| !original.starts_with(path) && OUTPUT_FOLDERS.contains(&file_name(&path[..path.len() - 1])))
}

fn file_name(path: &str) -> &str {
    &path[folder(path).len()..]
}

fn is_source(file: &str) -> bool {
    file.rsplit('.').next().is_some_and(|extension| extension.eq_ignore_ascii_case("bpel"))
}

/// The deployment without its leftovers, if it has any. `processes` are those in WS-BPEL.
pub fn without(bundle: &Bundle, processes: &[SourceNode], diagnostics: &mut Diagnostics) -> Option<Bundle> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for process in processes {
        by_name.entry((process.node.target_namespace(), process.node.token("name"))).or_default().push(process);
    }
    let (mut copies, mut outputs, mut exact) = (HashSet::new(), HashSet::new(), HashSet::new());
    for alike in by_name.values() {
        let depth = |file: &str| file.split('/').filter(|name| OUTPUT_FOLDERS.contains(name)).count();
        let original = &alike.iter().min_by_key(|it| (!is_source(&it.file), depth(&it.file), it.file.len()))?.file;
        for SourceNode { file, node } in alike.iter().filter(|it| it.file != *original) {
            if let Some(output) = output_folder(file, original) {
                outputs.insert(output);
                if bundle.get(file) == bundle.get(original) {
                    exact.insert(file);
                }
            } else if (is_source(original) && !is_source(file))
                || (folder(file) == folder(original) && bundle.get(file) == bundle.get(original))
            {
                diagnostics.warning(
                    file,
                    node.position(),
                    "passedOver",
                    format!("this is passed over, as a copy of {original}"),
                );
                copies.insert(&**file);
            }
        }
    }
    let differing =
        Vec::from_iter(processes.iter().filter(|it| !exact.contains(&it.file) && !copies.contains(&*it.file)));
    outputs.retain(|output| {
        let is_doubtful = DOUBTFUL_FOLDERS.contains(&file_name(output.trim_end_matches('/')));
        !is_doubtful || !differing.iter().any(|it| it.file.starts_with(output))
    });
    let is_output = |file: &str| file.match_indices('/').any(|(slash, _)| outputs.contains(&file[..=slash]));
    // Output may also hold a process that has since been removed.
    for SourceNode { file, node } in differing.iter().filter(|it| is_output(&it.file)) {
        let message = "this is passed over as build output, although no source is the same; move it if it is one";
        diagnostics.warning(file, node.position(), "passedOver", message);
    }
    copies.extend(processes.iter().map(|process| &*process.file).filter(|file| is_output(file)));
    let sources: HashSet<_> =
        bundle.files_of(None).filter(|(file, _)| !is_output(file)).map(|it| file_name(it.0)).collect();
    let is_leftover = |file: &str| copies.contains(file) || (is_output(file) && sources.contains(file_name(file)));
    (!copies.is_empty()).then(|| bundle.select(|file| (!is_leftover(file)).then_some(file)))
}
