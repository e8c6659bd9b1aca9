//! Runs a suite's cases in batches, and starts again after a crash.
//!
//! A program's output, the model's refusals and its usage record all go to one transcript, so that
//! each lands under the case that caused it. `deqp-runner` keeps the output to itself.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use regex::RegexSet;

use super::results::{Finished, Journal, Outcome, Results, Status};

/// What the model puts before an item of its record, and before a fault.
pub(crate) const USAGE: &str = "usage: ";
const REFUSAL: &str = "the model refuses a job: ";
const TIMED_OUT: &str = "timed out";

/// What a line of a program's output says.
pub(crate) enum Event<'a> {
    /// Needed only where cases may run in another order than they were given in.
    Begin(&'a str),
    End(Status),
    /// The program gives up. The cause may lie in the cases before, so this settles only a first case.
    Stop(Status),
}

pub(crate) trait Suite: Sync {
    fn name(&self) -> &str;

    /// Splits cases into the groups that one process can run.
    fn batches<'a>(&self, cases: &'a [String]) -> Vec<&'a [String]>;

    fn event<'a>(&self, line: &'a str) -> Option<Event<'a>>;

    /// Whether a program that prints gets its time anew.
    fn output_is_progress(&self) -> bool {
        true
    }
}

#[derive(clap::Args)]
pub(crate) struct Pace {
    /// Run the cases that failed before again
    #[arg(long)]
    retry_failures: bool,
    /// Programs to run at once
    #[arg(long, default_value = "2")]
    jobs: NonZeroUsize,
    /// Seconds that a program may go without progress
    #[arg(long, default_value_t = 120)]
    timeout: u64,
}

/// Makes the program that runs a batch, which may keep files in the folder.
pub(crate) type Start<'a> = dyn Fn(&[&str], &Path) -> Result<Command> + Sync + 'a;

pub(crate) struct Runner<'a> {
    pub(crate) suite: &'a dyn Suite,
    pub(crate) start: &'a Start<'a>,
    /// The name of what draws.
    pub(crate) device: &'a str,
    /// It is a reference, and not what is under test.
    pub(crate) is_peer: bool,
    pub(crate) folder: &'a Path,
    pub(crate) pace: &'a Pace,
    /// The cases whose usage is not kept.
    pub(crate) doubted: &'a RegexSet,
}

impl Runner<'_> {
    /// Runs the cases that the folder has no result for, and gives the results of all of `cases`.
    pub(crate) fn run(&self, cases: &[String]) -> Result<Results> {
        let journal = Journal::open(self.folder)?;
        // A peer does not change, but it may have timed out on a busy machine.
        let runs_again = |outcome: &Outcome| {
            self.pace.retry_failures
                && outcome.status == Status::Fail
                && (!self.is_peer || outcome.reason == TIMED_OUT)
        };
        let is_due = |case: &&String| journal.results.get(*case).is_none_or(runs_again);
        let due: Vec<String> = cases.iter().filter(is_due).cloned().collect();
        let queue = Mutex::new(self.suite.batches(&due).into_iter());
        let (journal, progress, began) = (Mutex::new(journal), Mutex::new((0, 0)), Instant::now());
        let work = || -> Result<()> {
            let next = || queue.lock().unwrap().next();
            while let Some(batch) = next() {
                let failures = self.run_batch(batch, &journal)?;
                let (done, failed) = &mut *progress.lock().unwrap();
                (*done, *failed) = (*done + batch.len(), *failed + failures);
                let (suite, device, seconds) =
                    (self.suite.name(), self.device, began.elapsed().as_secs());
                eprintln!(
                    "{suite} on {device}: {done}/{}, {failed} failed, {seconds} s",
                    due.len()
                );
            }
            Ok(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.pace.jobs.get()).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| worker.join().unwrap())
        })?;
        let all = journal.into_inner().unwrap().results;
        Ok(cases.iter().map(|case| (case.clone(), all[case].clone())).collect())
    }

    /// Gives the number of failures.
    fn run_batch(&self, batch: &[String], journal: &Mutex<Journal>) -> Result<usize> {
        let mut pending: Vec<&str> = batch.iter().map(String::as_str).collect();
        let mut failures = 0;
        while !pending.is_empty() {
            let (transcript, ending) = self.run_process(&pending)?;
            let finished = read_transcript(self.suite, &transcript, &ending, &pending);
            pending.retain(|case| finished.iter().all(|done| done.case != *case));
            for mut case in finished {
                if self.doubted.is_match(case.case) {
                    case.usage.clear();
                }
                failures += usize::from(case.outcome.status == Status::Fail);
                journal.lock().unwrap().record(case)?;
            }
        }
        Ok(failures)
    }

    /// Gives the transcript, and how the program ended.
    fn run_process(&self, cases: &[&str]) -> Result<(String, Ending)> {
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join("transcript");
        let transcript = File::options().create(true).append(true).open(&path)?;
        let mut command = (self.start)(cases, scratch.path())?;
        command
            .env("EMBLA_SIM_USAGE", &path)
            .stdin(Stdio::null())
            .stdout(transcript.try_clone()?)
            .stderr(transcript.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;

        let (mut length, mut last_output) = (0, Instant::now());
        let ending = loop {
            if let Some(status) = child.try_wait()? {
                break Ending {
                    text: format!("ended with {status}"),
                    orderly: status.code().is_some(),
                };
            }
            let has_printed =
                std::mem::replace(&mut length, transcript.metadata()?.len()) != length;
            if has_printed && self.suite.output_is_progress() {
                last_output = Instant::now();
            } else if last_output.elapsed().as_secs() >= self.pace.timeout {
                child.kill()?;
                child.wait()?;
                break Ending { text: TIMED_OUT.to_owned(), orderly: false };
            }
            thread::sleep(Duration::from_millis(20));
        };
        Ok((String::from_utf8_lossy(&fs::read(path)?).into_owned(), ending))
    }
}

