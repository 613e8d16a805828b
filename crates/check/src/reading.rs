//! What came to light while the files were read.

use understudy_import::{Configuration, Encoding};
use understudy_scenario::Position;

use crate::{Id, finding::Findings};

pub(crate) fn check(configuration: &Configuration, findings: &mut Findings) {
    configuration.assumptions.iter().for_each(|it| findings.add(Id::Assumed.inferred(&it.at, &it.value)));
    for file in &configuration.misencoded {
        let no_mark = "save it as UTF-8 without the mark";
        let (message, fix) = match file.value {
            Encoding::JsonWithMark => ("this JSON opens with a byte-order mark, which Consul refuses", no_mark),
            Encoding::ScriptWithMark => {
                ("a byte-order mark hides this script's `#!` line, which a shell then takes for a command", no_mark)
            }
            Encoding::ScriptWithCrlf => (
                "this script's lines end in CRLF, and a shell takes each CR for part of a word",
                "save it with LF line ends",
            ),
        };
        findings.add(Id::FileEncoding.inferred(&file.at, message).fix(fix));
    }
    for name in &configuration.unused_variables {
        let finding = Id::UnusedVariable.inferred(&Position::default(), format!("no file names the variable `{name}`"));
        findings.add(finding.fix("correct its name in --var, or leave it out"));
    }
}
