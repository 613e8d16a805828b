//! Shell scripts and Makefiles. They are followed on paper, in an empty environment: no command is ever run.

mod commands;
mod expand;
mod follow;
mod make;
mod parse;
mod programs;
mod syntax;
mod words;

use std::collections::HashSet;

pub(crate) use commands::define_request;
use follow::Shell;

use crate::{Encoding, Subject, ansible, document::Document, files::file_name, reader::Reader};

/// Whether the text may create or change ACL objects of Consul.
pub(crate) fn manages_acls(text: &str) -> bool {
    let pattern = regex!(concat!(
        r"(?mi)^[^#\n]*(consul\S*[ \t\\\n]+acl[ \t\\\n]+(policy|role|auth-method|binding-rule)[ \t\\\n]+(create|update)",
        r"|/v1/acl/(auth-method|binding-rule)|nomad\S* +setup +consul)"
    ));
    pattern.is_match(text)
}

pub(crate) fn read(reader: &mut Reader, scripts: &[&Document], makefiles: &[&Document]) {
    for makefile in makefiles {
        make::read(reader, makefile);
    }
    // A script that another names gets its variables and its turn from that one.
    let names_in = |script: &&Document| {
        let (own, words) = (file_name(&script.path), regex!(r"[\w.-]+\.(ba)?sh\b").find_iter(&script.text));
        words.map(|word| word.as_str().to_owned()).filter(|name| *name != own).collect::<Vec<_>>()
    };
    let named: HashSet<_> = scripts.iter().flat_map(names_in).collect();
    let mut scripts = scripts.to_vec();
    scripts.sort_by_key(|script| named.contains(&file_name(&script.path)));
    for script in &scripts {
        match reader.files.renderings(&script.path).as_slice() {
            [] if reader.followed.contains(&script.path) => {}
            [] => read_inline(reader, script),
            texts => texts.iter().for_each(|text| read_inline(reader, &script.filled(text))),
        }
    }
    // A script whose commands were all out of reach must not pass for one that does nothing.
    let places = reader.drafts.places().chain(reader.found.unread.iter().map(|unread| &unread.at));
    let reached: HashSet<_> = places.map(|at| at.file().to_owned()).collect();
    for script in scripts.iter().filter(|script| reached.contains(script.at(0).file())) {
        report_encoding(reader, script);
    }
    let command = regex!(r"(?m)^[ \t@]*consul acl (role|auth-method|binding-rule) create");
    for script in scripts.iter().chain(makefiles).filter(|script| !reached.contains(script.at(0).file())) {
        if let Some(found) = command.find(&script.text) {
            let reason = "nothing in the files leads to this command; use --var or --from-consul";
            reader.unread(&script.at(script.line_of(found.start())), Subject::Acl, reason);
        }
    }
}

fn report_encoding(reader: &mut Reader, script: &Document) {
    if reader.files.with_mark.borrow().contains(&script.path) && script.text.starts_with("#!") {
        reader.misencoded(script, Encoding::ScriptWithMark);
    }
    // Jinja writes line ends of its own.
    if reader.files.with_crlf.borrow().contains(&script.path) && !ansible::is_template(&script.path) {
        reader.misencoded(script, Encoding::ScriptWithCrlf);
    }
}

pub(crate) fn read_inline(reader: &mut Reader, script: &Document) {
    let origin = reader.drafts.new_sequence();
    read_in_sequence(reader, script, origin);
}

/// Reads commands that are one step of a longer sequence.
pub(crate) fn read_in_sequence(reader: &mut Reader, script: &Document, origin: crate::acl::Origin) {
    let mut shell = Shell::new(reader, script, origin);
    shell.follow_document(script);
    shell.finish();
}
