//! The conversions of Go's `strconv` that go-bexpr applies to literals.

use crate::{Go, Text};

/// Why a literal is not a value of some type. In a mixed list go-bexpr skips the first and fails on the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unconvertible {
    Syntax,
    Range,
}

/// The bytes that the inside of a double-quoted string stands for.
pub(crate) fn unescape(mut rest: &str, go: Go) -> Option<Text> {
    if rest.contains('\n') {
        return None;
    }
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let letter = *escape.as_bytes().first()?;
        let (digits, radix) = match letter {
            b'x' => (1..3, 16),
            b'u' => (1..5, 16),
            b'U' => (1..9, 16),
            b'0'..=b'7' => (0..3, 8),
            _ => {
                bytes.push(if letter == b'b' { 8 } else { control(letter).or((letter == b'\\').then_some(letter))? });
                rest = &escape[1..];
                continue;
            }
        };
        let code = digits_value(escape.get(digits.clone())?, radix)?;
        if letter.eq_ignore_ascii_case(&b'u') {
            let tolerated = go == Go::V1_15 && code <= u32::from(char::MAX);
            let c = char::from_u32(code).or(tolerated.then_some(char::REPLACEMENT_CHARACTER))?;
            bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
        } else {
            bytes.push(code.try_into().ok()?);
        }
        rest = &escape[digits.end..];
    }
    bytes.extend(rest.bytes());
    Some(Text(bytes))
}

/// The control character for an escape letter that strings and regular expressions share.
pub(crate) fn control(letter: u8) -> Option<u8> {
    b"afnrtv".iter().position(|&known| known == letter).map(|index| b"\x07\x0c\n\r\t\x0b"[index])
}

/// Like `from_str_radix`, but with no sign allowed.
pub(crate) fn digits_value(digits: &str, radix: u32) -> Option<u32> {
    u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

pub(crate) fn parse_bool(text: &str) -> Result<bool, Unconvertible> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err(Unconvertible::Syntax),
    }
}

/// `ParseInt` with base 0, so `010` is eight.
pub(crate) fn parse_int(text: &str) -> Result<i64, Unconvertible> {
    let (sign, number) = sign_and_digits(text)?;
    let (radix, digits) = match number.as_bytes() {
        [b'0', b'x', ..] => (16, &number[2..]),
        [b'0', b'o', ..] => (8, &number[2..]),
        [b'0', b'b', ..] => (2, &number[2..]),
        [b'0', ..] => (8, &*number),
        _ => (10, &*number),
    };
    if digits.is_empty() || !digits.chars().all(|c| c.is_digit(radix)) {
        return Err(Unconvertible::Syntax);
    }
    i64::from_str_radix(&format!("{sign}{digits}"), radix).map_err(|_| Unconvertible::Range)
}

pub(crate) fn parse_float(text: &str) -> Result<f64, Unconvertible> {
    let (sign, number) = sign_and_digits(text)?;
    let magnitude = match number.strip_prefix("0x") {
        Some(hex) => hex_float(hex),
        None if number.starts_with(['+', '-']) || (number == "nan" && !sign.is_empty()) => None,
        None => number.parse().ok(),
    };
    match magnitude.ok_or(Unconvertible::Syntax)? {
        huge if huge.is_infinite() && !number.starts_with("inf") => Err(Unconvertible::Range),
        magnitude => Ok(if sign == "-" { -magnitude } else { magnitude }),
    }
}

fn hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok().filter(|_| !mantissa.contains('+'))?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    Some(if digits == 0 { 0.0 } else { digits as f64 * exponent.exp2() })
}

/// Splits off the sign, and lower-cases the rest without the underscores that Go allows between digits.
fn sign_and_digits(text: &str) -> Result<(&str, String), Unconvertible> {
    let (sign, number) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let number = number.to_ascii_lowercase();
    let is_digit = |c: char| c.is_digit(if number.starts_with("0x") { 16 } else { 10 });
    let separates_digits = |(at, _)| {
        let (before, after) = (&number[..at], &number[at + 1..]);
        (before.ends_with(is_digit) || ["0x", "0o", "0b"].contains(&before)) && after.starts_with(is_digit)
    };
    if number.match_indices('_').all(separates_digits) {
        Ok((sign, number.replace('_', "")))
    } else {
        Err(Unconvertible::Syntax)
    }
}
