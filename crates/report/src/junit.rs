//! JUnit XML, for CI systems: one test case for each scenario played.

use std::{collections::HashMap, time::Duration};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use understudy_events::{Outcome, Played, Run};

use crate::console::{self, Story};

const SUITE: &str = "understudy";

pub fn document(run: &Run) -> String {
    let mut plays: HashMap<&str, usize> = HashMap::new();
    run.scenarios.iter().for_each(|played| *plays.entry(&played.name).or_default() += 1);

    let mut suite = TestSuite::new(SUITE);
    suite.set_time(duration(run.seconds));
    for (name, value) in [("consul", &run.consul), ("runtime", &run.runtime), ("seed", &Some(run.seed.to_string()))] {
        suite.add_properties(value.as_deref().map(|value| (name, value)));
    }
    // CI systems merge cases of one name, which would hide the one repetition that failed.
    suite.add_test_cases(run.scenarios.iter().map(|played| match plays[&*played.name] {
        1 => case(&played.name, played),
        _ => case(&format!("{} (seed {})", played.name, played.seed), played),
    }));
    let mut report = Report::new(SUITE);
    report.set_time(duration(run.seconds)).add_test_suite(suite);
    report.to_string().expect("memory takes writes")
}

fn case(name: &str, played: &Played) -> TestCase {
    let mut status = match played.outcome {
        Outcome::Passed => TestCaseStatus::success(),
        Outcome::Skipped => TestCaseStatus::skipped(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    if let Some(cause) = played.cause() {
        status.set_message(cause);
    }
    let went_wrong = played.outcome >= Outcome::Failed;
    if went_wrong {
        status.set_description(console::trouble(played));
    }
    let mut case = TestCase::new(name, status);
    case.set_classname(SUITE).set_assertions(played.expectations).set_time(duration(played.seconds));
    if went_wrong {
        case.set_system_out(Story::new(false).tell(&played.events));
    }
    case
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
