//! `understudy check`, on a sample set and on many generated jobs.

use std::{fs, path::Path};

use anyhow::Result;

use super::{
    Bench,
    measure::{in_turns, milliseconds},
    scenarios::beside_a_bare_start,
    table::Target::AtMost,
};

const SET: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/import/tests/sets/01-bakery-shell");

pub fn check(bench: &mut Bench) -> Result<()> {
    let (ours, bare) = beside_a_bare_start(bench, 21, &["check", SET])?;
    bench.table.ratio("`check`, a sample set", ours, "ms", bare, AtMost(4.0));

    let time = |count: usize| {
        let folder = format!("jobs-{count}");
        if !bench.folder.path().join(&folder).exists() {
            generate(&bench.folder.path().join(&folder), count)?;
        }
        milliseconds(&mut bench.understudy(&["check", &folder, "--runtime", "process"]))
    };
    let (thousand, hundred) = in_turns(3, || time(1000), || time(100))?;
    bench.table.figure("`check`, 1,000 jobs", thousand / 1e3, "s", AtMost(10.0));
    bench.table.ratio("the same, for each job", thousand / 1e3, "ms", ("with 100 jobs", hundred / 1e2), AtMost(1.2));
    Ok(())
}

/// The sample set's ACL objects, and jobs that each register a service and read a key and their neighbour's service.
fn generate(folder: &Path, count: usize) -> Result<()> {
    fs::create_dir(folder)?;
    for part in ["consul", "nomad"] {
        for file in fs::read_dir(Path::new(SET).join(part))?.flatten() {
            fs::copy(file.path(), folder.join(file.file_name()))?;
        }
    }
    let job = fs::read_to_string(Path::new(SET).join("jobs/orders.nomad.hcl"))?;
    for number in 0..count {
        let own = job.replace("orders", &format!("orders-{number}")).replace("batch-size", &number.to_string());
        let text = own.replace("pantry", &format!("orders-{}-api", (number + 1) % count));
        fs::write(folder.join(format!("orders-{number}.nomad.hcl")), text)?;
    }
    Ok(())
}
