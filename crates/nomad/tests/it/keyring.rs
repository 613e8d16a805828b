use std::time::Duration;

use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use understudy_nomad::{KeyName, KeyState, Keyring, KeyringError, Profile, Rotation, Schedule};

const FAST: Schedule =
    Schedule { rotation: Duration::from_secs(20), collection: Duration::from_secs(5), tick: Duration::from_secs(1) };

fn at(seconds: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn keyring(release: &str, schedule: Schedule) -> Keyring {
    Keyring::new(release.parse().unwrap(), schedule, at(0))
}

fn states(keyring: &Keyring) -> Vec<String> {
    keyring.keys().iter().map(|key| format!("{}={}", key.name, key.state.name())).collect()
}

/// Each state of the keyring in one section of the recording, with the second at which it was first seen.
fn recorded(section: &str) -> Vec<(u64, Vec<String>)> {
    let text = include_str!("../recordings/key-cycle.txt").split("## ").find(|it| it.starts_with(section)).unwrap();
    let state = |line: &str| {
        let mut words = line.strip_prefix("t=")?.split(" | ").next()?.split_whitespace();
        let second = words.next()?.parse::<f64>().ok()? as u64;
        let keys = words.filter(|word| word.contains('=')).map(|word| word.split('(').next().unwrap().to_owned());
        Some((second, keys.collect::<Vec<_>>())).filter(|(_, keys)| !keys.is_empty())
    };
    text.lines().filter_map(state).collect()
}

/// Real Nomad's ticks race its own timestamps, so its recordings differ from each other by a tick.
#[test]
fn the_recorded_key_cycles_are_reproduced_to_within_a_tick() {
    for (section, release, has_client) in [
        ("1.11.3, server only", "1.11.3", false),
        ("1.9.7, with a client", "1.9.7", true),
        ("1.11.3, with a client", "1.11.3", true),
        ("1.7.7", "1.7.7", false),
    ] {
        let mut keyring = keyring(release, FAST);
        let held = has_client.then(|| keyring.hold());
        held.inspect(|_| keyring.sign_node_identities());
        let mut seen: Vec<(u64, Vec<String>)> = Vec::new();
        let recorded = recorded(section);
        for second in 0..=75 {
            keyring.advance_to(at(second));
            held.filter(|_| second == 45).inspect(|key| keyring.release(*key));
            if seen.last().is_none_or(|(_, last)| *last != states(&keyring)) {
                seen.push((second, states(&keyring)));
            }
        }
        assert!(!recorded.is_empty() && (recorded.len() - 1..=recorded.len() + 1).contains(&seen.len()), "{section}");
        for ((real_second, real), (second, ours)) in recorded.iter().zip(&seen) {
            assert_eq!(real, ours, "{section}, at {real_second} s");
            assert!(real_second.abs_diff(*second) <= 1, "{section}: {real:?} at {second} s, not {real_second} s");
        }
    }
}

#[test]
fn at_the_defaults_the_first_key_signs_for_30_days_and_later_ones_for_15() {
    let mut keyring = keyring("1.9.7", Schedule::default());
    keyring.advance_to(at(62 * 86_400));
    let promotions = keyring.changes().iter().filter(|change| change.state == Some(KeyState::Active));
    assert_eq!(promotions.map(|change| change.at.as_second() / 86_400).collect::<Vec<_>>(), [0, 30, 45, 60]);
}

#[test]
fn release_1_7_neither_prepublishes_nor_protects_nor_finishes_rekeying() {
    for (release, after_rotations, removal) in [
        ("1.7.7", ["K1=rekeying", "K2=rekeying", "K3=active"], Ok(())),
        ("1.9.7", ["K1=inactive", "K2=prepublished", "K3=active"], Err(KeyringError::InUse)),
    ] {
        let mut keyring = keyring(release, FAST);
        keyring.hold();
        keyring.rotate(Rotation::Prepublish(at(3600)));
        keyring.rotate(Rotation::Full);
        assert_eq!(states(&keyring), after_rotations);
        assert_eq!(keyring.remove(KeyName(1)), removal);
    }
}

#[test]
fn the_active_key_is_never_removed_and_one_in_use_only_by_force() {
    let mut keyring = keyring("1.9.7", FAST);
    let old = keyring.hold();
    keyring.rotate(Rotation::Now);
    let active = keyring.hold();
    for (name, unforced, forced) in [
        (active, KeyringError::Active, Err(KeyringError::Active)),
        (old, KeyringError::InUse, Ok(())),
        (KeyName(9), KeyringError::NotFound, Err(KeyringError::NotFound)),
    ] {
        assert_eq!((keyring.remove(name), keyring.force_remove(name)), (Err(unforced), forced), "{name}");
    }
}

#[test]
fn each_change_takes_the_next_raft_index() {
    let mut keyring = keyring("1.9.7", FAST);
    let indexes = |keyring: &Keyring| {
        (keyring.index(), Vec::from_iter(keyring.keys().iter().map(|key| (key.create_index, key.modify_index))))
    };
    assert_eq!(indexes(&keyring), (7, vec![(7, 7)]));
    keyring.rotate(Rotation::Now);
    assert_eq!(indexes(&keyring), (8, vec![(7, 8), (8, 8)]));
    keyring.advance_to(at(10));
    assert_eq!(indexes(&keyring), (9, vec![(7, 8), (8, 8), (9, 9)]));
    keyring.remove(KeyName(1)).unwrap();
    assert_eq!(indexes(&keyring), (10, vec![(8, 8), (9, 9)]));
}

#[test]
fn the_signer_of_a_past_instant_is_remembered_after_its_removal() {
    let mut keyring = keyring("1.9.7", FAST);
    keyring.advance_to(at(27));
    assert_eq!(states(&keyring), ["K2=active", "K3=prepublished"]);
    assert_eq!([0, 19, 20, 27].map(|second| keyring.signer_at(at(second))), [1, 1, 2, 2].map(KeyName));
}

#[test]
fn an_upgrade_starts_rotation_with_ticks_counted_from_the_restart() {
    let mut keyring = keyring("1.7.7", FAST);
    keyring.advance_to(at(400));
    assert_eq!(keyring.next_event(), None);
    keyring.restart("1.9.7".parse().unwrap(), Schedule { tick: Duration::from_secs(7), ..FAST });
    assert_eq!(keyring.next_event(), Some(at(407)));
}

#[test]
fn a_node_identity_holds_its_key_until_it_is_renewed_with_a_third_of_its_day_left() {
    let mut keyring = keyring("1.11.3", Schedule::default());
    keyring.sign_node_identities();
    keyring.rotate(Rotation::Now);
    for (second, signer) in [(16 * 3600 - 1, KeyName(1)), (16 * 3600, KeyName(2))] {
        keyring.advance_to(at(second));
        assert_eq!(keyring.node_identity_key(), Some(signer));
        assert_eq!(keyring.is_in_use(KeyName(1)), signer == KeyName(1));
    }
}

#[test]
fn the_cache_time_is_half_the_time_until_the_newest_key_is_due_and_at_least_15_minutes() {
    const DAY: u64 = 86_400;
    for (schedule, second, expected) in [
        (Schedule::default(), 0, 15 * DAY),
        (Schedule::default(), 10 * DAY, 10 * DAY),
        (Schedule::default(), 17 * DAY, 14 * DAY),
        (FAST, 0, 900),
    ] {
        let mut keyring = keyring("1.9.7", schedule);
        keyring.advance_to(at(second));
        assert_eq!(keyring.cache_time().as_secs(), expected, "at {second} s");
    }
}

#[test]
fn keys_are_named_from_k1() {
    for (text, expected) in [("K1", Some(1)), ("k12", Some(12)), ("K0", None), ("1", None), ("K", None)] {
        assert_eq!(text.parse().ok(), expected.map(KeyName), "{text}");
    }
}

#[test]
fn a_line_stands_for_its_latest_patch() {
    assert_eq!("1.10".parse::<Profile>().unwrap().release.to_string(), "1.10.5");
    assert!(["1.5.0", "3.0", "1", "1.9.7.1", "latest"].iter().all(|text| text.parse::<Profile>().is_err()));
}

#[derive(Clone, Debug)]
enum Operation {
    Advance(u64),
    Rotate(Option<u64>, bool),
    Hold,
    Release,
    Remove(u32),
}

fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let operation = prop_oneof![
        3 => (0..60_u64).prop_map(Operation::Advance),
        1 => (proptest::option::of(0..40_u64), any::<bool>()).prop_map(|(wait, full)| Operation::Rotate(wait, full)),
        1 => Just(Operation::Hold),
        1 => Just(Operation::Release),
        1 => (1..8_u32).prop_map(Operation::Remove),
    ];
    proptest::collection::vec(operation, 0..40)
}

