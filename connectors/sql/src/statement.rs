//! A statement with named parameters, as a server takes it. Values travel apart from it, so none can become SQL.

use std::ops::Range;

use jaq_json::Val;

use crate::tokens::{self, Dialect, Token};

/// They would end the call's transaction, or stay on a connection that other calls use next.
const OF_THE_SESSION: [&str; 20] = [
    "abort",
    "begin",
    "commit",
    "deallocate",
    "discard",
    "end",
    "execute",
    "listen",
    "lock",
    "prepare",
    "release",
    "reset",
    "rollback",
    "savepoint",
    "set",
    "start",
    "unlisten",
    "unlock",
    "use",
    "xa",
];
/// A query with one of these has effects that its transaction does not show.
const HIDDEN_EFFECTS: [&str; 6] = ["pg_notify", "nextval", "setval", "dblink_exec", "outfile", "dumpfile"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only running it tells whether it writes, since it may call a function.
    Query,
    /// Likewise, and it may try to commit.
    Procedure,
    Change,
    /// Such as one that makes a table.
    Other,
}

#[derive(Debug)]
pub struct Statement {
    /// With the server's own placeholders.
    pub text: String,
    /// That of each placeholder.
    pub names: Vec<String>,
    /// For each placeholder that is written `in (:name)`, where it is in the text.
    pub lists: Vec<Option<usize>>,
    pub kind: Kind,
    pub tokens: Vec<Token>,
}

impl Statement {
    pub fn parse(sql: &str, dialect: Dialect) -> Result<Self, String> {
        let mut found = tokens::read(sql, dialect)?;
        let mut end = sql.len();
        while let Some((_, place)) = found.pop_if(|(token, _)| *token == Token::Symbol(';')) {
            end = place.start;
        }
        let (mut text, mut places, mut lists, mut copied) = (String::new(), Vec::new(), Vec::new(), 0);
        for (at, (token, place)) in found.iter().enumerate() {
            let Token::Parameter(name) = token else { continue };
            let list = list_around(&found, at);
            match list.filter(|_| dialect == Dialect::Postgres) {
                Some((start, comparison)) => text += &format!("{} {comparison}(", &sql[copied..start]),
                None => text += &sql[copied..place.start],
            }
            // PostgreSQL finds no type for one that is only tested for null, and any will do.
            let cast = if is_tested_for_null(&found, at) { "::text" } else { "" };
            let own = (name.clone(), list.is_some(), cast);
            let known = places.iter().position(|known| *known == own).filter(|_| dialect == Dialect::Postgres);
            if known.is_none() {
                places.push(own);
                lists.push(list.map(|_| text.len()));
            }
            match dialect {
                Dialect::Postgres => text += &format!("${}{cast}", known.map_or(places.len(), |index| index + 1)),
                Dialect::MySql => text.push('?'),
            }
            copied = place.end;
        }
        let names = places.into_iter().map(|(name, ..)| name).collect();
        text += &sql[copied..end];
        let tokens = Vec::from_iter(found.into_iter().map(|(token, _)| token));
        if tokens.contains(&Token::Symbol(if dialect == Dialect::Postgres { '$' } else { '?' })) {
            return Err("expected parameters with names, such as `:sku`".to_owned());
        }
        Ok(Self { text, names, lists, kind: kind_of(&tokens)?, tokens })
    }

    /// One of the connector's own, without parameters.
    pub fn verbatim(text: &str) -> Self {
        Self { text: text.to_owned(), names: Vec::new(), lists: Vec::new(), kind: Kind::Other, tokens: Vec::new() }
    }

    /// That of each placeholder, from an object.
    pub fn values<'v>(&self, set: &'v Val) -> Result<Vec<&'v Val>, String> {
        let value = |name: &String| {
            let found = if let Val::Obj(values) = set { values.get(&Val::from(name.clone())) } else { None };
            found.ok_or_else(|| format!("the statement has `:{name}`, and its parameters have no `{name}`"))
        };
        self.names.iter().map(value).collect()
    }
}

