//! Compiled patterns for XPath, and searching with them. A search pays for the worst that it can cost, in units that
//! depend only on the pattern and the text.

use std::{error::Error as _, ops::Range, sync::OnceLock};

use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::{captures::Captures, syntax};
use regex_automata::{Input, meta};
use regex_syntax::hir::{Hir, HirKind, Look};

use super::backtrack::{Matcher, Program};
use super::{Parser, Tables, refusal, refuse};
use crate::atomic::{self, error};

const MAX_COMPILED_BYTES: usize = 10 << 20;
const MAX_PATTERN_BYTES: usize = 100_000;
const MAX_CLASS_WORK: usize = 10_000_000;
/// Up to this length, a text costs little even if every search reads it to its end.
const SHORT_TEXT: usize = 256;

/// Takes units of work, or ends the search.
pub(crate) type Pay<'a, E> = dyn Fn(usize) -> Result<(), E> + 'a;

pub(crate) struct Regex {
    engine: Engine,
    hir: Hir,
    /// For each group, its number in the compiled pattern.
    groups: Vec<usize>,
    /// What two bytes of text cost. An automaton may be at every place in the pattern at once.
    weight: usize,
    /// Shows how far a search reads.
    scanner: OnceLock<Option<DFA>>,
}

enum Engine {
    Automaton(meta::Regex),
    Backtracking(Program),
}

impl Regex {
    pub fn new(pattern: &str, flags: &str) -> atomic::Result<Self> {
        if let Some(flag) = flags.chars().find(|&flag| !"smix".contains(flag)) {
            return Err(error("FORX0001", format!("`{flag}` is not a flag of regular expressions; use s, m, i or x")));
        }
        Self::compile(pattern, flags).map_err(|message| error("FORX0002", message))
    }

    fn compile(pattern: &str, flags: &str) -> Result<Self, String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            refuse(pattern, &format!("it is longer than {MAX_PATTERN_BYTES} bytes"))?;
        }
        let mut parser = Parser::new(pattern, Some(flags), Tables::Current);
        let translated = parser.translate();
        if parser.work > MAX_CLASS_WORK {
            refuse(pattern, "it has too many large classes")?;
        }
        let (translated, groups) = match translated {
            Ok(translated) => (translated, Some(parser.groups)),
            Err(cause) => (refuse(pattern, &cause)?, None),
        };
        let references = groups.as_ref().map_or(&[][..], |groups| &groups.references);
        let refused = |cause: String| refusal(pattern, cause.rsplit("error: ").next().unwrap_or_default());
        let options = syntax::Config::new().multi_line(flags.contains('m')).case_insensitive(flags.contains('i'));
        let hir = syntax::parse_with(&translated, &options.utf8(references.is_empty()));
        let hir = hir.map_err(|cause| refused(cause.to_string()))?;
        let engine = if references.is_empty() {
            let options = meta::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES)).dfa(false);
            let built = meta::Builder::new().configure(options).build_from_hir(&hir);
            Engine::Automaton(built.map_err(|cause| refused(cause.source().unwrap_or(&cause).to_string()))?)
        } else {
            Engine::Backtracking(Program::new(nfa(&hir).map_err(refused)?, references, flags.contains('i')))
        };
        let groups = groups.map_or_else(|| (1..=hir.properties().explicit_captures_len()).collect(), |all| all.numbers);
        Ok(Self { engine, groups, weight: 1 + places(&hir) / 64, hir, scanner: OnceLock::new() })
    }

    /// How many groups it has.
    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    pub(super) fn memory_usage(&self) -> usize {
        match &self.engine {
            Engine::Automaton(regex) => regex.memory_usage(),
            Engine::Backtracking(program) => program.memory_usage(),
        }
    }

    /// In the empty string every anchor holds and every back-reference is empty, so only the length counts.
    pub fn matches_empty(&self) -> bool {
        self.hir.properties().minimum_len() == Some(0)
    }

    pub fn is_match<E>(&self, text: &str, pay: &Pay<'_, E>) -> Result<bool, E> {
        match &self.engine {
            Engine::Automaton(regex) if !self.has_false_line(text) => {
                pay(self.cost(text.len())).map(|()| regex.is_match(text))
            }
            _ => Ok(self.search(text, false).next(pay)?.is_some()),
        }
    }

    pub fn search<'a>(&'a self, text: &'a str, wants_groups: bool) -> Search<'a> {
        let state = match &self.engine {
            Engine::Automaton(regex) => State::Automaton(regex, wants_groups.then(|| regex.create_captures()), None),
            Engine::Backtracking(program) => State::Backtracking(program.matcher()),
        };
        Search { regex: self, text, from: 0, state }
    }

    fn cost(&self, bytes: usize) -> usize {
        bytes.saturating_mul(self.weight) / 2
    }

    /// To the library a line starts after a final line break. To XPath none does.
    fn has_false_line(&self, text: &str) -> bool {
        text.ends_with('\n') && self.hir.properties().look_set().contains(Look::StartLF)
    }

    /// How many bytes a search from `from` reads. That can be far more than it matches: `.*z|a` reads to the end of a
    /// text of `a`s to find each of them.
    fn reach(&self, text: &str, from: usize, cache: &mut Option<Box<Cache>>) -> Option<usize> {
        let build = || {
            let options = DFA::config().skip_cache_capacity_check(true);
            DFA::builder().configure(options).build_from_nfa(nfa(&self.hir).ok()?).ok()
        };
        let scanner = self.scanner.get_or_init(build).as_ref()?;
        let cache = cache.get_or_insert_with(|| Box::new(scanner.create_cache()));
        let mut state = scanner.start_state_forward(cache, &Input::new(text).range(from..)).ok()?;
        for (read, &byte) in text.as_bytes()[from..].iter().enumerate() {
            state = scanner.next_state(cache, state, byte).ok()?;
            if state.is_dead() {
                return Some(read);
            }
        }
        None
    }
}

