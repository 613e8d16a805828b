use std::path::Path;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};
use understudy_parsers::PARSERS;

#[test]
fn each_parser_copes_with_damaged_samples() {
    for parser in PARSERS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(parser.samples);
        let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
        let samples: Vec<_> = files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
        samples.iter().for_each(|sample| (parser.check)(sample));

        let edits = vec((any::<Index>(), 0..8_usize, r#"[\[\]{}()"'`$%<|\\\n#é:,=0-]{0,3}"#), 1..4);
        let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let result = TestRunner::new(config).run(&(select(samples), edits), |(mut text, edits)| {
            for (place, length, inserted) in edits {
                let start = text.floor_char_boundary(place.index(text.len() + 1));
                text.replace_range(start..text.floor_char_boundary(start + length), &inserted);
            }
            (parser.check)(&text);
            Ok(())
        });
        result.unwrap_or_else(|error| panic!("{}: {error}", parser.name));
    }
}
