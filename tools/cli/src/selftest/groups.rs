//! Probes of workgroups, their barriers and their shared memory.

use embla_tests::Resource::Storage;
use embla_tests::{Gpu, Pipeline, vk};

use super::reading::Reading;
use super::rig::{self, spirv};

/// More threads than run in step anywhere, and no more than Mesa puts in a group.
pub(super) fn shared_memory(gpu: &Gpu) -> Reading {
    reverse(gpu, 128, 4)
}

pub(super) fn large_groups(gpu: &Gpu) -> Reading {
    reverse(gpu, 256, 4)
}

/// Many times the groups that all cores together have copies for.
pub(super) fn shared_copies(gpu: &Gpu) -> Reading {
    reverse(gpu, 16, 2000)
}

/// No thread may find a message older than its announcement. How many it finds depends on timing,
/// but of two threads the later to end must hear from the other.
pub(super) fn message_passing(gpu: &Gpu) -> Reading {
    const GROUPS: u32 = 256;
    const THREADS: u32 = 64 * GROUPS;
    let [flags, messages] = [(); 2].map(|()| gpu.storage_buffer(&vec![0_u32; THREADS as usize]));
    let counts = gpu.storage_buffer(&[0_u32; 2]);
    gpu.dispatch(spirv!("messages.comp"), &[flags, messages, counts].map(Storage), [GROUPS, 1, 1]);
    let [received, stale] = counts.read::<[u32; 2]>()[0];
    Reading::exact([received.min(THREADS / 2), stale], [THREADS / 2, 0])
}

/// Each group reverses its words through shared memory.
fn reverse(gpu: &Gpu, threads: u32, groups: u32) -> Reading {
    let input = rig::noise((threads * groups) as usize);
    let output = gpu.storage_buffer(&input);
    let bindings = gpu.bindings(&[Storage(gpu.storage_buffer(&input)), Storage(output)]);
    let (entry, size) = ([vk::SpecializationMapEntry::default().size(4)], threads.to_ne_bytes());
    let constants = vk::SpecializationInfo::default().map_entries(&entry).data(&size);
    let stage = gpu.stage(vk::ShaderStageFlags::COMPUTE, spirv!("reverse.comp"));
    let info = vk::ComputePipelineCreateInfo::default().layout(bindings.layout);
    let info = [info.stage(stage.specialization_info(&constants))];
    // SAFETY: the module and the layout are live, and the size is within the device's limits.
    let created =
        unsafe { gpu.device.create_compute_pipelines(vk::PipelineCache::null(), &info, None) };
    let created = created.map(|pipelines| pipelines[0]).map_err(|(_, error)| error);
    let raw = gpu.own(created, ash::Device::destroy_pipeline);
    let pipeline = Pipeline { raw, bind_point: vk::PipelineBindPoint::COMPUTE, bindings };
    gpu.run(|commands| {
        commands.bind(&pipeline);
        commands.dispatch([groups, 1, 1]);
    });
    let expected = input.chunks(threads as usize).flat_map(|group| group.iter().rev().copied());
    Reading::exact(output.read::<u32>(), expected)
}
