//! The model's count of each chain, from `EMBLA_SIM_COUNTERS`. See `docs/model.md`.

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, fs};

use crate::alone;

const COUNTERS: &str = "EMBLA_SIM_COUNTERS";

/// Variables of the environment.
pub type Setting<'a> = &'a [(&'a str, &'a str)];

/// A chain's counts, by their names.
pub type Chain = BTreeMap<String, u64>;

/// Runs `body` in a new process for each setting, and gives each run's chains. That process itself
/// gets no runs.
///
/// It always has the driver with the model built in, since behind the shim a fence tells the host's
/// time.
pub fn run_with_each(settings: &[Setting<'_>], body: impl FnOnce()) -> Vec<Vec<Chain>> {
    if alone::is_child() {
        body();
        return Vec::new();
    }
    let run = |setting: &Setting<'_>| {
        let counters = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.env_remove("EMBLA_TEST_DRIVER").env_remove("LD_PRELOAD");
        alone::again(command.envs(setting.iter().copied()).env(COUNTERS, counters.path()));
        parse(&fs::read_to_string(counters).unwrap())
    };
    settings.iter().map(run).collect()
}

/// Runs `body` in a new process, in which it can call [`during`].
pub fn run(body: impl FnOnce()) {
    run_with_each(&[&[]], body);
}

/// The chains that run during `body`, which must wait for them.
pub fn during(body: impl FnOnce()) -> Vec<Chain> {
    let read = || fs::read_to_string(env::var_os(COUNTERS).expect("no run counts chains")).unwrap();
    let before = read().len();
    body();
    parse(&read()[before..])
}

/// The fragment chains, and the others.
pub fn by_slot(chains: &[Chain]) -> [Vec<&Chain>; 2] {
    [0, 1].map(|slot| chains.iter().filter(|chain| chain["slot"] == slot).collect())
}

pub fn total<'a>(chains: impl IntoIterator<Item = &'a Chain>, name: &str) -> u64 {
    chains.into_iter().map(|chain| chain[name]).sum()
}

/// The host runs the slots in any order, so this sorts by slot and then by number.
fn parse(lines: &str) -> Vec<Chain> {
    let count = |word: &str| {
        let (name, count) = word.split_once('=').unwrap();
        (name.to_owned(), count.parse().unwrap())
    };
    let mut chains: Vec<Chain> =
        lines.lines().map(|line| line.split_whitespace().map(count).collect()).collect();
    chains.sort_by_key(|chain| (chain["slot"], chain["nth"]));
    chains
}
