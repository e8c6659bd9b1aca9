//! Whether work goes to a Mali or to the model.

use anyhow::{Context, Result};
use embla_hw::Gpu;
use embla_winsys::{Kernel, Panfrost, Param};

pub(crate) enum Choice {
    Mali(Panfrost),
    Model(Gpu),
}

#[derive(clap::Args)]
pub(crate) struct GpuOption {
    /// Use the model of this GPU, such as t860 [default: $EMBLA_SIM, else the Mali if there is
    /// one, else t860]
    #[arg(long)]
    gpu: Option<String>,
}

impl GpuOption {
    /// Says so on standard error if the choice is the model.
    pub(crate) fn choose(&self) -> Result<Choice> {
        let variable = std::env::var_os("EMBLA_SIM").filter(|name| !name.is_empty());
        let (gpu, reason) = match (&self.gpu, variable) {
            (Some(name), _) => (name.parse().context("--gpu")?, ""),
            (None, Some(name)) => (name.to_string_lossy().parse().context("EMBLA_SIM")?, ""),
            (None, None) => match Panfrost::discover().into_iter().find(is_midgard) {
                Some(mali) => return Ok(Choice::Mali(mali)),
                None => (Gpu::T860, "no Midgard GPU found; "),
            },
        };
        eprintln!("embla: {reason}running on the model of a {gpu}");
        Ok(Choice::Model(gpu))
    }
}

fn is_midgard(node: &Panfrost) -> bool {
    let id = node.param(Param::PRODUCT_ID).ok().and_then(|id| u32::try_from(id).ok());
    id.and_then(Gpu::from_id).is_some()
}
