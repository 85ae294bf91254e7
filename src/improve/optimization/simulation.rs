//! Holds the real split and search to made-up agents, whose true pass rates are known. The manual's tables are these.

use std::collections::HashMap;
use std::convert::Infallible;

use futures_util::FutureExt;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::search::{Bench, Candidate, Conclusion, Passes, RECHECK_TRIALS, Search, Step};
use super::split::{Sample, Split};
use crate::record::Wording;

const RUNS: usize = 1000;
const REWRITES: usize = 3;
const SUITE_SIZES: [usize; 6] = [20, 40, 80, 120, 200, 400];
const MANUAL: &str = include_str!("../../../docs/wording.md");

/// The mean of the true rates with the server's own wording.
const BASE_RATE: f64 = 0.6;

#[derive(Clone, Copy)]
enum Agent {
    /// Each case has a rate of its own, from 20% to 100%, and each trial is a new draw.
    Noisy,
    /// A case always passes or always fails, as at temperature 0. Any new wording draws a fifth of them anew.
    Steady,
}

struct Simulated {
    luck: TestRng,
    agent: Agent,
    trials: usize,
    /// What every rewrite adds to the mean of the true rates.
    gain: f64,
    /// The true rate of each case, by the text that tells the wordings apart.
    rates: HashMap<Option<String>, Vec<f64>>,
    held_out_runs: usize,
}

impl Simulated {
    fn new(seed: usize, agent: Agent, cases: usize, trials: usize, gain: f64) -> Self {
        let mut bytes = [7; 32];
        bytes[..8].copy_from_slice(&(seed as u64).to_le_bytes());
        let mut simulated = Self {
            luck: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
            agent,
            trials,
            gain,
            rates: HashMap::new(),
            held_out_runs: 0,
        };
        let rates = (0..cases).map(|_| simulated.new_rate()).collect();
        simulated.rates.insert(None, rates);
        simulated
    }

    fn draw(&mut self) -> f64 {
        f64::from(self.luck.next_u32()) / 2_f64.powi(32)
    }

    fn new_rate(&mut self) -> f64 {
        match self.agent {
            Agent::Noisy => 1.0 - 2.0 * (1.0 - BASE_RATE) * self.draw(),
            Agent::Steady => f64::from(self.draw() < BASE_RATE),
        }
    }

    fn rewritten_rate(&mut self, rate: f64) -> f64 {
        let share_mended = self.gain / (1.0 - BASE_RATE);
        match self.agent {
            Agent::Noisy => rate + (1.0 - rate) * share_mended,
            Agent::Steady => {
                let rate = if self.draw() < 0.2 { self.new_rate() } else { rate };
                if self.draw() < share_mended { 1.0 } else { rate }
            }
        }
    }

    fn play(&mut self, cases: &[usize], wording: &Wording, trials: usize) -> Vec<Passes> {
        let rates = self.rates[&wording.instructions].clone();
        let mut play_case =
            |case: &usize| -> Passes { (0..trials).map(|_| Some(self.draw() < rates[*case])).collect() };
        cases.iter().map(&mut play_case).collect()
    }
}

impl Bench for Simulated {
    type Stop = Infallible;

    async fn run(&mut self, step: Step, cases: &[usize], wording: &Wording) -> Result<Vec<Passes>, Infallible> {
        let is_recheck = matches!(step, Step::RecheckOriginal | Step::RecheckChosen);
        Ok(self.play(cases, wording, if is_recheck { RECHECK_TRIALS } else { self.trials }))
    }

    async fn compare(&mut self, cases: &[usize], wording: &Wording) -> Result<[Vec<Passes>; 2], Infallible> {
        self.held_out_runs += 1;
        Ok([&Wording::default(), wording].map(|wording| self.play(cases, wording, self.trials)))
    }

    async fn rewrite(&mut self, number: usize, _: &Candidate) -> Result<Option<Wording>, Infallible> {
        let original = self.rates[&None].clone();
        let rates = original.into_iter().map(|rate| self.rewritten_rate(rate)).collect();
        let instructions = Some(number.to_string());
        self.rates.insert(instructions.clone(), rates);
        Ok(Some(Wording {
            instructions,
            ..Wording::default()
        }))
    }
}

/// The share of the seeded runs in which a change is proposed.
fn share_proposed(agent: Agent, cases: usize, trials: usize, gain: f64) -> f64 {
    let sample = |index: usize| Sample {
        key: index.to_string(),
        group: (index % 5).to_string(),
        is_conversation: false,
        must_be_held_out: false,
    };
    let samples: Vec<Sample> = (0..cases).map(sample).collect();
    let search = Search {
        samples: &samples,
        split: &Split::of(&samples),
        rewrites: REWRITES,
    };
    let is_proposed = |seed: &usize| {
        let mut bench = Simulated::new(*seed, agent, cases, trials, gain);
        let Ok(decision) = search.run(&mut bench).now_or_never().unwrap();
        assert!(bench.held_out_runs <= 1);
        decision.conclusion == Conclusion::Improved
    };
    (0..RUNS).filter(is_proposed).count() as f64 / RUNS as f64
}

/// For each size of suite: a noisy agent with one trial and with three, and a steady one with three.
fn shares(gain: f64) -> [[f64; 3]; SUITE_SIZES.len()] {
    let settings = [(Agent::Noisy, 1), (Agent::Noisy, 3), (Agent::Steady, 3)];
    SUITE_SIZES.map(|cases| settings.map(|(agent, trials)| share_proposed(agent, cases, trials, gain)))
}

fn assert_is_in_manual(shares: &[[f64; 3]], decimals: usize) {
    let mut table = String::new();
    for (cases, row) in SUITE_SIZES.iter().zip(shares) {
        let cells = row.map(|share| format!("{:.decimals$}%", share * 100.0));
        table += &format!("| {cases} | {} |\n", cells.join(" | "));
    }
    assert!(MANUAL.contains(&table), "the manual should say:\n{table}");
}

#[test]
fn rewrites_that_do_nothing_are_proposed_in_at_most_one_run_of_twenty() {
    let shares = shares(0.0);
    assert!(shares.as_flattened().iter().all(|share| *share <= 0.05), "{shares:?}");
    assert_is_in_manual(&shares, 1);
}

#[test]
fn a_planted_gain_of_twenty_points_is_found_in_a_large_suite() {
    let shares = shares(0.2);
    assert!(
        shares[SUITE_SIZES.len() - 1].iter().all(|share| *share > 0.95),
        "{shares:?}"
    );
    assert_is_in_manual(&shares, 0);
}
