//! The `embla` command, as a user runs it.

mod compile;
mod dispatch;
mod kernels;
mod run;

use std::fs;
use std::process::Command;

use embla_tests::{drivers, shader};
use tempfile::TempDir;

/// A folder with `embla` and its library, under a name that needs quoting everywhere.
struct Installation(TempDir);

struct Outcome {
    status: Option<i32>,
    out: String,
    errors: String,
}

impl Installation {
    fn new() -> Self {
        let name = "a \"b\" \\ é ";
        let folder = TempDir::with_prefix_in(name, env!("CARGO_TARGET_TMPDIR")).unwrap();
        let library = drivers::built_library("libvulkan_embla.so");
        fs::hard_link(env!("CARGO_BIN_EXE_embla"), folder.path().join("embla")).unwrap();
        fs::hard_link(library, folder.path().join("libvulkan_embla.so")).unwrap();
        Self(folder)
    }

    fn write(&self, name: &str, contents: &[u8]) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    /// Compiles GLSL into a file whose name starts with its stage.
    fn write_glsl(&self, name: &str, source: &str) {
        self.write(name, bytemuck::cast_slice(&shader::glsl(&name[..4], source)));
    }

    /// Assembles SPIR-V text into a file.
    fn write_assembly(&self, name: &str, source: &str) {
        self.write(name, bytemuck::cast_slice(&shader::assemble("spv1.3", source)));
    }

    /// Runs `embla` with arguments that spaces separate.
    fn embla(&self, arguments: &str) -> Outcome {
        self.embla_with(arguments, &[])
    }

    fn embla_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Outcome {
        let output = Command::new(self.0.path().join("embla"))
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .env("XDG_CACHE_HOME", self.0.path().join("cache"))
            .env_remove("EMBLA_SIM")
            .env_remove("DISPLAY")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let [out, errors] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Outcome { status: output.status.code(), out, errors }
    }
}

impl Outcome {
    #[track_caller]
    fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.errors);
        self.out
    }

    /// Checks for status 1 and a single message that has all these parts.
    #[track_caller]
    fn assert_refusal(self, parts: &[&str]) {
        assert_eq!((self.status, &*self.out), (Some(1), ""), "{}", self.errors);
        assert_eq!(self.errors.lines().count(), 1, "{}", self.errors);
        assert!(parts.iter().all(|part| self.errors.contains(part)), "{}", self.errors);
    }
}

#[test]
fn the_version_is_the_packages() {
    let version = Installation::new().embla("--version").success();
    assert_eq!(version, format!("embla {}\n", env!("CARGO_PKG_VERSION")));
}
