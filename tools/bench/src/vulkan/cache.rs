//! Making pipelines with an empty cache, and with the one that this left.

use anyhow::Result;
use embla_tests::corpus::Workload;
use embla_tests::{Creation, Gpu, vk};

use crate::measure::count_instructions;

pub(crate) fn run(gpu: &Gpu, workloads: &[Workload]) -> Result<()> {
    for workload in workloads {
        let (prepared, spirv) = (workload.prepare(gpu), workload.spirv());
        let mut saved = Vec::new();
        for _ in ["miss", "hit"] {
            let info = vk::PipelineCacheCreateInfo::default().initial_data(&saved);
            let cache = unsafe { gpu.device.create_pipeline_cache(&info, None) }?;
            let creation = Creation { cache, ..Default::default() };
            count_instructions(workload.name, || prepared.pipeline(&spirv, creation));
            saved = unsafe { gpu.device.get_pipeline_cache_data(cache) }?;
            unsafe { gpu.device.destroy_pipeline_cache(cache, None) };
        }
    }
    Ok(())
}
