//! The pictures of `format-number()`. Those of XSLT 1.0 are Java's, and 2.0 has rules of its own. In both, a tie rounds
//! to the even digit.

use rust_decimal::Decimal;

use crate::atomic::number::from_double;
use crate::excerpt;

const MAX_PICTURE: usize = 1000;

/// The characters that pictures and their results are written with.
pub(crate) struct DecimalFormat {
    pub decimal_separator: char,
    pub grouping_separator: char,
    pub minus_sign: char,
    pub percent: char,
    pub per_mille: char,
    pub zero_digit: char,
    pub digit: char,
    pub pattern_separator: char,
    pub infinity: String,
    pub not_a_number: String,
}

/// The picture for positive numbers, or the one for negative numbers.
#[derive(Default)]
struct Picture {
    prefix: String,
    digits: String,
    suffix: String,
    scale: Option<u16>,
}

impl Default for DecimalFormat {
    fn default() -> Self {
        Self {
            decimal_separator: '.',
            grouping_separator: ',',
            minus_sign: '-',
            percent: '%',
            per_mille: '\u{2030}',
            zero_digit: '0',
            digit: '#',
            pattern_separator: ';',
            infinity: "Infinity".to_owned(),
            not_a_number: "NaN".to_owned(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rules {
    Java,
    Xslt2,
}

impl DecimalFormat {
    /// Formats by Java's rules. `exact` is the same number, if it is a decimal.
    pub fn format(&self, number: f64, exact: Option<Decimal>, picture: &str) -> Result<String, String> {
        self.format_by(Rules::Java, number, exact, picture)
    }

    /// Formats by the rules of XSLT 2.0, where a quote is a plain character and separators may be anywhere.
    pub fn format_2(&self, number: f64, exact: Option<Decimal>, picture: &str) -> Result<String, String> {
        self.format_by(Rules::Xslt2, number, exact, picture)
    }

    fn format_by(&self, rules: Rules, number: f64, exact: Option<Decimal>, picture: &str) -> Result<String, String> {
        let invalid = || format!("`{}` is not a picture for format-number(); write it like #,##0.00", excerpt(picture));
        let pictures = self.parse(picture, rules).ok_or_else(invalid)?;
        if number.is_nan() {
            return Ok(self.not_a_number.clone());
        }
        let is_negative = if rules == Rules::Java { number < 0.0 } else { number.is_sign_negative() };
        // Java takes only the prefix and the suffix from the second picture.
        let has_own = |negative: &&Picture| is_negative && rules == Rules::Xslt2 && !negative.digits.is_empty();
        let chosen = pictures.get(1).filter(has_own).unwrap_or(&pictures[0]);
        let scale = chosen.scale.unwrap_or(1);
        let shortest = || from_double(number).filter(|_| rules == Rules::Xslt2 && number.abs() > 1e-9);
        let exact = exact.or_else(shortest);
        let (magnitude, exact) =
            (number.abs() * f64::from(scale), exact.and_then(|exact| exact.abs().checked_mul(scale.into())));
        let body = if magnitude.is_infinite() {
            self.infinity.clone()
        } else {
            self.digits(magnitude, exact, &chosen.digits, rules)
        };
        Ok(match pictures.get(1) {
            Some(negative) if is_negative => format!("{}{body}{}", negative.prefix, negative.suffix),
            None if is_negative => format!("{}{}{body}{}", self.minus_sign, chosen.prefix, chosen.suffix),
            _ => format!("{}{body}{}", chosen.prefix, chosen.suffix),
        })
    }

    fn parse(&self, text: &str, rules: Rules) -> Option<Vec<Picture>> {
        let (mut pictures, mut is_quoted) = (vec![Picture::default()], false);
        let numeric = [self.digit, self.zero_digit, self.grouping_separator, self.decimal_separator];
        let mut chars = Some(text).filter(|text| text.len() <= MAX_PICTURE)?.chars().peekable();
        while let Some(c) = chars.next() {
            let picture = pictures.last_mut()?;
            if rules == Rules::Java && c == '\'' && chars.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if !is_quoted && c == self.pattern_separator {
                pictures.push(Picture::default());
            } else if !is_quoted && numeric.contains(&c) && picture.suffix.is_empty() {
                picture.digits.push(c);
            } else if !is_quoted && numeric[..2].contains(&c) {
                return None;
            } else {
                if !is_quoted && (c == self.percent || c == self.per_mille) {
                    picture.scale = Some(if c == self.percent { 100 } else { 1000 });
                }
                if picture.digits.is_empty() { &mut picture.prefix } else { &mut picture.suffix }.push(c);
            }
        }
        let digits = &pictures[0].digits;
        let fraction = digits.split_once(self.decimal_separator).unwrap_or_default().1;
        let strays = if rules == Rules::Java { &numeric[2..] } else { &numeric[3..] };
        (pictures.len() <= 2 && digits.contains(&numeric[..2]) && !fraction.contains(strays)).then_some(pictures)
    }

    fn digits(&self, magnitude: f64, exact: Option<Decimal>, picture: &str, rules: Rules) -> String {
        let (whole_picture, fraction_picture) = picture.split_once(self.decimal_separator).unwrap_or((picture, ""));
        let (least_whole, least) =
            (whole_picture.matches(self.zero_digit).count(), fraction_picture.matches(self.zero_digit).count());
        let most = fraction_picture.matches([self.digit, self.zero_digit]).count();
        // The shortest digits come first, so that a long picture does not show the noise of binary fractions.
        let mut text = exact.map_or_else(|| magnitude.to_string(), |exact| exact.round_dp(most as u32).to_string());
        if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() > most) {
            text = format!("{magnitude:.most$}");
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let fraction = format!("{:0<least$}", fraction.trim_end_matches('0'));
        let needs_zero = if rules == Rules::Java { least == 0 } else { fraction.is_empty() };
        let least_whole = least_whole.max(usize::from(needs_zero));
        let whole = self.localise(&format!("{:0>least_whole$}", whole.trim_start_matches('0')));
        let places = self.separators(whole_picture.chars().rev());
        let is_regular =
            |size: usize| rules == Rules::Java || places.iter().zip(1..).all(|(place, n)| *place == n * size);
        let mut out = match places.first() {
            Some(&size) if is_regular(size) => group(&whole, Some((self.grouping_separator, size))),
            _ => self.separate(whole.chars().rev(), &places).chars().rev().collect(),
        };
        if !fraction.is_empty() {
            out.push(self.decimal_separator);
        }
        out + &self.separate(self.localise(&fraction).chars(), &self.separators(fraction_picture.chars()))
    }

    /// How many digits come before each grouping separator.
    fn separators(&self, picture: impl Iterator<Item = char>) -> Vec<usize> {
        let places = picture.enumerate().filter(|(_, c)| *c == self.grouping_separator);
        places.enumerate().map(|(earlier, (place, _))| place - earlier).collect()
    }

    fn separate(&self, digits: impl Iterator<Item = char>, places: &[usize]) -> String {
        let separator = |place| (place > 0 && places.contains(&place)).then_some(self.grouping_separator);
        digits.enumerate().flat_map(|(place, digit)| separator(place).into_iter().chain([digit])).collect()
    }

    fn localise(&self, digits: &str) -> String {
        digits
            .bytes()
            .filter_map(|digit| char::from_u32(u32::from(self.zero_digit) + u32::from(digit - b'0')))
            .collect()
    }
}

/// Puts a separator between groups of digits, counted from the right.
pub(crate) fn group(digits: &str, grouping: Option<(char, usize)>) -> String {
    let Some((separator, size @ 1..)) = grouping else { return digits.to_owned() };
    let digits: Vec<_> = digits.chars().collect();
    digits.rchunks(size).rev().collect::<Vec<_>>().join(&separator).into_iter().collect()
}
