//! Random pipeline state: passes of draws on a device, against a calculation from the specification.
//!
//! `generate` makes a [`case::Case`], `reference` says what it must leave in every sample, `run`
//! finds what it does leave, and `shrink` cuts a case down while the two differ.

mod case;
mod format;
mod front;
mod generate;
mod interval;
mod outcome;
mod reference;
mod run;
mod settings;
mod shaders;
mod shrink;
mod valid;

use std::{env, fmt};

use anyhow::{Result, ensure};
use embla_tests::Driver;

use self::case::Case;
use self::outcome::{Expected, compare};
use self::run::Runner;

const PROGRESS_STEP: u64 = 1000;

#[derive(clap::Args)]
pub(crate) struct Draws {
    /// The first seed
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// The number of seeds
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The model, instead of the one that EMBLA_SIM names or the T860
    #[arg(long)]
    gpu: Option<embla_hw::Gpu>,
    /// Shrink and print this many failures; the others get a line each
    #[arg(long, default_value_t = 5, value_name = "COUNT")]
    shrink: usize,
    /// Run under the validation layer
    #[arg(long)]
    validate: bool,
    /// Run the same cases on lavapipe, to check the calculation
    #[arg(long)]
    lavapipe: bool,
}

struct Failure {
    seed: u64,
    message: String,
    /// The shrunk case, to which the message then belongs.
    case: Option<Case>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}: {}", self.seed, self.message)?;
        self.case.iter().try_for_each(|case| case.fmt(f))
    }
}

pub(crate) fn run(args: &Draws) -> Result<()> {
    if let Some(gpu) = args.gpu {
        // SAFETY: the process has one thread, and has not loaded a driver.
        unsafe { env::set_var("EMBLA_SIM", gpu.name().to_lowercase()) };
    }
    let failures = search(args)?.len();
    ensure!(failures == 0, "{failures} of {} seeds failed", args.count);
    println!("all {} seeds from {} passed", args.count, args.first);
    Ok(())
}

/// Prints each failure as it is found.
fn search(args: &Draws) -> Result<Vec<Failure>> {
    let driver = if args.lavapipe { Driver::Lavapipe } else { Driver::Embla };
    let mut runner = Runner::new(driver, args.validate);
    let offer = runner.offer()?;
    println!("cases for {}", offer.name);
    let mut check = |case: &Case, expected: &Expected| {
        runner.run(case).and_then(|found| compare(case, expected, &found)).err()
    };
    let mut failures = Vec::new();
    for (done, seed) in (1u64..).zip(args.first..args.first.saturating_add(args.count)) {
        let (case, expected) = generate::case(seed, &offer);
        if let Some(message) = check(&case, &expected) {
            let mut failure = Failure { seed, message, case: None };
            if failures.len() < args.shrink {
                let fails = |case: &Case| check(case, &reference::expect(case).ok()?);
                let (case, message) = shrink::shrink(case, failure.message, fails);
                failure = Failure { seed, message, case: Some(case) };
            }
            print!("{failure}");
            failures.push(failure);
        }
        if done.is_multiple_of(PROGRESS_STEP) {
            println!("{done} of {}: {} failed", args.count, failures.len());
        }
    }
    Ok(failures)
}

#[cfg(test)]
mod tests {
    use embla_tests::alone;

    use super::case::Step;
    use super::*;

    fn seeds(first: u64, count: u64) -> Draws {
        Draws { first, count, gpu: None, shrink: 1, validate: false, lavapipe: false }
    }

    /// `cargo xtask test` also runs this through the shim, by its name.
    #[test]
    fn draws_agree_with_the_specification() {
        run(&seeds(0, 400)).unwrap();
    }

    #[test]
    fn cases_are_valid() {
        run(&Draws { validate: true, ..seeds(400, 100) }).unwrap();
    }

    #[test]
    fn a_planted_fault_is_found_and_shrunk() {
        let plant =
            |it: &mut std::process::Command| _ = it.env("EMBLA_SIM_FAULT", "rectangular-lines");
        alone::run(plant, || {
            let failures = search(&seeds(0, 30)).unwrap();
            let case = failures[0].case.as_ref().unwrap();
            let [pass] = &case.passes[..] else { panic!("{case}") };
            let [Step::Draw(draw)] = &pass.steps[..] else { panic!("{case}") };
            assert_eq!((draw.corners(), draw.vertices.len()), (2, draw.assembly().0), "{case}");
        });
    }
}
