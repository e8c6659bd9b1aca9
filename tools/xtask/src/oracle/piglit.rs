//! Piglit's shader tests for GLSL 1.10 to 1.40 and GLSL ES, from Debian's package.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use regex::Regex;

use super::MesaSuite;
use crate::batches::results::Status;
use crate::batches::runner::{Event, Suite};
use crate::mesa::Device;
use crate::needs;

const BATCH: usize = 100;
const NEWEST_GLSL: f32 = 1.4;

struct Test {
    program: String,
    script: String,
}

pub(super) struct Piglit {
    folder: PathBuf,
    tests: BTreeMap<String, Test>,
}

impl Piglit {
    pub(super) fn install() -> Result<Self> {
        needs::install(&[needs::program("piglit", "piglit")])?;
        let folder = PathBuf::from(format!("/usr/lib/{}-linux-gnu/piglit", std::env::consts::ARCH));
        let path = folder.join("tests/shader.xml.gz");
        let profile = File::open(&path).and_then(|file| io::read_to_string(GzDecoder::new(file)));
        let tests = choose(&profile.with_context(|| format!("cannot read {}", path.display()))?)?;
        ensure!(!tests.is_empty(), "{} lists no shader tests", path.display());
        Ok(Self { folder, tests })
    }

    pub(super) fn cases(&self) -> Vec<String> {
        self.tests.keys().cloned().collect()
    }
}

fn choose(profile: &str) -> Result<BTreeMap<String, Test>> {
    let fields = Regex::new(
        r#"name="([^"]+)".*"shader_version" value="([0-9.]+)".*"command" value="\['([^']+)', '([^']+)'"#,
    )?;
    let mut tests = BTreeMap::new();
    for found in profile.split("<Test ").filter_map(|entry| fields.captures(entry)) {
        let (_, [name, version, program, script]) = found.extract();
        if program.contains("gles") || version.parse::<f32>()? <= NEWEST_GLSL {
            tests.insert(
                name.to_owned(),
                Test { program: program.to_owned(), script: script.to_owned() },
            );
        }
    }
    Ok(tests)
}

impl MesaSuite for Piglit {
    fn command(&self, _: Device<'_>, batch: &[&str], _: &Path) -> Result<Command> {
        let mut command = Command::new(self.folder.join("bin").join(&self.tests[batch[0]].program));
        command.args(batch.iter().map(|&case| self.folder.join(&self.tests[case].script)));
        command.args(["-auto", "-fbo", "-report-subtests"]);
        command.env("PIGLIT_PLATFORM", "surfaceless_egl").env("PIGLIT_SOURCE_DIR", &self.folder);
        Ok(command)
    }
}

impl Suite for Piglit {
    fn name(&self) -> &str {
        "piglit"
    }

    fn batches<'a>(&self, cases: &'a [String]) -> Vec<&'a [String]> {
        let alike = cases.chunk_by(|a, b| self.tests[a].program == self.tests[b].program);
        alike.flat_map(|cases| cases.chunks(BATCH)).collect()
    }

    fn event<'a>(&self, line: &'a str) -> Option<Event<'a>> {
        // Such as `PIGLIT: {"subtest": {"NAME" : "pass"}}` or `PIGLIT: {"result": "skip" }`.
        let report = line.strip_prefix("PIGLIT: {")?;
        let event = if report.starts_with("\"subtest\"") { Event::End } else { Event::Stop };
        Some(event(match report.rsplit('"').nth(1)? {
            "pass" => Status::Pass,
            "skip" => Status::Skip,
            "fail" | "warn" => Status::Fail,
            _ => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn newer_desktop_shaders_are_left_out() {
        let entry = |(name, version, program)| {
            format!(
                r#"<Test type="shader" name="{name}"><option name="shader_version" value="{version}" /><option name="command" value="['{program}', 'x']" /></Test>"#
            )
        };
        let entries = [
            ("a", 1.4, "shader_runner"),
            ("b", 1.5, "shader_runner"),
            ("c", 3.1, "shader_runner_gles3"),
        ];
        let tests = choose(&entries.map(entry).concat()).unwrap();
        assert_eq!(Vec::from_iter(tests.keys()), ["a", "c"]);
    }
}
