//! Mesa with Panfrost, unmodified, and the devices that an OpenGL program can be started on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use regex::RegexSet;

use crate::needs::{self, file, library, program};
use crate::source::Package;
use crate::workspace;

/// The variables that make any Mesa use Zink, even on an X server without DRI3.
pub(crate) const ZINK_ALONE: [(&str, &str); 3] = [
    ("MESA_LOADER_DRIVER_OVERRIDE", "zink"),
    ("GALLIUM_DRIVER", "zink"),
    ("LIBGL_KOPPER_DRI2", "1"),
];

const PACKAGE: Package = Package {
    name: "mesa",
    needs: &[
        program("bison", "bison"),
        program("flex", "flex"),
        file("libdrm-dev", "/usr/include", "xf86drm.h"),
        file("libexpat1-dev", "/usr/include", "expat.h"),
        file("zlib1g-dev", "/usr/include", "zlib.h"),
        file("libglvnd-dev", "/usr/include", "glvnd"),
    ],
    options: &[
        "-Db_ndebug=true",
        "-Dgallium-drivers=panfrost",
        "-Dvulkan-drivers=",
        "-Dplatforms=",
        "-Dglx=disabled",
        "-Dllvm=disabled",
        "-Degl=enabled",
        "-Dgbm=enabled",
        "-Dglvnd=enabled",
        "-Dgles1=disabled",
        "-Dtools=drm-shim",
    ],
    compiler_flags: "-O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Gpu {
    T720 = 0x720,
    T760 = 0x750,
    T820 = 0x820,
    T830 = 0x830,
    T860 = 0x860,
    T880 = 0x880,
}

impl Gpu {
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub(crate) struct Mesa {
    folder: PathBuf,
    gpu: Gpu,
}

impl Mesa {
    pub(crate) fn install() -> Result<Self> {
        needs::install(&[
            library("libegl1", "libEGL.so.1"),
            library("libgles2", "libGLESv2.so.2"),
            library("libegl-mesa0", "libEGL_mesa.so.0"),
            file("libgl1-mesa-dri", "/usr/share/drirc.d", "00-mesa-defaults"),
        ])?;
        Ok(Self { folder: PACKAGE.build()?, gpu: Gpu::T860 })
    }

    pub(crate) fn on(self, gpu: Gpu) -> Self {
        Self { gpu, ..self }
    }

    /// The cases that Mesa's CI expects to fail on an RK3399.
    pub(crate) fn real_failures(&self) -> Result<BTreeSet<String>> {
        let case = |line: &String| Some(line.split_once(',')?.0.to_owned());
        Ok(self.ci_list("fails")?.iter().filter_map(case).collect())
    }

    /// Matches the cases that are not known to pass on the chip, and so prove nothing.
    pub(crate) fn doubted(&self) -> Result<RegexSet> {
        let failures =
            self.real_failures()?.into_iter().map(|case| format!("^{}$", regex::escape(&case)));
        let patterns = [self.ci_list("flakes")?, self.ci_list("skips")?].concat();
        Ok(RegexSet::new(failures.chain(patterns))?)
    }

    /// The entries of one of the T860's lists. Only those for dEQP-GLES concern the oracle.
    fn ci_list(&self, kind: &str) -> Result<Vec<String>> {
        let path = self.folder.join(format!("source/src/panfrost/ci/panfrost-t860-{kind}.txt"));
        let list = workspace::read_text(&path)?;
        Ok(list.lines().filter(|line| line.starts_with("dEQP-GLES")).map(str::to_owned).collect())
    }

    fn load(&self, command: &mut Command, shim: &Path) {
        let install = self.folder.join("install");
        let vendor = install.join("share/glvnd/egl_vendor.d/50_mesa.json");
        // AFBC and checksums are on, as on a board, unless this says otherwise.
        command.env_remove("PAN_MESA_DEBUG");
        command.env("LD_LIBRARY_PATH", install.join("lib")).env("LD_PRELOAD", shim);
        command.env("__EGL_VENDOR_LIBRARY_FILENAMES", vendor).env_remove("LIBGL_ALWAYS_SOFTWARE");
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Device<'a> {
    Model {
        mesa: &'a Mesa,
        shim: &'a Path,
    },
    /// Mesa's own stand-in for the GPU, which draws nothing.
    NoOp(&'a Mesa),
    /// The system's software renderer.
    Llvmpipe,
}

impl Device<'_> {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Model { .. } => "model",
            Self::NoOp(_) => "no-op",
            Self::Llvmpipe => "llvmpipe",
        }
    }

    pub(crate) fn select(self, command: &mut Command) {
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        match self {
            Self::Model { mesa, shim } => {
                // Mesa leaves it to chance, which the model's scattered addresses defeat.
                command.env("EMBLA_SIM_WAIVE", "far-blend-shaders");
                mesa.load(
                    command.env("EMBLA_SIM", mesa.gpu.name()).env("EMBLA_LOG", "error"),
                    shim,
                );
            }
            Self::NoOp(mesa) => {
                let shim = mesa.folder.join("install/lib/libpanfrost_noop_drm_shim.so");
                mesa.load(command.env("PAN_GPU_ID", format!("{:x}", mesa.gpu as u32)), &shim);
            }
            Self::Llvmpipe => {
                command.env("LIBGL_ALWAYS_SOFTWARE", "true").env("GALLIUM_DRIVER", "llvmpipe");
            }
        }
    }
}
