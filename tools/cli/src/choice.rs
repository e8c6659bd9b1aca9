//! Whether work goes to a Mali or to the model.

use std::path::PathBuf;

use anyhow::{Context, Result};
use embla_hw::Gpu;
use embla_winsys::{Kernel, Panfrost, Param};

pub(crate) enum Choice {
    /// The path of its render node.
    Mali(PathBuf),
    Model {
        gpu: Gpu,
        was_asked_for: bool,
    },
}

impl Choice {
    /// Says on standard error if this is the model, so that nobody takes it for a chip.
    pub(crate) fn announce(&self) {
        if let Self::Model { gpu, was_asked_for } = self {
            let reason = if *was_asked_for { "" } else { "no Midgard GPU found; " };
            eprintln!("embla: {reason}running on the model of a {gpu}");
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct GpuOption {
    /// Use the model of this GPU, such as t860 [default: $EMBLA_SIM, else the Mali if there is
    /// one, else t860]
    #[arg(long)]
    gpu: Option<String>,
}

impl GpuOption {
    pub(crate) fn choose(&self) -> Result<Choice> {
        let variable = std::env::var_os("EMBLA_SIM").filter(|name| !name.is_empty());
        let gpu = match (&self.gpu, variable) {
            (Some(name), _) => name.parse().context("--gpu")?,
            (None, Some(name)) => name.to_string_lossy().parse().context("EMBLA_SIM")?,
            (None, None) => {
                let mali = Panfrost::discover().into_iter().find(is_midgard);
                let model = Choice::Model { gpu: Gpu::T860, was_asked_for: false };
                return Ok(mali.map_or(model, |mali| Choice::Mali(mali.path().to_owned())));
            }
        };
        Ok(Choice::Model { gpu, was_asked_for: true })
    }
}

fn is_midgard(node: &Panfrost) -> bool {
    let id = node.param(Param::PRODUCT_ID).ok().and_then(|id| u32::try_from(id).ok());
    id.and_then(Gpu::from_id).is_some()
}
