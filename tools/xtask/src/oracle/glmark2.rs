//! The scenes of glmark2, each checked against its own reference colours.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::MesaSuite;
use crate::batches::results::Status;
use crate::batches::runner::{Event, Suite};
use crate::mesa::Device;
use crate::needs::{self, file, program};
use crate::process::Run;
use crate::source::Package;
use crate::workspace;

/// Debian ships no GBM build, and llvmpipe, having no render node, needs the X11 one.
const PACKAGE: Package = Package {
    name: "glmark2",
    needs: &[
        file("libjpeg-dev", "/usr/include", "jpeglib.h"),
        file("libpng-dev", "/usr/include", "png.h"),
        file("libgbm-dev", "/usr/include", "gbm.h"),
        file("libdrm-dev", "/usr/include", "xf86drm.h"),
        file("libudev-dev", "/usr/include", "libudev.h"),
        file("libx11-dev", "/usr/include/X11", "Xlib.h"),
    ],
    options: &["-Dflavors=gbm-glesv2,x11-glesv2"],
    compiler_flags: "-O1",
};

pub(super) struct Glmark2 {
    programs: PathBuf,
}

impl Glmark2 {
    pub(super) fn install() -> Result<Self> {
        needs::install(&[program("xvfb", "xvfb-run"), program("xauth", "xauth")])?;
        Ok(Self { programs: PACKAGE.build()?.join("install/bin") })
    }

    /// The default benchmarks. Only a run lists them, so the list is kept.
    pub(super) fn scenes(&self) -> Result<Vec<String>> {
        let list = self.programs.with_file_name("scenes.txt");
        if !list.is_file() {
            workspace::write(&list, self.list_scenes()?.join("\n"))?;
        }
        Ok(workspace::read_text(&list)?.lines().map(str::to_owned).collect())
    }

    fn list_scenes(&self) -> Result<Vec<String>> {
        let mut command = self.start(Device::Llvmpipe);
        Device::Llvmpipe.select(&mut command);
        let scene = |line: &str| {
            let (scene, rest) = line.strip_prefix('[')?.split_once("] ")?;
            let options = rest.split_once(": Validation")?.0;
            Some(if options == "<default>" {
                scene.to_owned()
            } else {
                format!("{scene}:{options}")
            })
        };
        let scenes: Vec<String> = command.read()?.lines().filter_map(scene).collect();
        ensure!(!scenes.is_empty(), "glmark2 ran no scene on llvmpipe");
        Ok(scenes)
    }

    pub(super) fn start(&self, device: Device<'_>) -> Command {
        let mut command = match device {
            Device::Llvmpipe => {
                let mut command = Command::new("xvfb-run");
                command.arg("--auto-servernum").arg(self.programs.join("glmark2-es2"));
                command
            }
            _ => Command::new(self.programs.join("glmark2-es2-gbm")),
        };
        command.args(["--off-screen", "--validate"]);
        command
    }
}

impl MesaSuite for Glmark2 {
    fn command(&self, device: Device<'_>, batch: &[&str], _: &Path) -> Result<Command> {
        let mut command = self.start(device);
        command.args(batch.iter().flat_map(|scene| ["--benchmark", scene]));
        Ok(command)
    }
}

impl Suite for Glmark2 {
    fn name(&self) -> &str {
        "glmark2"
    }

    fn batches<'a>(&self, cases: &'a [String]) -> Vec<&'a [String]> {
        cases.chunks(usize::MAX).collect()
    }

    fn event<'a>(&self, line: &'a str) -> Option<Event<'a>> {
        Some(Event::End(match line.split_once("Validation: ")?.1.trim() {
            "Success" => Status::Pass,
            "Unknown" => Status::Skip,
            _ => Status::Fail,
        }))
    }
}