struct Ending {
    text: String,
    /// The program chose to stop, as piglit's does after some failures.
    orderly: bool,
}

/// The cases that a transcript settles: always at least one. A case that the model refused a job
/// of has failed, whatever the program made of it.
fn read_transcript<'a>(
    suite: &dyn Suite,
    transcript: &'a str,
    ending: &Ending,
    cases: &[&'a str],
) -> Vec<Finished<'a>> {
    let begin = |case| Finished {
        case,
        outcome: Outcome::failure(&ending.text),
        messages: vec![],
        usage: vec![],
    };
    let mut finished: Vec<Finished<'_>> = Vec::new();
    let mut current = begin(cases[0]);
    for line in transcript.lines() {
        // A program may leave its own line unfinished while it draws.
        if let Some((_, item)) = line.split_once(USAGE) {
            current.usage.push(item);
            continue;
        }
        current.messages.push(line);
        match suite.event(line) {
            Some(Event::Begin(case)) if cases.contains(&case) => current.case = case,
            Some(Event::Stop(_)) if !finished.is_empty() => break,
            Some(Event::End(status) | Event::Stop(status)) => {
                current.outcome = Outcome { status, reason: line.trim().to_owned() };
                finished.push(current);
                let unfinished = |case: &&&str| finished.iter().all(|done| done.case != **case);
                let Some(next) = cases.iter().find(unfinished) else {
                    return with_refusals(finished);
                };
                current = begin(next);
            }
            _ => {}
        }
    }
    if finished.is_empty() || !ending.orderly {
        finished.push(current);
    }
    with_refusals(finished)
}

fn with_refusals(mut finished: Vec<Finished<'_>>) -> Vec<Finished<'_>> {
    for case in &mut finished {
        if let Some((_, refusal)) = case.messages.iter().find_map(|line| line.split_once(REFUSAL)) {
            case.outcome = Outcome::failure(refusal);
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Deqp;

    impl Suite for Deqp {
        fn name(&self) -> &str {
            "deqp"
        }

        fn batches<'a>(&self, cases: &'a [String]) -> Vec<&'a [String]> {
            vec![cases]
        }

        fn event<'a>(&self, line: &'a str) -> Option<Event<'a>> {
            let begin = line.split('\'').nth(1).map(Event::Begin);
            begin.or(line.contains("Pass").then_some(Event::End(Status::Pass)))
        }
    }

    #[test]
    fn a_transcript_is_shared_out_among_its_cases() {
        let transcript = "Test case 'b'..\nusage: op fadd\n  Pass (Pass)\n\
                          Test case 'a'..\nthe model refuses a job: rule 3: no\n  Pass (Pass)\n\
                          Test case 'd'..\n";
        let ending = Ending { text: "crashed".to_owned(), orderly: false };
        let finished = read_transcript(&Deqp, transcript, &ending, &["a", "b", "c", "d"]);
        let summary: Vec<_> = finished
            .iter()
            .map(|done| (done.case, done.outcome.status, &*done.outcome.reason))
            .collect();
        let expected = [
            ("b", Status::Pass, "Pass (Pass)"),
            ("a", Status::Fail, "rule 3: no"),
            ("d", Status::Fail, "crashed"),
        ];
        assert_eq!(summary, expected);
        assert_eq!(finished[0].usage, ["op fadd"]);
    }
}
