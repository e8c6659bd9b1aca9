//! The bytes that the driver reads from write-combined memory, as its log tells them.

use std::io::{self, BufRead, BufReader, Seek};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::figures::{Line, last_count};

/// Runs the client. Gives its standard output, and the bytes that a frame read in each stretch that
/// it marks in the log.
pub(super) fn of_client(client: &mut Command) -> Result<(String, Vec<Line>)> {
    let mut output = tempfile::tempfile()?;
    client.env("EMBLA_LOG", "debug").stdout(output.try_clone()?).stderr(Stdio::piped());
    let mut child = client.spawn().with_context(|| format!("cannot start {client:?}"))?;
    let log = BufReader::new(child.stderr.take().context("the client has no log")?);
    let stretches = parse(log.lines().map_while(Result::ok), |line| eprintln!("{line}"));
    let status = child.wait()?;
    ensure!(status.success(), "{client:?} failed with {status}");
    output.rewind()?;
    let stretches = stretches?.unwrap_or_else(|| {
        eprintln!("This driver does not log its reads of write-combined memory.");
        Vec::new()
    });
    Ok((io::read_to_string(output)?, stretches))
}

/// Stretches of one name add up. Every run has indices that must be read once, so a log without
/// any read gives `None` rather than zeros. Lines that are meant for people go to `show`.
fn parse(
    log: impl Iterator<Item = impl AsRef<str>>,
    mut show: impl FnMut(&str),
) -> Result<Option<Vec<Line>>> {
    let mut stretches: Vec<(String, u64, u64)> = Vec::new();
    let (mut open, mut has_reads) = (None, false);
    for line in log {
        let line = line.as_ref();
        if let Some(label) = line.strip_prefix("bench: begin ") {
            let (name, frames) = last_count(label)?;
            open = stretches.iter().position(|it| it.0 == name).or_else(|| {
                stretches.push((name.into(), frames, 0));
                Some(stretches.len() - 1)
            });
        } else if line == "bench: end" {
            open = None;
        } else if let Some(bytes) = bytes_read(line) {
            has_reads = true;
            if let Some(nth) = open {
                stretches[nth].2 += bytes;
            }
        } else if !line.starts_with("embla: debug: ") && !line.starts_with("embla: info: ") {
            show(line);
        }
    }
    let line =
        |(name, frames, bytes): &(String, u64, u64)| Line::new(name, bytes.div_ceil(*frames), 0);
    Ok(has_reads.then(|| stretches.iter().map(line).collect()))
}

fn bytes_read(line: &str) -> Option<u64> {
    let count = line.strip_prefix("embla: debug: read ")?;
    count.strip_suffix(" bytes of write-combined memory")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reads_within_a_stretch_count() {
        let log = "embla: debug: read 1000 bytes of write-combined memory
bench: begin a\t2
embla: debug: read 30 bytes of write-combined memory
embla: debug: the model ran a chain
embla: debug: read 10 bytes of write-combined memory
bench: end
embla: debug: read 1000 bytes of write-combined memory
embla: error: a fault
bench: begin a\t2
bench: end
bench: begin b\t4
bench: end";
        let mut shown = Vec::new();
        let lines = parse(log.lines(), |line| shown.push(line.to_owned())).unwrap().unwrap();
        let counts: Vec<_> = lines.iter().map(|line| (&*line.name, line.ours)).collect();
        assert_eq!(counts, [("a", 20), ("b", 0)]);
        assert_eq!(shown, ["embla: error: a fault"]);
    }

    #[test]
    fn a_driver_that_logs_no_reads_has_no_figures() {
        assert!(parse("bench: begin a\t2\nbench: end".lines(), |_| {}).unwrap().is_none());
    }
}