/// If the parameter is all that is in the brackets of an `in`: where that operator begins, and its form for an array.
fn list_around(tokens: &[(Token, Range<usize>)], at: usize) -> Option<(usize, &'static str)> {
    let ([before @ .., (word, place), (Token::Symbol('('), _)], [_, (Token::Symbol(')'), _), ..]) = tokens.split_at(at)
    else {
        return None;
    };
    (word.is(&["in"]) && !is_in_position(before)).then(|| match before.last() {
        Some((not, place)) if not.is(&["not"]) => (place.start, "<> all"),
        _ => (place.start, "= any"),
    })
}

/// Whether the innermost open bracket is that of `position(a in b)`, where `in` tests no list.
fn is_in_position(before: &[(Token, Range<usize>)]) -> bool {
    let mut depth = 0;
    let open = before.iter().rposition(|(token, _)| {
        depth += i32::from(*token == Token::Symbol(')')) - i32::from(*token == Token::Symbol('('));
        depth < 0
    });
    open.and_then(|open| before[..open].last()).is_some_and(|(token, _)| token.is(&["position"]))
}

fn is_tested_for_null(tokens: &[(Token, Range<usize>)], at: usize) -> bool {
    let ([.., (before, _)], [_, (is, _), rest @ ..]) = tokens.split_at(at) else { return false };
    let what = rest.iter().map(|(token, _)| token).find(|token| !token.is(&["not"]));
    let is_alone =
        *before == Token::Symbol('(') || before.is(&["select", "where", "on", "having", "when", "and", "or"]);
    is_alone && is.is(&["is"]) && what.is_some_and(|token| token.is(&["null"]))
}

fn kind_of(tokens: &[Token]) -> Result<Kind, String> {
    let first = tokens.iter().find(|token| **token != Token::Symbol('(')).ok_or("expected a statement")?;
    // The body of a procedure has several.
    if tokens.contains(&Token::Symbol(';')) && !first.is(&["create"]) {
        return Err("expected one statement; give each a <sql> of its own, or call a procedure".to_owned());
    } else if first.is(&OF_THE_SESSION) {
        let word = first.name().unwrap_or_default();
        return Err(format!("`{word}` cannot be used, as each call is one transaction on a connection that is shared"));
    }
    let is_query = first.is(&["select", "with", "values", "table", "show", "explain", "describe", "desc"]);
    Ok(match is_query {
        true if tokens.iter().any(|token| token.is(&HIDDEN_EFFECTS)) => Kind::Change,
        true => Kind::Query,
        false if first.is(&["insert", "update", "delete", "merge", "replace"]) => Kind::Change,
        false if first.is(&["call"]) => Kind::Procedure,
        false => Kind::Other,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_parameters_become_placeholders() {
        let postgres = r#"select :a::int, ':b', E'\':c', 'x\', "q:d", $f$ :e $$ $f$, $$:g$$, x[lo:hi], f(n := :h),
                          j ? 'k' /* :i /* :j */ :k */ , :a -- :l"#;
        let statement = Statement::parse(postgres, Dialect::Postgres).unwrap();
        assert_eq!(statement.text, postgres.replace(":a", "$1").replace("= :h", "= $2"));
        assert_eq!(statement.names, ["a", "h"]);

        let mysql = "select :a, 'x\\':b', \":c\", `:d`, @v:=:e, 1--:a /* /* :f */ # :g\n -- :h";
        let statement = Statement::parse(mysql, Dialect::MySql).unwrap();
        assert_eq!(statement.text, mysql.replace(":a", "?").replace(":e", "?"));
        assert_eq!(statement.names, ["a", "e", "a"]);
    }

    #[test]
    fn the_in_of_position_takes_no_list() {
        let statement = Statement::parse("select position(lower(a) in (:text)) in (:list)", Dialect::Postgres).unwrap();
        assert_eq!(statement.text, "select position(lower(a) in ($1))  = any($2)");
    }

    #[test]
    fn what_cannot_be_one_call_is_refused() {
        for (sql, cause) in [
            ("select 1; select 2", "one statement"),
            ("select\n'a", "a string in line 2 is not closed"),
            ("select $1", "with names"),
            (" -- nothing", "expected a statement"),
            ("COMMIT;", "`COMMIT` cannot be used"),
        ] {
            let found = Statement::parse(sql, Dialect::Postgres).unwrap_err();
            assert!(found.contains(cause), "{found}");
        }
    }
}