/// Plays the operations, moving time in strides of at most `stride` seconds, and calls `check` after each.
fn play(release: &str, operations: &[Operation], stride: u64, check: impl Fn(&Keyring, &[KeyName])) -> Keyring {
    let (mut keyring, mut now, mut held) = (keyring(release, FAST), 0, Vec::new());
    for operation in operations {
        match *operation {
            Operation::Advance(by) => {
                (now..now + by).step_by(stride as usize).for_each(|second| keyring.advance_to(at(second)));
                now += by;
                keyring.advance_to(at(now));
            }
            Operation::Rotate(wait, full) => {
                Rotation::new(wait.map(|wait| at(now + wait)), full).into_iter().for_each(|it| _ = keyring.rotate(it));
            }
            Operation::Hold => held.push(keyring.hold()),
            Operation::Release => held.pop().into_iter().for_each(|key| keyring.release(key)),
            Operation::Remove(number) => _ = keyring.remove(KeyName(number)),
        }
        check(&keyring, &held);
    }
    keyring
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn exactly_one_key_signs(operations in operations(), release in "1\\.(7|9|11)") {
        play(&release, &operations, 60, |keyring, _| {
            assert_eq!(keyring.keys().iter().filter(|key| key.state == KeyState::Active).count(), 1);
            assert_eq!(keyring.signer_at(Timestamp::MAX), keyring.active().name);
        });
    }

    #[test]
    fn a_key_in_use_stays(operations in operations()) {
        play("1.9.7", &operations, 60, |keyring, held| {
            assert!(held.iter().all(|name| keyring.keys().iter().any(|key| key.name == *name)));
        });
    }

    #[test]
    fn a_prepublished_key_never_signs_early(operations in operations()) {
        play("1.9.7", &operations, 60, |keyring, _| {
            let promoted = keyring.changes().iter().rfind(|change| change.state == Some(KeyState::Active)).unwrap();
            assert!(keyring.active().publish.is_none_or(|publish| publish <= promoted.at));
        });
    }

    #[test]
    fn one_jump_equals_many_ticks(operations in operations()) {
        let (jumped, ticked) = (play("1.9.7", &operations, 60, |_, _| ()), play("1.9.7", &operations, 1, |_, _| ()));
        prop_assert_eq!(jumped.changes(), ticked.changes());
    }
}
