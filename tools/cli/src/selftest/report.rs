//! The self-test's report: JSON that names the chip and the board's type, and nothing of its owner.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use embla_driver::api::GpuInfo;
use embla_winsys::{Kernel, Param};
use serde::{Deserialize, Serialize};

use crate::folders;

const FORMAT: &str = "embla self-test";
/// Rises when a field changes its meaning or goes. Readers keep reading every earlier version.
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    format: String,
    version: u64,
    pub(super) setting: Setting,
    /// Every probe that suits the GPU has been run, and none failed.
    pub(super) passed: bool,
    /// False in the report of a run that was cut short.
    pub(super) finished: bool,
    /// The switches that get round the failures that have a fallback.
    pub(super) advised_switches: Vec<String>,
    pub(super) probes: Vec<Entry>,
}

/// What was tested, and with what.
#[derive(Serialize, Deserialize, PartialEq)]
pub(super) struct Setting {
    embla: String,
    subject: Subject,
    gpu: String,
    /// Every value of `GET_PARAM` in order, the first two being the product id and the revision.
    parameters: Vec<u64>,
    kernel_interface: String,
    /// Only the numbers: the rest of a kernel's name can be its builder's.
    linux: String,
    architecture: String,
    /// The device tree's names for the type of board and its chip.
    board: Vec<String>,
    /// The fallbacks that the user's own `EMBLA_DEBUG` selected.
    switches: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Subject {
    Chip,
    /// The model, behind the kernel's interface.
    Shim,
    Model,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) verdict: Verdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) detail: Option<String>,
    /// What is wrong with the model's own run of the probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) fallback: Option<Fallback>,
    pub(super) milliseconds: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    /// The run ended during this probe, as it does when a board freezes.
    Started,
    Passed,
    Failed,
    /// The assumption is wrong, but in a way that Vulkan allows.
    Differs,
    /// It is for other GPUs.
    Skipped,
}

/// A failed probe again, with the switches that should get round its failure.
#[derive(Serialize, Deserialize)]
pub(super) struct Fallback {
    pub(super) switches: String,
    pub(super) passed: bool,
}

pub(crate) fn default_path() -> Result<PathBuf> {
    Ok(folders::state()?.join("embla/selftest.json"))
}

impl Entry {
    pub(super) fn new(name: &str, verdict: Verdict) -> Self {
        let name = name.into();
        Self { name, verdict, detail: None, model: None, fallback: None, milliseconds: 0 }
    }
}

impl Setting {
    pub(super) fn new(
        subject: Subject,
        kernel: &dyn Kernel,
        gpu: &GpuInfo,
        switches: Vec<String>,
    ) -> Result<Self> {
        let text = |path| fs::read_to_string(path).unwrap_or_default();
        let release = text("/proc/sys/kernel/osrelease");
        let board = text("/sys/firmware/devicetree/base/compatible");
        // Later parameters are clocks, which would tell how long the machine has been on.
        let parameters = (0..=Param::AFBC_FEATURES.0).map_while(|id| kernel.param(Param(id)).ok());
        Ok(Self {
            embla: env!("CARGO_PKG_VERSION").into(),
            subject,
            gpu: gpu.name.clone(),
            parameters: parameters.collect(),
            kernel_interface: kernel.version()?.to_string(),
            linux: release.chars().take_while(|&c| c.is_ascii_digit() || c == '.').collect(),
            architecture: env::consts::ARCH.into(),
            board: board.split_terminator('\0').map(String::from).collect(),
            switches,
        })
    }
}

impl Report {
    pub(super) fn new(setting: Setting) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            setting,
            passed: false,
            finished: false,
            advised_switches: Vec::new(),
            probes: Vec::new(),
        }
    }

    pub(crate) fn load(path: &Path) -> Result<Self> {
        let load = || {
            let file = io::BufReader::new(fs::File::open(path)?);
            let json: serde_json::Value = serde_json::from_reader(file).context("it is damaged")?;
            ensure!(json["format"] == FORMAT, "it is no self-test report");
            if let Some(newer) = json["version"].as_u64().filter(|&version| version > VERSION) {
                bail!("its format is version {newer}, and this Embla reads up to {VERSION}");
            }
            serde_json::from_value(json).context("it is damaged")
        };
        load().with_context(|| path.display().to_string())
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        folders::replace(path, (serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }

    /// The names of the probes that failed or never ended.
    pub(super) fn failures(&self) -> Vec<&str> {
        let is_bad = |entry: &&Entry| matches!(entry.verdict, Verdict::Failed | Verdict::Started);
        self.probes.iter().filter(is_bad).map(|entry| &*entry.name).collect()
    }

    /// The switches with which this GPU passed under this version of Embla, if it did.
    pub(crate) fn into_pass_for(self, gpu: &GpuInfo) -> Result<Vec<String>> {
        let Setting { embla, subject, parameters, .. } = &self.setting;
        ensure!(*subject != Subject::Model, "the report is of the model");
        let identity = [gpu.product_id, gpu.revision].map(u64::from);
        ensure!(parameters.starts_with(&identity), "the report is of another GPU");
        ensure!(embla == env!("CARGO_PKG_VERSION"), "the report is of Embla {embla:?}");
        ensure!(self.failures().is_empty(), "the self-test failed: {:?}", self.failures());
        ensure!(self.passed, "the self-test did not run every probe");
        Ok(self.setting.switches)
    }
}
