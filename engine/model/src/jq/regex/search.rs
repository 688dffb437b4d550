//! Finds a regular expression's matches, within the evaluation's budget.
//!
//! A pattern runs on an engine whose time is linear in the text, unless it has look-around or a backreference, or is
//! too large for it. Then it backtracks, and pays for each step. What is charged does not depend on what happens to be compiled already.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use fancy_regex::RuntimeError;
use regex_automata::{Input, meta, util::syntax};

use super::{
    dialect::{self, Setting},
    reach::Reach,
};
use crate::{excerpt, jq::meter};

const MAX_COMPILED_BYTES: usize = 2 << 20;
const NEVER: &str = r"\b\B";
/// How many patterns are kept between evaluations, and the highest cost of one that is.
const KEPT: (usize, usize) = (128, 4 << 20);
/// A search that needs more steps back is repeated with eight times as many.
const FIRST_BACKTRACKS: usize = 64;
/// After so many matches in a text so long, each further one pays for what is read beyond its end.
const MANY_IN_LONG: (usize, usize) = (64, 4096);

static RECENT: LazyLock<Patterns> = LazyLock::new(Patterns::default);

/// Compiled patterns. An evaluation has its own, and pays for each once.
#[derive(Default)]
pub struct Patterns(Mutex<HashMap<RegexSpec, Arc<Compiled>>>);

/// The whole match and then each group, in bytes. A group that took no part is `None`.
pub type Groups = Vec<Option<Range<usize>>>;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct RegexSpec {
    source: String,
    setting: Setting,
    ignore_case: bool,
    extended: bool,
    dot_matches_newline: bool,
    not_empty: bool,
    backtracks: usize,
}

struct Compiled {
    engine: Engine,
    /// What the linear engine was built from, if a match may be of any length.
    unbounded: Option<(String, syntax::Config)>,
    names: Vec<Option<String>>,
    cost: usize,
}

enum Engine {
    /// With `true` its `$` is only the end of the text, so the text is also searched without its final newline.
    Linear(meta::Regex, bool),
    Backtracking(fancy_regex::Regex),
}

impl Patterns {
    fn with<T>(&self, action: impl FnOnce(&mut HashMap<RegexSpec, Arc<Compiled>>) -> T) -> T {
        action(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn compiled(&self, spec: &RegexSpec) -> Result<Arc<Compiled>, String> {
        if let Some(paid) = self.with(|known| known.get(spec).cloned()) {
            return Ok(paid);
        }
        meter::charge(spec.source.len().saturating_mul(500));
        let compiled = RECENT.with(|known| known.get(spec).cloned()).map_or_else(|| compile(spec).map(Arc::new), Ok)?;
        if compiled.cost <= KEPT.1 {
            RECENT.with(|known| {
                if known.len() >= KEPT.0 {
                    known.clear();
                }
                known.insert(spec.clone(), compiled.clone());
            });
        }
        meter::charge(compiled.cost);
        self.with(|known| known.insert(spec.clone(), compiled.clone()));
        Ok(compiled)
    }
}

fn compile(spec: &RegexSpec) -> Result<Compiled, String> {
    let twice = spec.setting.ends_with_newline && dialect::has_only_plain_ends(&spec.source);
    let setting = Setting { ends_with_newline: spec.setting.ends_with_newline && !twice, ..spec.setting };
    let dialect::Translation { pattern, possessive } = dialect::translate(&spec.source, setting);
    if !(possessive || spec.not_empty || spec.setting.longest) {
        // Unicode's classes are large, and make no difference to ASCII text.
        let ascii = spec.setting.ascii
            && pattern.is_ascii()
            && ![r"\p", r"\P", r"\u", r"\x{"].iter().any(|e| pattern.contains(e));
        let syntax = syntax::Config::new().unicode(!ascii).utf8(!ascii).case_insensitive(spec.ignore_case);
        let syntax = syntax.ignore_whitespace(spec.extended).dot_matches_new_line(spec.dot_matches_newline);
        let limits = meta::Config::new().nfa_size_limit(Some(MAX_COMPILED_BYTES)).hybrid_cache_capacity(512 << 10);
        if let Ok(regex) = meta::Regex::builder().syntax(syntax).configure(limits.utf8_empty(!ascii)).build(&pattern) {
            let names = regex.group_info().all_names().map(|(_, _, name)| name.map(str::to_owned)).collect();
            let unbounded = dialect::is_unbounded(&spec.source).then_some((pattern, syntax));
            return Ok(Compiled {
                names,
                unbounded,
                cost: 4 * regex.memory_usage(),
                engine: Engine::Linear(regex, twice),
            });
        }
    }
    let (pattern, size) = (dialect::translate(&spec.source, spec.setting).pattern, dialect::size(&spec.source));
    let cost = size.saturating_mul(20_000);
    // The library hands a plain end of a pattern to the linear engine, for which `\w{200}` is too large.
    let comment_end = if spec.extended { "\n" } else { "" };
    let pattern = if size > 100 { format!("(?:{pattern}{comment_end})(?!{NEVER})") } else { pattern };
    let mut builder = fancy_regex::RegexBuilder::new(&pattern);
    builder.oniguruma_mode(true).case_insensitive(spec.ignore_case).ignore_whitespace(spec.extended);
    builder.dot_matches_new_line(spec.dot_matches_newline).find_not_empty(spec.not_empty);
    match builder.leftmost_longest(spec.setting.longest).backtrack_limit(spec.backtracks).build() {
        Ok(regex) => {
            let names = regex.capture_names().map(|name| name.map(str::to_owned)).collect();
            Ok(Compiled { names, unbounded: None, cost, engine: Engine::Backtracking(regex) })
        }
        Err(error) => {
            meter::charge(cost);
            Err(format!("{} is not a regular expression: {}", excerpt(&spec.source), excerpt(&error)))
        }
    }
}

/// The matches of one pattern in one text, in order.
pub struct Search<'a> {
    patterns: &'a Patterns,
    spec: RegexSpec,
    compiled: Arc<Compiled>,
    text: &'a str,
    global: bool,
    /// Where to go on, in bytes.
    from: Option<usize>,
    matches: usize,
    reach: Option<Reach>,
}

impl<'a> Search<'a> {
    pub fn new(patterns: &'a Patterns, source: &str, flags: &str, text: &'a str) -> Result<Self, String> {
        if let Some(unknown) = flags.chars().find(|flag| !"gixnpsml".contains(*flag)) {
            return Err(format!("`{unknown}` is no flag of a regular expression; there are g, i, x, n, p, s, m and l"));
        }
        charge_scan(source, text.len());
        let spec = RegexSpec {
            source: source.to_owned(),
            setting: Setting {
                ascii: text.is_ascii(),
                ends_with_newline: text.ends_with('\n'),
                longest: flags.contains('l'),
            },
            ignore_case: flags.contains('i'),
            extended: flags.contains('x'),
            dot_matches_newline: flags.contains(['m', 'p']),
            not_empty: flags.contains('n'),
            backtracks: FIRST_BACKTRACKS,
        };
        let compiled = patterns.compiled(&spec)?;
        Ok(Self { patterns, spec, compiled, text, global: flags.contains('g'), from: Some(0), matches: 0, reach: None })
    }

