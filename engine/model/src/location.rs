//! The paths that a location, as written in a file, may stand for. Whether a file is there is not known here.
//!
//! A deployment's own files have relative paths. The file `types/order.xsd` of the library `shop` has the path
//! `library:shop/types/order.xsd`, which is also the location by which any other file names it.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// How the path of a library's file begins.
pub const LIBRARY: &str = "library:";

/// The library that a path is in, and the path inside that.
pub fn in_library(path: &str) -> Option<(&str, &str)> {
    let rest = path.strip_prefix(LIBRARY)?;
    Some(rest.split_once('/').unwrap_or((rest, "")))
}

/// `None` for a deployment's own file.
pub fn library_of(path: &str) -> Option<&str> {
    in_library(path).map(|(name, _)| name)
}

/// Forward slashes and no `.` or `..`; `None` if the path is absolute, empty or climbs out.
pub(crate) fn normalise(path: &str) -> Option<String> {
    if path.starts_with(['/', '\\']) || path.as_bytes().get(1) == Some(&b':') || path.contains('\0') {
        return None;
    }
    let mut kept = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => {
                kept.pop()?;
            }
            name => kept.push(name),
        }
    }
    (!kept.is_empty()).then(|| kept.join("/"))
}

/// With its last slash.
pub(crate) fn folder(path: &str) -> &str {
    path.rfind('/').map_or("", |slash| &path[..=slash])
}

/// The folder of a file and those above it, as far as the top of its deployment or library.
pub(crate) fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain(library_of(path).is_none().then_some(""))
}

/// As it is written, and with its percent escapes decoded.
fn spellings(location: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let decoded = percent_decode_str(location).decode_utf8_lossy();
    let other = (decoded != location).then_some(decoded);
    [Cow::Borrowed(location)].into_iter().chain(other)
}

/// A path that climbs out of one library goes on into another, as if they were folders side by side.
fn join(folder: &str, relative: &str) -> Option<String> {
    match folder.strip_prefix(LIBRARY) {
        Some(inside) => {
            let path = normalise(&format!("{inside}{relative}"))?;
            path.contains('/').then(|| format!("{LIBRARY}{path}"))
        }
        None => normalise(&format!("{folder}{relative}")).filter(|path| library_of(path).is_none()),
    }
}

/// The location as a relative reference.
pub(crate) fn relative<'a>(from: &'a str, location: &'a str) -> impl Iterator<Item = String> + 'a {
    spellings(location).filter_map(move |spelling| join(folder(from), &spelling))
}

/// The location by its scheme, the most particular meaning first.
pub(crate) fn by_scheme(from: &str, location: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for spelling in spellings(location) {
        let Some((scheme, rest)) = spelling.split_once(':') else { continue };
        let rest = rest.trim_start_matches('/');
        let near = |path: &str| Vec::from_iter(folders(from).filter_map(|folder| join(folder, path)));
        match scheme.to_ascii_lowercase().as_str() {
            "library" => paths.extend(join(LIBRARY, rest)),
            // A project may have its own copy of Oracle's store. A library is a folder in its `apps`, or at its top.
            "oramds" => {
                paths.extend(near(rest));
                paths.extend(rest.strip_prefix("apps/").into_iter().chain([rest]).filter_map(|it| join(LIBRARY, it)));
            }
            // NetBeans names a file of another project as `nb-uri:Project#src/file.xsd`.
            "nb-uri" => {
                let Some((project, file)) = rest.split_once('#') else { continue };
                let whole = format!("{project}/{file}");
                paths.extend(near(&whole).into_iter().chain(join(LIBRARY, &whole)));
            }
            _ => {}
        }
    }
    paths
}

/// Either way, without asking a catalog.
pub(crate) fn direct(from: &str, location: &str) -> Vec<String> {
    relative(from, location).chain(by_scheme(from, location)).collect()
}
