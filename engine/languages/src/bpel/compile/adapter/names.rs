//! What vendors' names of connections, folders and files are in Baton.

use baton_model::{Fault, excerpt, process::Env};
use baton_xml::{
    date_format::java::Pattern,
    time::{Moment, MomentKind},
};

use crate::bpel::data::{Draft, unusable};

/// A variable of the application server, `${name}`, stands for itself.
pub fn without_variables(text: &str) -> String {
    text.trim().split("${").map(|piece| piece.replacen('}', "", 1)).collect()
}

/// `eis/DB/Shop` is the endpoint `eis-DB-Shop`.
pub fn endpoint(location: &str) -> String {
    let words = location.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-")
}

/// A drive of Windows becomes a folder of that name. A remote path starts in its endpoint's folder.
pub fn folder(path: &str, is_remote: bool) -> String {
    let path = without_variables(path).replace('\\', "/");
    let path = match path.split_once(':') {
        Some((drive, rest)) if drive.len() == 1 => format!("{}/{}", drive.to_uppercase(), rest.trim_start_matches('/')),
        _ => path,
    };
    match if is_remote { path.trim_matches('/') } else { path.trim_end_matches('/') } {
        "" if path.starts_with('/') && !is_remote => "/".to_owned(),
        "" => ".".to_owned(),
        path => path.to_owned(),
    }
}

/// The wildcards that say the same as a regular expression.
pub fn wildcards(expression: &str) -> Result<String, String> {
    let inner = expression.strip_prefix('^').unwrap_or(expression);
    let (mut pattern, mut rest) = (String::new(), inner.strip_suffix('$').unwrap_or(inner).chars().peekable());
    let refusal = || {
        format!(
            "`{}` says more than the wildcards `*` and `?` can; use only `.*`, `.` and plain characters",
            excerpt(&expression)
        )
    };
    while let Some(c) = rest.next() {
        match c {
            '.' if rest.next_if_eq(&'*').is_some() => pattern.push('*'),
            '.' if rest.next_if_eq(&'+').is_some() => pattern.push_str("?*"),
            '.' => pattern.push('?'),
            '\\' => {
                pattern.push(rest.next().filter(|it| !it.is_alphanumeric() && !"*?".contains(*it)).ok_or_else(refusal)?)
            }
            '*' | '+' | '?' | '[' | '(' | '{' | '|' => return Err(refusal()),
            plain => pattern.push(plain),
        }
    }
    Ok(pattern)
}

pub enum Piece {
    Text(String),
    /// It differs in each file, and grows with time.
    Number,
    Uuid,
    Time(Pattern),
}

impl Piece {
    pub fn time(pattern: &str) -> Result<Self, String> {
        Pattern::new(pattern).map(Self::Time).map_err(|error| error.to_string())
    }
}

/// The name of the files that are written.
pub struct FileName(pub Vec<Piece>);

impl FileName {
    pub fn fixed(name: &str) -> Self {
        Self(vec![Piece::Text(name.to_owned())])
    }

    pub fn is_fixed(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Text(_)))
    }

    /// The wildcards that take every such name.
    pub fn wildcards(&self) -> String {
        self.0.iter().map(|piece| if let Piece::Text(text) = piece { text } else { "*" }).collect()
    }

    pub fn make(&self, env: &dyn Env) -> Result<String, Fault> {
        let draft = Draft::new(env);
        let execution = draft.execution().ok_or_else(|| unusable("a file is named only by an instance"))?;
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Number => format!("{}{:06}", execution.now.timestamp_millis(), execution.unique() % 1_000_000),
            Piece::Uuid => uuid::Builder::from_random_bytes(execution.unique().to_be_bytes()).into_uuid().to_string(),
            Piece::Time(pattern) => {
                pattern.format(Moment { kind: MomentKind::DateTime, local: execution.now.naive_utc(), zone: Some(0) })
            }
        });
        Ok(pieces.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_becomes_wildcards_only_if_they_say_the_same() {
        assert_eq!(wildcards(r"^po_.*\.xml$").unwrap(), "po_*.xml");
        assert_eq!(wildcards(r"a.+\-.").unwrap(), "a?*-?");
        assert!([r"po\d\.xml", "a|b", "[ab].*", "ab*"].iter().all(|text| wildcards(text).is_err()));
    }

    #[test]
    fn folders_of_other_machines_become_paths() {
        assert_eq!(folder(r"c:\Temp\in\", false), "C/Temp/in");
        assert_eq!(folder("${home}/in", false), "home/in");
        assert_eq!([folder("/in/", true), folder("/", true), folder("/", false)], ["in", ".", "/"]);
    }
}
