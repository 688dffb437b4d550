//! Numbers written as letters, Roman numerals and English words, for `xsl:number` and `format-date()`.

const SMALL: [&str; 20] = [
    "Zero",
    "One",
    "Two",
    "Three",
    "Four",
    "Five",
    "Six",
    "Seven",
    "Eight",
    "Nine",
    "Ten",
    "Eleven",
    "Twelve",
    "Thirteen",
    "Fourteen",
    "Fifteen",
    "Sixteen",
    "Seventeen",
    "Eighteen",
    "Nineteen",
];
const TENS: [&str; 8] = ["Twenty", "Thirty", "Forty", "Fifty", "Sixty", "Seventy", "Eighty", "Ninety"];
const POWERS: [(u64, &str); 4] =
    [(1_000_000_000, "Billion"), (1_000_000, "Million"), (1000, "Thousand"), (100, "Hundred")];

/// By one of XSLT's format tokens. `None` if it is to be written in digits.
pub(crate) fn by_token(number: u64, token: &str, is_ordinal: bool) -> Option<String> {
    Some(match token {
        "a" if number > 0 => letters(number),
        "A" if number > 0 => letters(number).to_uppercase(),
        "i" if (1..4000).contains(&number) => roman(number),
        "I" if (1..4000).contains(&number) => roman(number).to_uppercase(),
        "w" => words(number, is_ordinal).to_lowercase(),
        "W" => words(number, is_ordinal).to_uppercase(),
        "Ww" => words(number, is_ordinal),
        _ => return None,
    })
}

pub(crate) fn letters(mut number: u64) -> String {
    let mut out = String::new();
    while number > 0 {
        out.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    out
}

pub(crate) fn roman(mut number: u64) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut out = String::new();
    for (value, numeral) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        out.push_str(&numeral.repeat((number / value) as usize));
        number %= value;
    }
    out
}

/// Such as `Two Thousand and Thirty One`, or `Thirty-First`.
pub(crate) fn words(number: u64, is_ordinal: bool) -> String {
    let (start, separator, rest) = match POWERS.into_iter().find(|&(power, _)| number >= power) {
        Some((power, name)) => {
            let rest = number % power;
            (format!("{} {name}", words(number / power, false)), if rest < 100 { " and " } else { " " }, rest)
        }
        None if number < 20 => (SMALL[number as usize].to_owned(), "", 0),
        None => (TENS[number as usize / 10 - 2].to_owned(), if is_ordinal { "-" } else { " " }, number % 10),
    };
    match (rest, start.as_str()) {
        (1.., _) => start + separator + &words(rest, is_ordinal),
        _ if !is_ordinal => start,
        (_, "One") => "First".to_owned(),
        (_, "Two") => "Second".to_owned(),
        (_, "Three") => "Third".to_owned(),
        (_, "Eight" | "Nine") => start.trim_end_matches(['t', 'e']).to_owned() + "th",
        _ if let Some(stem) = start.strip_suffix("ve") => format!("{stem}fth"),
        _ if let Some(stem) = start.strip_suffix('y') => format!("{stem}ieth"),
        _ => start + "th",
    }
}

pub(crate) fn ordinal_suffix(number: u64) -> &'static str {
    match (number / 10 % 10, number % 10) {
        (1, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    }
}
