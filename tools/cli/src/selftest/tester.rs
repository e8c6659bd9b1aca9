//! One probe's runs: on the GPU, on the model, and again with its fallback if it fails.

use std::env;
use std::ffi::OsString;
use std::time::Instant;

use anyhow::{Context, Result};
use embla_driver::api::GpuInfo;

use super::probes::{Kind, PROBES, Probe};
use super::reading::Reading;
use super::report::{Entry, Fallback, Setting, Subject, Verdict};
use super::{isolate, rig};
use crate::choice::Choice;
use crate::manifest::{self, Environment};

pub(super) struct Tester {
    gpu: GpuInfo,
    on_subject: Environment,
    /// The user's own `EMBLA_DEBUG`, which holds for the GPU under test.
    switches: String,
}

impl Tester {
    pub(super) fn new(choice: &Choice) -> Result<(Self, Setting)> {
        let mut on_subject = manifest::this_driver_alone()?;
        on_subject
            .extend([choice.variable(), ("VK_LOADER_LAYERS_DISABLE", Some("~implicit~".into()))]);
        let loader = isolate::run(&on_subject, rig::find_loader)?.flatten();
        loader
            .map_err(anyhow::Error::msg)
            .context("there is no Vulkan loader (see `embla doctor`)")?;

        let kernel = choice.open()?;
        let gpu = GpuInfo::query(&*kernel)?;
        let variable = |name| env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let subject = match choice {
            Choice::Model { .. } => Subject::Model,
            Choice::Mali(_) if variable("LD_PRELOAD").contains("libembla_shim") => Subject::Shim,
            Choice::Mali(_) => Subject::Chip,
        };
        let switches = variable("EMBLA_DEBUG");
        let is_on = |switch: &&str| switches.split([',', ' ']).any(|word| word == *switch);
        let fallbacks = PROBES.iter().filter_map(Probe::fallback).filter(is_on).map(String::from);
        let setting = Setting::new(subject, &*kernel, &gpu, fallbacks.collect())?;
        Ok((Self { gpu, on_subject, switches }, setting))
    }

    /// `advised` holds the fallbacks of the assumptions that have failed so far.
    pub(super) fn judge(&self, probe: &Probe, advised: &[String]) -> Result<Entry> {
        if probe.arch.is_some_and(|arch| arch != self.gpu.model.arch()) {
            let detail = Some(format!("not for the {}", self.gpu.name));
            return Ok(Entry { detail, ..Entry::new(probe.name, Verdict::Skipped) });
        }
        // An assumption is probed apart by doing without all the others, as far as switches can. It
        // keeps those that it combines with, unless they have failed.
        let is_kept = |switch: &str| {
            Some(switch) == probe.fallback()
                || probe.combines.contains(&switch) && !advised.iter().any(|it| it == switch)
        };
        let others = PROBES.iter().filter_map(Probe::fallback).filter(|it| !is_kept(it));
        let (switches, remedy) = match probe.kind {
            Kind::Assumption { fallback } => {
                (others.collect::<Vec<_>>().join(","), fallback.map(String::from))
            }
            Kind::Rung => (String::new(), Some(advised.join(",")).filter(|it| !it.is_empty())),
        };
        let model = self.on_model(probe, &switches)?;
        let attempt = |switches: &str| -> Result<Result<(), String>> {
            let reading = self.read(probe, &format!("{},{switches}", self.switches), &[])?;
            Ok(reading
                .and_then(|it| model.as_ref().map_or(Ok(()), |model| it.check_against(model))))
        };
        let start = Instant::now();
        let detail = attempt(&switches)?.err();
        let milliseconds = start.elapsed().as_millis() as u64;
        let mut fallback = None;
        if let Some(remedy) = remedy.filter(|_| detail.is_some()) {
            let passed = attempt(&format!("{switches},{remedy}"))?.is_ok();
            fallback = Some(Fallback { switches: remedy, passed });
        }
        let verdict = match (&detail, &model) {
            (None, Ok(_)) => Verdict::Passed,
            (Some(_), Ok(_)) if probe.is_harmless => Verdict::Differs,
            _ => Verdict::Failed,
        };
        Ok(Entry {
            detail,
            model: model.err(),
            fallback,
            milliseconds,
            ..Entry::new(probe.name, verdict)
        })
    }

    fn on_model(&self, probe: &Probe, switches: &str) -> Result<Result<Reading, String>> {
        let sound =
            ["EMBLA_SIM_FAULT", "EMBLA_SIM_MHZ", "EMBLA_SIM_USAGE"].map(|name| (name, None));
        let model = [("EMBLA_SIM", Some(self.gpu.model.name().into()))];
        self.read(probe, switches, &[&sound[..], &model].concat())
    }

    /// A reading, if it has the values that the CPU expects.
    fn read(
        &self,
        probe: &Probe,
        switches: &str,
        more: &[(&'static str, Option<OsString>)],
    ) -> Result<Result<Reading, String>> {
        let debug = [("EMBLA_DEBUG", Some(format!("t720,{switches}").into()))];
        let environment = [&self.on_subject[..], more, &debug].concat();
        let reading = isolate::run(&environment, || (probe.run)(&rig::open()))?;
        Ok(reading.and_then(|reading| reading.check().map(|()| reading)))
    }
}
