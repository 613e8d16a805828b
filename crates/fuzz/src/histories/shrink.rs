//! From a history that fails to a short one that fails in the same way.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use proptest::strategy::ValueTree;
use understudy_nomad::Profile;
use understudy_runner::{Harness, Stop};

use super::{
    model::{History, State},
    operation::Operation,
    play::{Breach, play},
};

/// Each attempt starts a Consul.
const MOST_TIME: Duration = Duration::from_secs(45);

struct Shrinker<'a> {
    harness: &'a Arc<Harness>,
    seed: u64,
    started: Instant,
    /// What each history that was played broke, if it broke the same invariant.
    tried: HashMap<String, Option<Breach>>,
    state: State,
    operations: Vec<Operation>,
    breach: Breach,
}

/// `tree` holds the history that led to `breach` after `played` operations.
///
/// An interruption or a harness error ends the shrinking, and the shortest history so far stands.
pub(super) async fn shrink(
    harness: &Arc<Harness>,
    seed: u64,
    tree: impl ValueTree<Value = History>,
    played: usize,
    breach: Breach,
) -> Breach {
    let (state, mut operations, seen) = tree.current();
    operations.truncate(played);
    seen.inspect(|seen| seen.store(played, Ordering::SeqCst));
    let mut shrinker =
        Shrinker { harness, seed, started: Instant::now(), tried: HashMap::new(), state, operations, breach };
    let _ = shrinker.shorten(tree).await;
    shrinker.breach
}

impl Shrinker<'_> {
    async fn shorten(&mut self, mut tree: impl ValueTree<Value = History>) -> Result<(), Stop> {
        let mut has_more = tree.simplify();
        while has_more && self.started.elapsed() < MOST_TIME {
            let (state, operations, _) = tree.current();
            let fails = self.fails(state, operations).await?;
            has_more = (!fails && tree.complicate()) || tree.simplify();
        }
        // The tree tries each deletion once, but a simpler start or operation often makes another one needless.
        while self.started.elapsed() < MOST_TIME && self.simplify_any().await? {}
        Ok(())
    }

    /// Keeps the history if it fails like the first.
    async fn fails(&mut self, state: State, operations: Vec<Operation>) -> Result<bool, Stop> {
        let key = format!("{:?}{operations:?}", state.start);
        if !self.tried.contains_key(&key) {
            let breach = play(self.harness, self.seed, &state, &operations).await?.breach;
            self.tried.insert(key.clone(), breach.filter(|breach| breach.invariant == self.breach.invariant));
        }
        let Some(breach) = self.tried[&key].clone() else { return Ok(false) };
        (self.state, self.operations, self.breach) = (state, operations, breach);
        Ok(true)
    }

    /// Whether it still fails without one of its operations, or with an upgrade that goes less far.
    async fn simplify_any(&mut self) -> Result<bool, Stop> {
        for (index, operation) in self.operations.clone().into_iter().enumerate() {
            let mut replacements = vec![None];
            if let Operation::Upgrade(to) = &operation {
                let earlier = Profile::latest_patches().filter(|it| it.release < to.release);
                replacements.extend(earlier.map(Operation::Upgrade).map(Some));
            }
            for replacement in replacements {
                let (state, mut operations) = (self.state.starting_after(&operation), self.operations.clone());
                operations.splice(index..=index, replacement);
                if state.permits_all(&operations) && self.fails(state, operations).await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
