//! What must be known of a query before it is compiled: its encoding, and whether it is a library module. The compiler
//! reports whatever is wrong with these declarations.

/// The words, quoted strings and single signs of a text, without its comments.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = after_comments(rest);
        let is_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | ':');
        let length = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest[1..].find(quote)? + 2,
            first if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            sign => sign.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

fn after_comments(text: &str) -> &str {
    let (mut rest, mut depth) = (text.trim_start_matches('\u{FEFF}').trim_start(), 0_usize);
    loop {
        rest = if let Some(inside) = rest.strip_prefix("(:") {
            depth += 1;
            inside
        } else if depth == 0 || rest.is_empty() {
            return rest;
        } else if let Some(after) = rest.strip_prefix(":)") {
            depth -= 1;
            after.trim_start()
        } else {
            &rest[rest.ceil_char_boundary(1)..]
        };
    }
}

fn unquoted(token: &str) -> Option<&str> {
    token.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])
}

/// From `xquery version "1.0" encoding "windows-1252";`.
pub fn encoding(text: &str) -> Option<&str> {
    match Vec::from_iter(tokens(text).take(5))[..] {
        ["xquery", "version", _, "encoding", name] | ["xquery", "encoding", name, ..] => unquoted(name),
        _ => None,
    }
}

/// The namespace of a library module, as it is written and with its quotes.
pub fn module_namespace(text: &str) -> Option<&str> {
    let has_version = tokens(text).next() == Some("xquery");
    let declaration = tokens(text).skip_while(|token| has_version && *token != ";").skip(has_version.into());
    match Vec::from_iter(declaration.take(5))[..] {
        ["module", "namespace", _, "=", namespace] => Some(namespace),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_passed_over() {
        let text = "(: a (: é :) :) xquery version '1.0' (::) encoding \"Cp1252\";\nmodule namespace m = 'urn:m';";
        assert_eq!((encoding(text), module_namespace(text)), (Some("Cp1252"), Some("'urn:m'")));
        assert_eq!((encoding("<encoding/>"), module_namespace("xquery version '1.0'; 1")), (None, None));
    }
}
