//! `format-number()` and `xsl:decimal-format`, which follow Java's `DecimalFormat`: a tie rounds to the even digit.

use rust_decimal::Decimal;

use super::syntax::Compiled;
use crate::SourceNode;
use crate::excerpt;

const MAX_PICTURE: usize = 1000;

pub(super) struct DecimalFormat {
    decimal_separator: char,
    grouping_separator: char,
    minus_sign: char,
    percent: char,
    per_mille: char,
    zero_digit: char,
    digit: char,
    pattern_separator: char,
    infinity: String,
    not_a_number: String,
}

/// The picture for positive numbers, or the one for negative numbers.
#[derive(Default)]
struct Picture {
    prefix: String,
    digits: String,
    suffix: String,
    scale: Option<u16>,
}

impl DecimalFormat {
    /// Without an element it is the default format.
    pub fn read(at: Option<&SourceNode>) -> Compiled<Self> {
        let given = |attribute| at.and_then(|at| Some((at, at.node.attribute(attribute)?)));
        let word = |attribute, default| given(attribute).map_or(default, |(_, text)| text).to_owned();
        let symbol = |attribute, default| match given(attribute) {
            Some((at, text)) => text.parse().map_err(|_| at.invalid(attribute, text, "one character")),
            None => Ok(default),
        };
        Ok(Self {
            decimal_separator: symbol("decimal-separator", '.')?,
            grouping_separator: symbol("grouping-separator", ',')?,
            minus_sign: symbol("minus-sign", '-')?,
            percent: symbol("percent", '%')?,
            per_mille: symbol("per-mille", '\u{2030}')?,
            zero_digit: symbol("zero-digit", '0')?,
            digit: symbol("digit", '#')?,
            pattern_separator: symbol("pattern-separator", ';')?,
            infinity: word("infinity", "Infinity"),
            not_a_number: word("NaN", "NaN"),
        })
    }

    /// `exact` is the same number, if it is a decimal.
    pub fn format(&self, number: f64, exact: Option<Decimal>, picture: &str) -> Result<String, String> {
        let invalid = || format!("`{}` is not a picture for format-number(); write it like #,##0.00", excerpt(picture));
        let pictures = self.parse(picture).ok_or_else(invalid)?;
        if number.is_nan() {
            return Ok(self.not_a_number.clone());
        }
        let positive = &pictures[0];
        let scale = positive.scale.unwrap_or(1);
        let (magnitude, exact) =
            (number.abs() * f64::from(scale), exact.and_then(|exact| exact.abs().checked_mul(scale.into())));
        let body = if magnitude.is_infinite() {
            self.infinity.clone()
        } else {
            self.digits(magnitude, exact, &positive.digits)
        };
        Ok(match pictures.get(1) {
            Some(negative) if number < 0.0 => format!("{}{body}{}", negative.prefix, negative.suffix),
            None if number < 0.0 => format!("{}{}{body}{}", self.minus_sign, positive.prefix, positive.suffix),
            _ => format!("{}{body}{}", positive.prefix, positive.suffix),
        })
    }

    fn parse(&self, text: &str) -> Option<Vec<Picture>> {
        let (mut pictures, mut is_quoted) = (vec![Picture::default()], false);
        let numeric = [self.digit, self.zero_digit, self.grouping_separator, self.decimal_separator];
        let mut chars = Some(text).filter(|text| text.len() <= MAX_PICTURE)?.chars().peekable();
        while let Some(c) = chars.next() {
            let picture = pictures.last_mut()?;
            if c == '\'' && chars.next_if_eq(&'\'').is_none() {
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
        (pictures.len() <= 2 && digits.contains(&numeric[..2]) && !fraction.contains(&numeric[2..])).then_some(pictures)
    }

    fn digits(&self, magnitude: f64, exact: Option<Decimal>, picture: &str) -> String {
        let (whole_picture, fraction_picture) = picture.split_once(self.decimal_separator).unwrap_or((picture, ""));
        let (least_whole, least) =
            (whole_picture.matches(self.zero_digit).count(), fraction_picture.matches(self.zero_digit).count());
        let most = fraction_picture.chars().count();
        // The shortest digits come first, so that a long picture does not show the noise of binary fractions.
        let mut text = exact.map_or_else(|| magnitude.to_string(), |exact| exact.round_dp(most as u32).to_string());
        if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() > most) {
            text = format!("{magnitude:.most$}");
        }
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let fraction = format!("{:0<least$}", fraction.trim_end_matches('0'));
        let least_whole = least_whole.max(usize::from(least == 0));
        let whole = format!("{:0>least_whole$}", whole.trim_start_matches('0'));
        let size = whole_picture.rsplit_once(self.grouping_separator).map(|(_, last)| last.chars().count());
        let mut out = group(&self.localise(&whole), size.map(|size| (self.grouping_separator, size)));
        if !fraction.is_empty() {
            out.push(self.decimal_separator);
        }
        out + &self.localise(&fraction)
    }

    fn localise(&self, digits: &str) -> String {
        digits
            .bytes()
            .filter_map(|digit| char::from_u32(u32::from(self.zero_digit) + u32::from(digit - b'0')))
            .collect()
    }
}

/// Puts a separator between groups of digits, counted from the right.
pub(super) fn group(digits: &str, grouping: Option<(char, usize)>) -> String {
    let Some((separator, size @ 1..)) = grouping else { return digits.to_owned() };
    let digits: Vec<_> = digits.chars().collect();
    digits.rchunks(size).rev().collect::<Vec<_>>().join(&separator).into_iter().collect()
}
