//! From the text of an expression to a jaq filter that holds only the library functions it uses.

use std::collections::BTreeSet;

use jaq_core::{
    Compiler, Filter,
    compile::Undefined,
    load::{
        Arena, File, Loader,
        lex::{StrPart, Tok, Token},
        parse::Def,
    },
};

use super::{
    Metered, SyntaxError,
    library::{DEFINITIONS, natives, refusal},
    rewrite::{Author, rewrite},
    settings::is_lookup,
    sharing::pass_input_on,
    syntax::{self, Mismatch, Term},
    xml::XmlCall,
};
use crate::{diagnostic::nearest, excerpt, nesting};

const MAX_SOURCE_BYTES: usize = 256 << 10;
const MAX_TOKENS: usize = 4096;

pub struct Compiled {
    pub filter: Filter<Metered>,
    /// Without `$`, in the order that the filter takes them.
    pub variables: Vec<String>,
    pub calls: Vec<XmlCall>,
    pub uses_whole_settings: bool,
}

pub fn compile(source: &str) -> Result<Compiled, SyntaxError> {
    let at_start = |message: &str| SyntaxError { offset: 0, message: message.to_owned() };
    if source.len() > MAX_SOURCE_BYTES || source.matches(['(', '[', '{']).count() > MAX_TOKENS {
        return Err(at_start(TOO_LONG));
    }
    // jaq's lexer, parser and compiler recurse up to once for each token.
    let deepest = nesting::limit();
    super::meter::on_large_stack(|| link(&syntax::lexable(source), deepest)).map_err(at_start)?
}

const TOO_LONG: &str = "the expression is longer than 4,096 tokens or 256 KiB; split it over several activities";

/// Compiles with no library and no variables, adds what turns out to be missing, and repeats.
fn link(source: &str, deepest: usize) -> Result<Compiled, SyntaxError> {
    let mut scan = Scan { source, deepest, tokens: 0, calls: Vec::new(), uses_whole_settings: false };
    let tokens = syntax::lex(source).map_err(|mismatch| syntax_error(source, mismatch))?;
    if let [Token(word @ ("import" | "include"), _), Token(_, Tok::Str(_)), ..] = tokens.as_slice() {
        return Err(error_at(source, word, "`import` and `include` are not available".to_owned()));
    }
    scan.tokens(&tokens, 0)?;
    let mut body = syntax::parse(source, tokens).map_err(|mismatch| syntax_error(source, mismatch))?;
    rewrite(&mut body, Author::User);
    pass_input_on(&mut body);
    // jaq takes a tree only as a definition. It gets a name that it cannot call itself by.
    let main = [("!main", body), ("main", Term::Call("!main", Vec::new()))];
    let main = main.map(|(name, body)| Def { name, args: Vec::new(), body });
    let mut functions: BTreeSet<(String, usize)> = BTreeSet::new();
    let mut variables: Vec<String> = Vec::new();
    loop {
        let arena = Arena::default();
        let library =
            DEFINITIONS.iter().filter(|def| functions.iter().any(|f| f.0 == def.name && f.1 == def.args.len()));
        let modules = Loader::new(library.cloned().chain(main.clone()))
            .load(&arena, File { code: "main", path: () })
            .map_err(|_| error_at(source, source, "jq cannot load this".to_owned()))?;
        let compiler = Compiler::default().with_funs(natives()).with_global_vars(variables.iter().map(String::as_str));
        let missing = match compiler.compile(modules) {
            Ok(filter) => {
                let variables = variables.iter().map(|name| name[1..].to_owned()).collect();
                let Scan { calls, uses_whole_settings, .. } = scan;
                return Ok(Compiled { filter, variables, calls, uses_whole_settings });
            }
            Err(errors) => errors.into_iter().flat_map(|(_, missing)| missing),
        };
        let (mut new_functions, mut new_variables) = (BTreeSet::new(), BTreeSet::new());
        for (name, kind) in missing {
            let in_source = source.as_bytes().as_ptr_range().contains(&name.as_ptr());
            match kind {
                Undefined::Var => new_variables.insert(name.to_owned()),
                Undefined::Filter(arity) => {
                    let function = (name.to_owned(), arity);
                    let defined = DEFINITIONS.iter().any(|def| def.name == name && def.args.len() == arity);
                    if !defined || functions.contains(&function) || (in_source && refusal(name, arity).is_some()) {
                        return Err(error_at(source, name, unknown_function(name, arity)));
                    }
                    new_functions.insert(function)
                }
                other => return Err(error_at(source, name, format!("there is no {} `{name}`", other.as_str()))),
            };
        }
        functions.extend(new_functions);
        variables.extend(new_variables);
    }
}

