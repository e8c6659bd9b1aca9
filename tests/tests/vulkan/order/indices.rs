//! The driver remembers the range of a draw's indices, for as long as the buffer's usage and
//! mapping let it. Each test draws one index twice, and changes it in between.

use embla_tests::Resource::Storage;
use embla_tests::{Access, Buffer, Commands, Gpu, vk};
use vk::BufferUsageFlags as Usage;

use super::work::{Work, launch};

/// Draws the first index of a buffer, and gives a buffer that will hold the vertex which ran.
fn draw<'a>(gpu: &'a Gpu, c: &Commands, indices: vk::Buffer) -> Buffer<'a> {
    let work = Work {
        declarations: "layout(binding = 0) buffer Report { uint report; };".into(),
        vertex: "passed = gl_VertexIndex".into(),
        fragment: "report = passed".into(),
        ..Work::default()
    };
    let report = gpu.storage_buffer(&[0_u32]);
    launch(gpu, c, &work, &[Storage(report)], || unsafe {
        c.device.cmd_bind_index_buffer(c.raw, indices, 0, vk::IndexType::UINT32);
        c.device.cmd_draw_indexed(c.raw, 1, 1, 0, 0, 0);
    });
    report
}

/// `write` records a change of the index. All of it runs in one command buffer.
fn draw_each(gpu: &Gpu, indices: vk::Buffer, access: Access, write: impl Fn(&Commands, u32)) {
    let mut reports = Vec::new();
    gpu.run(|c| {
        for index in [3, 900] {
            write(c, index);
            c.barrier(access, Access::INDEX_READ);
            reports.push(draw(gpu, c, indices));
            c.barrier(Access::INDEX_READ.execution() | access, access);
        }
    });
    assert_eq!(Vec::from_iter(reports.iter().flat_map(Buffer::read::<u32>)), [3, 900]);
}

/// `write` changes the index from the host, between two runs of one command buffer.
fn submit_each(gpu: &Gpu, indices: vk::Buffer, write: impl Fn(u32)) {
    let mut report = None;
    let commands = [gpu.record(|c| report = Some(draw(gpu, c, indices)))];
    for index in [3, 900] {
        write(index);
        gpu.wait(gpu.submit(vk::SubmitInfo::default().command_buffers(&commands)));
        assert_eq!(report.unwrap().read::<u32>(), [index]);
    }
}

#[test]
fn a_transfer_changes_indices_that_the_host_never_mapped() {
    let gpu = Gpu::embla();
    let (indices, _) = gpu.unmapped_buffer(Usage::INDEX_BUFFER | Usage::TRANSFER_DST, 4);
    draw_each(&gpu, indices, Access::TRANSFER_WRITE, |c, index| unsafe {
        c.device.cmd_fill_buffer(c.raw, indices, 0, 4, index);
    });
    draw_each(&gpu, indices, Access::TRANSFER_WRITE, |c, index| unsafe {
        c.device.cmd_update_buffer(c.raw, indices, 0, &index.to_le_bytes());
    });
    draw_each(&gpu, indices, Access::TRANSFER_WRITE, |c, index| unsafe {
        let (source, region) = (gpu.source_buffer(&[index]), [vk::BufferCopy::default().size(4)]);
        c.device.cmd_copy_buffer(c.raw, source.raw, indices, &region);
    });
}

#[test]
fn a_shader_changes_indices_between_two_draws() {
    let gpu = Gpu::embla();
    let indices = gpu.buffer(Usage::INDEX_BUFFER | Usage::STORAGE_BUFFER, &[0_u32]);
    draw_each(&gpu, indices.raw, Access::COMPUTE_WRITE, |c, index| {
        let work = Work {
            declarations: "layout(binding = 0) buffer Number { uint number; };".into(),
            compute: Some(format!("number = {index}u")),
            ..Work::default()
        };
        launch(&gpu, c, &work, &[Storage(indices)], || c.dispatch([1; 3]));
    });
}

#[test]
fn the_host_changes_indices_that_stay_mapped() {
    let gpu = Gpu::embla();
    let indices = gpu.index_buffer(&[0_u32]);
    submit_each(&gpu, indices.raw, |index| indices.write(&[index]));
}

#[test]
fn the_host_changes_indices_and_unmaps_them() {
    let gpu = Gpu::embla();
    let (indices, memory) = gpu.unmapped_buffer(Usage::INDEX_BUFFER, 4);
    submit_each(&gpu, indices, |index| unsafe {
        let mapping = gpu.device.map_memory(memory, 0, 4, Default::default()).unwrap();
        mapping.cast::<u32>().write(index);
        gpu.device.unmap_memory(memory);
    });
}
