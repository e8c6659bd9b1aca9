//! Piglit's lists of tests, and which of the tests need no extension.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use regex::Regex;

use crate::workspace;

const CORE: &str = "tests/piglit/core-extensions.txt";
/// The parser tests are left out, since they never reach a driver.
const PROFILES: [&str; 2] = ["opengl", "shader"];

pub(super) struct Test {
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
    /// It is a script, and one process can run many.
    pub(super) is_script: bool,
    pub(super) needs_window: bool,
}

pub(super) type Tests = BTreeMap<String, Test>;

/// The tests in piglit's `folder` that need only OpenGL 4.6 or OpenGL ES 3.2.
pub(super) fn core_tests(folder: &Path) -> Result<Tests> {
    let core = workspace::read_text(&workspace::root().join(CORE))?.to_lowercase();
    let core = core.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let (core, mut tests) = (core.collect(), Tests::new());
    for name in PROFILES {
        let path = folder.join(format!("tests/{name}.xml.gz"));
        let profile = File::open(&path).and_then(|file| io::read_to_string(GzDecoder::new(file)));
        let profile = profile.with_context(|| format!("cannot read {}", path.display()))?;
        let chosen = choose(&profile, &core)?;
        ensure!(!chosen.is_empty(), "{} lists no tests", path.display());
        tests.extend(chosen);
    }
    Ok(tests)
}

fn choose(profile: &str, core: &BTreeSet<&str>) -> Result<Tests> {
    let fields = Regex::new(r#"^type="([^"]+)" name="([^"]+)".*"command" value="\['([^"]+)'\]""#)?;
    let extensions = Regex::new("'GL_([^']+)'")?;
    let mut tests = Tests::new();
    for entry in profile.split("<Test ").skip(1) {
        let found = fields.captures(entry).with_context(|| format!("cannot read {entry}"))?;
        let (head, [kind, name, command]) = found.extract();
        let needs = &head[..head.len() - command.len()];
        let mut needs = extensions.captures_iter(needs).map(|it| it[1].to_lowercase());
        if !is_core_group(name, core) || !needs.all(|it| core.contains(&*it)) {
            continue;
        }
        let mut words = command.split("', '").map(str::to_owned);
        let program = words.next().unwrap_or_default();
        // These name a file of constants, from the folder `tests`.
        let folder = if kind == "gl_builtin" { "tests/" } else { "" };
        let test = Test {
            program,
            arguments: words.map(|word| format!("{folder}{word}")).collect(),
            is_script: kind == "shader",
            needs_window: entry.contains(r#""run_concurrent" value="False""#),
        };
        tests.insert(name.replace("&lt;", "<").replace("&gt;", ">"), test);
    }
    Ok(tests)
}

/// Piglit files a test under the version or extension that it is about.
fn is_core_group(name: &str, core: &BTreeSet<&str>) -> bool {
    let group = name.strip_prefix("spec@").unwrap_or(name).split('@').next().unwrap_or_default();
    let is_version = ["!opengl ", "gl-", "glsl-"].iter().any(|start| group.starts_with(start));
    is_version || core.contains(group) || ["fast_color_clear", "hiz", "shaders"].contains(&group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_of_extensions_and_tests_that_need_them_are_left_out() {
        let entry = |(name, needs)| {
            format!(
                r#"<Test type="shader" name="{name}"><option name="extensions" value="{{{needs}}}" /><option name="command" value="['run', 'GL_RGB', 'b c']" /></Test>"#
            )
        };
        let entries = [
            ("glx@a", ""),
            ("spec@arb_core@a", "'GL_ARB_core'"),
            ("spec@glsl-4.30@a", ""),
            ("spec@glsl-4.30@b", "'GL_ARB_core', 'GL_NV_other'"),
            ("spec@nv_other@a", ""),
        ];
        let tests = choose(&entries.map(entry).concat(), &["arb_core"].into()).unwrap();
        assert_eq!(Vec::from_iter(tests.keys()), ["spec@arb_core@a", "spec@glsl-4.30@a"]);
        assert_eq!(tests["spec@glsl-4.30@a"].arguments, ["GL_RGB", "b c"]);
    }
}
