//! From the text of an expression to a jaq filter that holds only the library functions it uses.

use std::collections::BTreeSet;

use jaq_core::{
    Compiler, Filter,
    compile::Undefined,
    load::{
        self, Arena, File, Lexer, Loader,
        lex::{StrPart, Tok, Token},
    },
};

use super::{
    SyntaxError, excerpt,
    library::{DEFINITIONS, Metered, natives, refusal},
};
use crate::{MAX_NESTING, diagnostic::nearest};

const MAX_SOURCE_BYTES: usize = 256 << 10;
const MAX_TOKENS: usize = 4096;
/// jaq's lexer, parser and compiler recurse up to once for each token. Only the part that is used takes memory.
const STACK_BYTES: usize = 128 << 20;

/// A filter, and the variables it reads in the order that it takes them.
pub type Compiled = (Filter<Metered>, Vec<String>);

pub fn compile(source: &str) -> Result<Compiled, SyntaxError> {
    let at_start = |message: &str| SyntaxError { offset: 0, message: message.to_owned() };
    if source.len() > MAX_SOURCE_BYTES || source.matches(['(', '[', '{']).count() > MAX_TOKENS {
        return Err(at_start(TOO_LONG));
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || link(source));
        let thread = thread.map_err(|error| at_start(&format!("could not start the jq compiler: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(at_start("jq cannot compile this expression")))
    })
}

const TOO_LONG: &str = "the expression is longer than 4,096 tokens or 256 KiB; split it over several activities";

/// Compiles with no library and no variables, adds what turns out to be missing, and repeats.
fn link(source: &str) -> Result<Compiled, SyntaxError> {
    if let Ok(tokens) = Lexer::new(source).lex() {
        check_tokens(source, &tokens, 0, &mut 0)?;
    }
    let mut functions: BTreeSet<(String, usize)> = BTreeSet::new();
    let mut variables: Vec<String> = Vec::new();
    loop {
        let arena = Arena::default();
        let library =
            DEFINITIONS.iter().filter(|def| functions.iter().any(|f| f.0 == def.name && f.1 == def.args.len()));
        let modules = Loader::new(library.cloned())
            .load(&arena, File { code: source, path: () })
            .map_err(|errors| syntax_error(source, errors.first().map(|(_, error)| error)))?;
        let compiler = Compiler::default().with_funs(natives()).with_global_vars(variables.iter().map(String::as_str));
        let missing = match compiler.compile(modules) {
            Ok(filter) => return Ok((filter, variables.iter().map(|name| name[1..].to_owned()).collect())),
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

fn check_tokens(source: &str, tokens: &[Token<&str>], depth: usize, count: &mut usize) -> Result<(), SyntaxError> {
    for (index, Token(text, kind)) in tokens.iter().enumerate() {
        *count += 1;
        if *count > MAX_TOKENS {
            return Err(error_at(source, text, TOO_LONG.to_owned()));
        }
        if depth > MAX_NESTING {
            return Err(error_at(source, text, format!("the expression nests deeper than {MAX_NESTING} levels")));
        }
        match kind {
            Tok::Word if *text == "def" && matches!(tokens.get(index + 1), Some(Token(_, Tok::Word | Tok::Fmt))) => {
                let message = "`def` is not available, as a function may never end; use `as $name` or another <assign>";
                return Err(error_at(source, text, message.to_owned()));
            }
            Tok::Block(inner) => check_tokens(source, inner, depth + 1, count)?,
            Tok::Str(parts) => {
                for part in parts {
                    *count += 1;
                    if let StrPart::Term(inner) = part {
                        check_tokens(source, std::slice::from_ref(inner), depth, count)?;
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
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
    let usable = known.iter().filter(|(name, arity)| refusal(name, *arity).is_none()).map(|known| known.0);
    match nearest(name, usable) {
        Some(near) => format!("there is no function `{name}`; did you mean `{near}`?"),
        None => format!("there is no function `{name}`; write \"{name}\" for text, or ${name} for a variable"),
    }
}

fn syntax_error(source: &str, error: Option<&load::Error<&str>>) -> SyntaxError {
    let first = match error {
        Some(load::Error::Lex(errors)) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        Some(load::Error::Parse(errors)) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        _ => None,
    };
    match first {
        None => SyntaxError { offset: 0, message: "`import` and `include` are not available".to_owned() },
        Some((expected, "")) => {
            SyntaxError { offset: source.len(), message: format!("expected {expected}, found the end") }
        }
        Some((_, found)) if found.starts_with('\'') => {
            error_at(source, found, "jq writes text in double quotes, not single ones".to_owned())
        }
        Some((expected, found)) => error_at(source, found, format!("expected {expected}, found `{}`", excerpt(&found))),
    }
}

/// `part` is a slice of `source`, unless the fault lies in the library.
fn error_at(source: &str, part: &str, message: String) -> SyntaxError {
    let offset = part.as_ptr().addr().checked_sub(source.as_ptr().addr()).filter(|offset| *offset <= source.len());
    SyntaxError { offset: offset.unwrap_or(0), message }
}
