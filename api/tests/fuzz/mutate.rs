//! Makes an input from a seed: a sample, changed in a few places.
//!
//! Most changes respect words, quotes and elements, so that many inputs get past the parser to what lies behind it.
//! That is why it is our own: `mutatis` changes single bytes of a text, and knows no words, nesting or other samples.

use std::ops::Range;

use fastrand::Rng;

const MAX_BYTES: usize = 200_000;
/// What any parser should be tried with.
const EDGES: &[&[u8]] = &[
    b"",
    b" ",
    b"\0",
    b"\n",
    b"\r\n",
    b"\xff",
    b"\xc3",
    b"\xef\xbb\xbf",
    b"\xed\xa0\x80",
    "é".as_bytes(),
    "😀".as_bytes(),
    "İ".as_bytes(),
    "٣".as_bytes(),
];
const NUMBERS: &str = "0 1 -1 2 0.5 31 60 255 256 65536 2147483647 2147483648 4294967295 4294967296 9007199254740993 \
    9223372036854775807 -9223372036854775808 18446744073709551616 79228162514264337593543950335 1e308 1e-320 \
    0.0000000000000000000000000001";

pub struct Mutator<'a> {
    samples: &'a [Vec<u8>],
    words: Vec<&'a [u8]>,
}

type Finder = fn(&[u8], usize) -> Option<Range<usize>>;

impl<'a> Mutator<'a> {
    pub fn new(samples: &'a [Vec<u8>], words: &'a str) -> Self {
        Self { samples, words: words.split(' ').filter(|word| !word.is_empty()).map(str::as_bytes).collect() }
    }

    pub fn input(&self, seed: u64) -> Vec<u8> {
        let mut rng = Rng::with_seed(seed);
        let mut input = rng.choice(self.samples).unwrap().clone();
        for _ in 0..rng.choice([1, 1, 1, 2, 2, 3, 6]).unwrap() {
            self.change(&mut input, &mut rng);
            input.truncate(MAX_BYTES);
        }
        input
    }

    fn change(&self, input: &mut Vec<u8>, rng: &mut Rng) {
        let finders: [Finder; 8] = [bytes, word, word, number, quoted, brackets, element, element];
        let (find, at) = loop {
            let find = rng.choice(finders).unwrap();
            if let Some(at) = find(input, rng.usize(..=input.len())) {
                break (find, at);
            }
        };
        let (old, sample) = (&input[at.clone()], rng.choice(self.samples).unwrap());
        let like = find(sample, rng.usize(..=sample.len())).map_or(old, |found| &sample[found]);
        let known = rng.choice(&self.words).copied().unwrap_or(like);
        let times = rng.choice([2, 3, 40, 250, 260, 5000]).unwrap().min(MAX_BYTES / 2 / old.len().max(1));
        let new = match rng.u32(..16) {
            _ if !old.is_empty() && old.iter().all(u8::is_ascii_digit) && rng.bool() => {
                rng.choice(Vec::from_iter(NUMBERS.split(' '))).unwrap().into()
            }
            0..4 => like.to_vec(),
            4 | 5 => [old, like].concat(),
            6..9 => known.to_vec(),
            9 => [known, old].concat(),
            10 => Vec::new(),
            11 => rng.choice(EDGES).unwrap().to_vec(),
            12 => [old, rng.choice(EDGES).unwrap()].concat(),
            13 => old.iter().map(|_| rng.u8(..)).take(4).collect(),
            14 => old.repeat(times),
            _ => {
                // Puts it inside itself, in the place of one of its parts.
                let hole = find(old, rng.usize(..=old.len()).max(1)).unwrap_or(0..0);
                [old[..hole.start].repeat(times), old[hole.clone()].to_vec(), old[hole.end..].repeat(times)].concat()
            }
        };
        input.splice(at, new);
    }
}

/// Each of these finds the first of its kind from `from` on.
fn bytes(input: &[u8], from: usize) -> Option<Range<usize>> {
    (from <= input.len()).then(|| from..input.len().min(from + [0, 1, 1, 2, 9][from % 5]))
}

fn run(input: &[u8], from: usize, belongs: fn(&u8) -> bool) -> Option<Range<usize>> {
    let inside = from + input.get(from..)?.iter().position(belongs)?;
    let before = input[..inside].iter().rev().take_while(|byte| belongs(byte)).count();
    Some(inside - before..inside + input[inside..].iter().take_while(|byte| belongs(byte)).count())
}

fn word(input: &[u8], from: usize) -> Option<Range<usize>> {
    run(input, from, |byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
}

fn number(input: &[u8], from: usize) -> Option<Range<usize>> {
    run(input, from, u8::is_ascii_digit)
}

fn quoted(input: &[u8], from: usize) -> Option<Range<usize>> {
    let opens = |pair: &[u8]| b"=(, ".contains(&pair[0]) && b"'\"".contains(&pair[1]);
    let start = from + input.get(from..)?.windows(2).position(opens)? + 2;
    Some(start..start + input[start..].iter().position(|byte| *byte == input[start - 1])?)
}

/// Up to where as much has been closed as opened. `step` reads the text from one place on.
fn balanced(input: &[u8], from: usize, step: fn(&[u8]) -> i32) -> Option<Range<usize>> {
    let start = (from..input.len()).find(|at| step(&input[*at..]) > 0)?;
    let mut depth = 0;
    let end = (start..input.len()).find(|at| {
        depth += step(&input[*at..]);
        depth == 0
    })?;
    Some(start..end + 1)
}

/// With the name of a function before them.
fn brackets(input: &[u8], from: usize) -> Option<Range<usize>> {
    let found =
        balanced(input, from, |rest| i32::from(b"([{".contains(&rest[0])) - i32::from(b")]}".contains(&rest[0])))?;
    let name = input[..found.start].iter().rev().take_while(|byte| byte.is_ascii_alphabetic() || b"-:".contains(byte));
    Some(found.start - name.count()..found.end)
}

fn element(input: &[u8], from: usize) -> Option<Range<usize>> {
    let found = balanced(input, from, |rest| match rest {
        [b'<', b'/', ..] | [b'/', b'>', ..] => -1,
        [b'<', next, ..] => next.is_ascii_alphabetic().into(),
        _ => 0,
    })?;
    Some(found.start..found.end + input[found.end..].iter().position(|byte| *byte == b'>')? + 1)
}