fn nfa(hir: &Hir) -> Result<NFA, String> {
    let options = thompson::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES));
    NFA::compiler().configure(options).build_from_hir(hir).map_err(|cause| cause.to_string())
}

/// How many classes and literals it has, with its counts written out. The parser has limited its depth.
fn places(hir: &Hir) -> usize {
    match hir.kind() {
        HirKind::Repetition(repeated) => {
            places(&repeated.sub).saturating_mul(repeated.max.unwrap_or(repeated.min).max(1) as usize)
        }
        HirKind::Literal(literal) => literal.0.len(),
        kind => kind.subs().iter().map(places).fold(0, usize::saturating_add).max(1),
    }
}

/// The matches in one text, from left to right.
pub(crate) struct Search<'a> {
    regex: &'a Regex,
    text: &'a str,
    from: usize,
    state: State<'a>,
}

enum State<'a> {
    Automaton(&'a meta::Regex, Option<Captures>, Option<Box<Cache>>),
    Backtracking(Matcher<'a>),
}

impl<'a> Search<'a> {
    pub fn next<E>(&mut self, pay: &Pay<'_, E>) -> Result<Option<Range<usize>>, E> {
        let (regex, text, from) = (self.regex, self.text, self.from);
        if from > text.len() {
            return Ok(None);
        }
        let found = match &mut self.state {
            State::Backtracking(matcher) => matcher.find(text, from, pay)?,
            State::Automaton(automaton, captures, cache) => {
                let is_short = |length| length <= SHORT_TEXT;
                let read = match from {
                    0 => text.len(),
                    _ if is_short(text.len()) || regex.hir.properties().maximum_len().is_some_and(is_short) => 0,
                    _ => regex.reach(text, from, cache).unwrap_or(text.len() - from) / 4,
                };
                pay(2 + regex.cost(read) + captures.as_ref().map_or(0, |_| regex.groups()))?;
                let input = Input::new(text).range(from..);
                match captures {
                    Some(captures) => {
                        automaton.search_captures(&input, captures);
                        captures.get_match()
                    }
                    None => automaton.search(&input),
                }
                .map(|found| found.range())
            }
        };
        let found = found.filter(|found| found.start < text.len() || !regex.has_false_line(text));
        self.from = found.as_ref().map_or(usize::MAX, |found| found.end + usize::from(found.is_empty()));
        Ok(found)
    }

    /// What a group of the last match holds, if the search wants groups. Group 0 is the whole match.
    pub fn group(&self, number: usize) -> &'a str {
        let number = number.checked_sub(1).map_or(Some(0), |at| self.regex.groups.get(at).copied());
        let range = number.and_then(|number| match &self.state {
            State::Automaton(_, captures, _) => Some(captures.as_ref()?.get_group(number)?.range()),
            State::Backtracking(matcher) => matcher.group(number),
        });
        range.and_then(|range| self.text.get(range)).unwrap_or_default()
    }
}
