//! Spots the alternations that Go may get wrong.
//!
//! Go factors a shared first letter out of alternatives, and (seen with Go 1.15) takes `A` and `[Aa]` for the same
//! letter, so `[Aa]b|A` matches `a`. Whether that happens depends on details of its parser that we do not copy.

use std::collections::HashSet;

use regex_syntax::hir::{Class, ClassUnicode, Hir, HirKind};

/// Letters at a fixed distance from the start of the alternation.
#[derive(Default)]
struct Letters {
    exact: HashSet<(u64, char)>,
    any_case: HashSet<(u64, char)>,
}

/// Whether one alternative has a capital letter at the place where another has that letter in any case.
pub(super) fn confuses_case<'a>(alternatives: impl Iterator<Item = &'a Hir>) -> bool {
    let mut letters = Letters::default();
    for alternative in alternatives {
        letters.collect(alternative, 0);
    }
    !letters.exact.is_disjoint(&letters.any_case)
}

impl Letters {
    /// Returns the distance after `hir`, if that is fixed.
    fn collect(&mut self, hir: &Hir, at: u64) -> Option<u64> {
        match hir.kind() {
            HirKind::Empty | HirKind::Look(_) => Some(at),
            HirKind::Literal(literal) => {
                let text = str::from_utf8(&literal.0).ok()?;
                self.exact.extend((at..).zip(text.chars()));
                Some(at + text.chars().count() as u64)
            }
            HirKind::Class(class) => {
                self.any_case.extend(one_letter(class).map(|letter| (at, letter)));
                Some(at + 1)
            }
            HirKind::Repetition(repeat) if repeat.max == Some(repeat.min) => {
                Some(at + (self.collect(&repeat.sub, at)? - at) * u64::from(repeat.min))
            }
            HirKind::Concat(parts) => parts.iter().try_fold(at, |at, part| self.collect(part, at)),
            HirKind::Alternation(parts) => {
                let ends: HashSet<_> = parts.iter().map(|part| self.collect(part, at)).collect();
                if ends.len() == 1 { ends.into_iter().next()? } else { None }
            }
            HirKind::Repetition(_) | HirKind::Capture(_) => None,
        }
    }
}

/// The first member of a class that holds just the cases of one letter.
fn one_letter(class: &Class) -> Option<char> {
    let Class::Unicode(class) = class else { return None };
    let first = *class.ranges().first()?;
    let mut cases = ClassUnicode::new((first.len() <= 3).then_some(first));
    cases.case_fold_simple();
    (cases == *class).then_some(first.start())
}