/// Checks the limits and finds the XML calls, before the parser recurses.
struct Scan<'s> {
    source: &'s str,
    deepest: usize,
    tokens: usize,
    calls: Vec<XmlCall>,
    uses_whole_settings: bool,
}

impl Scan<'_> {
    fn tokens(&mut self, tokens: &[Token<&str>], depth: usize) -> Result<(), SyntaxError> {
        let source = self.source;
        for (index, Token(text, kind)) in tokens.iter().enumerate() {
            let refuse = |message: &str| Err(error_at(source, text, message.to_owned()));
            self.tokens += if let Tok::Str(parts) = kind { parts.len() + 1 } else { 1 };
            match (kind, *text, tokens.get(index + 1).map(|next| &next.1)) {
                _ if self.tokens > MAX_TOKENS => return refuse(TOO_LONG),
                _ if depth > self.deepest => {
                    return refuse(&format!("the expression nests deeper than {} levels", self.deepest));
                }
                (Tok::Word, "def", Some(Tok::Word | Tok::Fmt)) => {
                    return refuse("`def` is not available: a function may never end; use `as $name` or an <assign>");
                }
                (Tok::Word, "xpath" | "xpath_all" | "xslt" | "xquery", Some(Tok::Block(arguments))) => {
                    let offset = offset_in(source, text);
                    self.calls.push(XmlCall { function: (*text).to_owned(), offset, literal: literal(arguments) });
                }
                (Tok::Var, "$settings", _) => self.uses_whole_settings |= !is_lookup(&tokens[index + 1..]),
                (Tok::Block(inner), ..) => self.tokens(inner, depth + 1)?,
                (Tok::Str(parts), ..) => parts.iter().try_for_each(|part| match part {
                    StrPart::Term(inner) => self.tokens(std::slice::from_ref(inner), depth),
                    _ => Ok(()),
                })?,
                _ => {}
            }
        }
        Ok(())
    }
}

fn literal(arguments: &[Token<&str>]) -> Option<String> {
    let [Token(_, Tok::Str(parts)), Token(")" | ";", _), ..] = arguments else { return None };
    let parts = parts.iter().map(|part| match part {
        StrPart::Str(text) => Some((*text).to_owned()),
        StrPart::Char(c) => Some(c.to_string()),
        StrPart::Term(_) => None,
    });
    parts.collect()
}

fn unknown_function(name: &str, arity: usize) -> String {
    if let Some(reason) = refusal(name, arity) {
        return format!("`{name}` is not available: {reason}");
    }
    let defined = DEFINITIONS.iter().map(|def| (def.name, def.args.len()));
    let known: BTreeSet<_> = defined.chain(natives().map(|(name, arguments, _)| (name, arguments.len()))).collect();
    let arities: Vec<_> = known.iter().filter(|known| known.0 == name).map(|known| known.1.to_string()).collect();
    if !arities.is_empty() {
        return format!("`{name}` takes {} arguments, separated by `;`, but has {arity}", arities.join(" or "));
    }
    let is_public = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '@');
    let usable =
        known.iter().filter(|(name, arity)| is_public(name) && refusal(name, *arity).is_none()).map(|known| known.0);
    match nearest(name, usable) {
        Some(near) => format!("there is no function `{name}`; did you mean `{near}`?"),
        None => format!("there is no function `{name}`; write \"{name}\" for text, or ${name} for a variable"),
    }
}

fn syntax_error(source: &str, mismatch: Mismatch<'_>) -> SyntaxError {
    match mismatch {
        (expected, "") => SyntaxError { offset: source.len(), message: format!("expected {expected}, found the end") },
        (_, found) if found.starts_with('\'') => {
            error_at(source, found, "jq writes text in double quotes, not single ones".to_owned())
        }
        (expected, found) => error_at(source, found, format!("expected {expected}, found `{}`", excerpt(&found))),
    }
}

fn error_at(source: &str, part: &str, message: String) -> SyntaxError {
    SyntaxError { offset: offset_in(source, part), message }
}

/// `part` is a slice of `source`, unless it lies in the library.
fn offset_in(source: &str, part: &str) -> usize {
    part.as_ptr().addr().checked_sub(source.as_ptr().addr()).filter(|offset| *offset <= source.len()).unwrap_or(0)
}
