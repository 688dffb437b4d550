//! How far into a text the linear engine reads before it settles on a match, which it does not tell by itself.
//!
//! `a*b|a` reads to the end of `aaa...` for each `a`, so one search is linear, but finding all matches is not.

use regex_automata::{
    Input,
    hybrid::dfa::{Cache, DFA},
    nfa::thompson,
    util::syntax,
};

pub struct Reach(DFA, Cache);

impl Reach {
    pub fn new(pattern: &str, syntax: syntax::Config) -> Option<Self> {
        let mut builder = DFA::builder();
        builder.configure(DFA::config().unicode_word_boundary(true).skip_cache_capacity_check(true));
        let dfa = builder.syntax(syntax).thompson(thompson::Config::new().utf8(false)).build(pattern).ok()?;
        let cache = dfa.create_cache();
        Some(Self(dfa, cache))
    }

    /// The offset at which a search that begins at `from` stops reading. It says too little if the pattern has `\b` and
    /// the text is not ASCII.
    pub fn end(&mut self, text: &str, from: usize) -> Option<usize> {
        let Self(dfa, cache) = self;
        let mut state = dfa.start_state_forward(cache, &Input::new(text).range(from..)).ok()?;
        for (at, byte) in (from..).zip(&text.as_bytes()[from..]) {
            if state.is_dead() || state.is_quit() {
                return Some(at);
            }
            state = dfa.next_state(cache, state, *byte).ok()?;
        }
        Some(text.len())
    }
}