    /// The name of each group, the whole match being the first.
    pub fn names(&self) -> &[Option<String>] {
        &self.compiled.names
    }

    /// Where the next match is, with its groups.
    pub fn next_match(&mut self) -> Result<Option<(Range<usize>, Groups)>, String> {
        let mut best: Option<(Range<usize>, Groups)> = None;
        let mut from = self.from;
        while let Some(start) = from
            && let Some(groups) = self.first_from(start)?
            && let Some(Some(whole)) = groups.first().cloned()
        {
            self.charge_beyond(start, whole.end);
            // The longest match may start anywhere.
            from = self.after(whole.start).filter(|_| self.spec.setting.longest);
            if from.is_some() {
                charge_scan(&self.spec.source, whole.end.saturating_sub(start));
            }
            if best.as_ref().is_none_or(|(longest, _)| whole.len() > longest.len()) {
                best = Some((whole, groups));
            }
        }
        let last = best.as_ref().filter(|_| self.global);
        self.from = last.and_then(|(whole, _)| if whole.is_empty() { self.after(whole.end) } else { Some(whole.end) });
        Ok(best)
    }

    fn charge_beyond(&mut self, from: usize, end: usize) {
        self.matches += 1;
        if self.matches == MANY_IN_LONG.0 && self.text.len() > MANY_IN_LONG.1 {
            self.reach = self.compiled.unbounded.as_ref().and_then(|(pattern, syntax)| Reach::new(pattern, *syntax));
        }
        if let Some(reached) = self.reach.as_mut().and_then(|reach| reach.end(self.text, from)) {
            meter::charge(reached.saturating_sub(end).saturating_mul(4));
        }
    }

    fn after(&self, offset: usize) -> Option<usize> {
        self.text[offset..].chars().next().map(|character| offset + character.len_utf8())
    }

    fn first_from(&mut self, from: usize) -> Result<Option<Groups>, String> {
        meter::charge(meter::CONTAINER + 20 * self.names().len());
        loop {
            let regex = match &self.compiled.engine {
                Engine::Backtracking(regex) => regex,
                Engine::Linear(regex, twice) => {
                    let texts =
                        [Some(self.text), self.text.strip_suffix('\n').filter(|text| *twice && from <= text.len())];
                    let found = texts.into_iter().flatten().filter_map(|text| {
                        let mut found = regex.create_captures();
                        regex.search_captures(&Input::new(text).range(from..), &mut found);
                        Some((found.get_match()?.start(), found))
                    });
                    let first = found.min_by_key(|(start, _)| *start);
                    return Ok(first.map(|(_, found)| found.iter().map(|span| span.map(|span| span.range())).collect()));
                }
            };
            // Each step may look at the rest of the text.
            let source = &self.spec.source;
            let step =
                10 + if dialect::is_unbounded(source) { self.text.len() - from } else { dialect::size(source) } / 16;
            meter::charge(self.spec.backtracks.saturating_mul(step));
            match regex.captures_from_pos(self.text, from) {
                Ok(found) => {
                    let groups =
                        found.map(|found| found.iter().map(|group| group.map(|group| group.range())).collect());
                    if self.spec.backtracks > FIRST_BACKTRACKS {
                        self.allow(FIRST_BACKTRACKS)?;
                    }
                    return Ok(groups);
                }
                Err(fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded)) => {
                    self.allow(self.spec.backtracks * 8)?;
                }
                Err(_) => meter::abort("its regular expression backtracks too far; simplify it"),
            }
        }
    }

    fn allow(&mut self, backtracks: usize) -> Result<(), String> {
        self.spec.backtracks = backtracks;
        self.compiled = self.patterns.compiled(&self.spec)?;
        Ok(())
    }
}

/// Matching takes up to the length of the text times the size of the pattern.
fn charge_scan(pattern: &str, length: usize) {
    meter::charge(dialect::size(pattern).saturating_mul(length / 2 + 20).saturating_add(2 * length + 200));
}
