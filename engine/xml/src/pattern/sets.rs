//! The sets of characters that a pattern can name, each as the inside of a class of the `regex` crate.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_blocks::find_unicode_block;

const CATEGORIES: &str =
    "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po Z Zs Zl Zp S Sm Sc Sk So C Cc Cf Co Cn";
const NAME_START: &str = concat!(
    r"A-Z:_a-z\xC0-\xD6\xD8-\xF6\xF8-\x{2FF}\x{370}-\x{37D}\x{37F}-\x{1FFF}\x{200C}\x{200D}\x{2070}-\x{218F}",
    r"\x{2C00}-\x{2FEF}\x{3001}-\x{D7FF}\x{F900}-\x{FDCF}\x{FDF0}-\x{FFFD}\x{10000}-\x{EFFFF}"
);
const NAME_REST: &str = r"\x2D\x2E0-9\xB7\x{300}-\x{36F}\x{203F}\x{2040}";
const NOTHING: &str = r"[^\x00-\x{10FFFF}]";

/// By their names without spaces. XML Schema 1.0 has some names that Unicode has since changed.
static BLOCKS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
    let (mut blocks, mut at) = (HashMap::new(), 0);
    while at <= u32::from(char::MAX) {
        let block = char::from_u32(at).and_then(find_unicode_block);
        let range = |block: unicode_blocks::UnicodeBlock| format!(r"\x{{{:X}}}-\x{{{:X}}}", block.start(), block.end());
        blocks.extend(block.map(|block| (block.name().replace(' ', ""), range(block))));
        // Blocks begin at multiples of 16.
        at = block.map_or(at + 16, |block| block.end() + 1);
    }
    let others = [
        ("Greek", r"\x{370}-\x{3FF}"),
        ("CombiningMarksforSymbols", r"\x{20D0}-\x{20FF}"),
        ("PrivateUse", r"\x{E000}-\x{F8FF}\x{F0000}-\x{FFFFD}\x{100000}-\x{10FFFD}"),
        ("HighSurrogates", NOTHING),
        ("HighPrivateUseSurrogates", NOTHING),
        ("LowSurrogates", NOTHING),
    ];
    blocks.extend(others.map(|(name, set)| (name.to_owned(), set.to_owned())));
    blocks
});

/// Whose idea of Unicode's categories applies.
#[derive(Clone, Copy)]
pub(super) enum Tables {
    /// The `regex` crate's.
    Current,
    /// The validating library's, which it puts in the place of a plain `\p{L}`. They are those of Unicode 3.0, and so
    /// much smaller that a pattern can repeat them more often.
    Validator,
}

impl Tables {
    fn category(self, name: &str) -> String {
        match self {
            Self::Current => format!(r"\p{{gc={name}}}"),
            Self::Validator => format!(r"[\p{{{name}}}]"),
        }
    }

    fn categories(self, names: &[&str]) -> String {
        names.iter().map(|name| self.category(name)).collect()
    }

    /// What is between the braces of `\p`.
    pub fn property(self, name: &str) -> Option<String> {
        match name.strip_prefix("Is") {
            Some(block) => BLOCKS.get(block).cloned(),
            None => CATEGORIES.split(' ').any(|known| known == name).then(|| self.category(name)),
        }
    }

    /// What follows the backslash in `\s` and the like.
    pub fn escape(self, letter: char) -> Option<String> {
        Some(match letter {
            's' => r"\x20\t\n\r".to_owned(),
            'i' if matches!(self, Self::Validator) => NAME_START.to_owned(),
            'c' if matches!(self, Self::Validator) => [NAME_REST, NAME_START].concat(),
            // XML Schema goes by an earlier edition of XML, whose names have no symbols and begin with a letter.
            'i' => format!("[{NAME_START}&&[_:{}]]", self.categories(&["L", "Nl"])),
            'c' => format!(r"[{NAME_REST}{NAME_START}&&[_:\x2D\x2E\xB7{}]]", self.categories(&["L", "M", "Nd", "Nl"])),
            'd' => self.category("Nd"),
            'w' => self.categories(&["L", "M", "N", "S"]),
            _ => return None,
        })
    }
}
