//! Indices and indirect arguments, which the driver reads with the CPU.

use embla_tests::Resource::Storage;
use embla_tests::{Access, Buffer, Commands, Gpu, chains, vk};
use vk::BufferUsageFlags as Usage;

use super::work::{Work, launch};

const REPORT: &str = "layout(binding = 0) buffer Report { uint report; };";

/// Five indices, and then the arguments of a draw of the last three. The driver copies the last
/// eight bytes apart from the rest.
const CONTENTS: [u32; 10] = [1, 2, 30, 400, 5000, 3, 1, 2, 0, 0];
const SUM: u32 = 5430;

/// A buffer for [`CONTENTS`] and a spare word.
fn new_buffer(gpu: &Gpu) -> vk::Buffer {
    let usage = Usage::INDEX_BUFFER | Usage::INDIRECT_BUFFER | Usage::TRANSFER_DST;
    gpu.unmapped_buffer(usage, size_of_val(&CONTENTS) + 4).0
}

fn copy(c: &Commands, source: Buffer, buffer: vk::Buffer) {
    let region = [vk::BufferCopy::default().size(source.size as u64)];
    unsafe { c.device.cmd_copy_buffer(c.raw, source.raw, buffer, &region) };
}

/// Gives a buffer that will hold the sum of the indices that were drawn.
fn draw<'a>(gpu: &'a Gpu, c: &Commands, buffer: vk::Buffer) -> Buffer<'a> {
    let work = Work {
        declarations: REPORT.into(),
        vertex: "passed = gl_VertexIndex".into(),
        fragment: "atomicAdd(report, passed)".into(),
        ..Work::default()
    };
    let report = gpu.storage_buffer(&[0_u32]);
    c.barrier(Access::TRANSFER_WRITE, Access::INDEX_READ | Access::INDIRECT_READ);
    launch(gpu, c, &work, &[Storage(report)], || unsafe {
        c.device.cmd_bind_index_buffer(c.raw, buffer, 0, vk::IndexType::UINT32);
        c.device.cmd_draw_indexed_indirect(c.raw, buffer, 20, 1, 0);
    });
    report
}

/// Draws after `write`, in one submission.
fn assert_no_drain(write: impl FnOnce(&Gpu, &Commands, vk::Buffer)) {
    chains::run(|| {
        let (gpu, mut report) = (&Gpu::embla(), None);
        let buffer = new_buffer(gpu);
        let chains = chains::during(|| {
            gpu.run(|c| {
                write(gpu, c, buffer);
                report = Some(draw(gpu, c, buffer));
            });
        });
        assert_eq!(report.unwrap().read::<u32>(), [SUM]);
        let drawing = chains.iter().filter(|chain| chain["vertices"] != 0);
        assert_eq!(Vec::from_iter(drawing.map(|chain| chain["waited"])), [0]);
    });
}

#[test]
fn a_draw_does_not_wait_for_a_copy() {
    assert_no_drain(|gpu, c, buffer| copy(c, gpu.source_buffer(&CONTENTS), buffer));
}

#[test]
fn a_draw_does_not_wait_for_an_update() {
    assert_no_drain(|_, c, buffer| unsafe {
        c.device.cmd_update_buffer(c.raw, buffer, 0, bytemuck::cast_slice(&CONTENTS));
    });
}

#[test]
fn a_draw_does_not_wait_for_an_update_of_one_of_its_indices() {
    assert_no_drain(|gpu, c, buffer| unsafe {
        let mut old = CONTENTS;
        let new = std::mem::replace(&mut old[3], 90_000);
        copy(c, gpu.source_buffer(&old), buffer);
        c.barrier(Access::TRANSFER_WRITE, Access::TRANSFER_WRITE);
        c.device.cmd_update_buffer(c.raw, buffer, 12, &new.to_le_bytes());
    });
}

#[test]
fn a_draw_does_not_wait_for_a_write_to_the_next_bytes() {
    assert_no_drain(|gpu, c, buffer| unsafe {
        copy(c, gpu.source_buffer(&CONTENTS), buffer);
        c.device.cmd_fill_buffer(c.raw, buffer, size_of_val(&CONTENTS) as u64, 4, 9);
    });
}

#[test]
fn the_source_of_a_copy_may_change_or_go_once_it_has_run() {
    let gpu = &Gpu::embla();
    let other = [1_u32; 10];
    let overwritten_by_the_host = |buffer| {
        let source = gpu.source_buffer(&CONTENTS);
        gpu.run(|c| copy(c, source, buffer));
        source.write(&other);
    };
    let freed = |buffer| {
        gpu.scoped(|| gpu.run(|c| copy(c, gpu.source_buffer(&CONTENTS), buffer)));
        // This may well get the same addresses.
        gpu.source_buffer(&other);
    };
    let overwritten_by_the_queue = |buffer| {
        let source = gpu.buffer(Usage::TRANSFER_SRC | Usage::TRANSFER_DST, &CONTENTS);
        gpu.run(|c| {
            copy(c, source, buffer);
            c.barrier(Access::TRANSFER_READ, Access::TRANSFER_WRITE);
            copy(c, gpu.source_buffer(&other), source.raw);
        });
    };
    let uploads: [&dyn Fn(vk::Buffer); 3] =
        [&overwritten_by_the_host, &freed, &overwritten_by_the_queue];
    let sums = uploads.map(|upload| {
        // Recording submits work of its own, which must not come between the copy and the draw.
        let (buffer, mut report) = (new_buffer(gpu), None);
        let commands = [gpu.record(|c| report = Some(draw(gpu, c, buffer)))];
        upload(buffer);
        gpu.wait(gpu.submit(vk::SubmitInfo::default().command_buffers(&commands)));
        report.unwrap().read::<u32>()[0]
    });
    assert_eq!(sums, [SUM; 3]);
}

#[test]
fn a_copy_of_query_results_feeds_a_draw_a_dispatch_and_a_shader() {
    const POINTS: u32 = 6;
    let gpu = &Gpu::embla();
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION);
    let created = unsafe { gpu.device.create_query_pool(&info.query_count(1), None) };
    let pool = gpu.own(created, ash::Device::destroy_query_pool);
    let feed = |work: Work, start: &dyn Fn(&Commands, vk::Buffer)| {
        let usage = Usage::INDIRECT_BUFFER | Usage::STORAGE_BUFFER | Usage::TRANSFER_DST;
        let (number, report) = (gpu.buffer(usage, &[1_u32, 1, 1, 0]), gpu.storage_buffer(&[0_u32]));
        let declarations =
            format!("{REPORT} layout(binding = 1) readonly buffer Number {{ uint number; }};");
        gpu.run(|c| unsafe {
            c.device.cmd_reset_query_pool(c.raw, pool, 0, 1);
            launch(gpu, c, &Work::default(), &[], || {
                c.device.cmd_begin_query(c.raw, pool, 0, vk::QueryControlFlags::PRECISE);
                c.draw(POINTS);
                c.device.cmd_end_query(c.raw, pool, 0);
            });
            let wait = vk::QueryResultFlags::WAIT;
            c.device.cmd_copy_query_pool_results(c.raw, pool, 0, 1, number.raw, 0, 4, wait);
            let readers = Access::INDIRECT_READ | Access::COMPUTE_READ | Access::FRAGMENT_READ;
            c.barrier(Access::TRANSFER_WRITE, readers);
            let resources = [report, number].map(Storage);
            launch(gpu, c, &Work { declarations, ..work }, &resources, || start(c, number.raw));
        });
        report.read::<u32>()[0]
    };
    let add = |value| format!("atomicAdd(report, {value})");
    let compute = |value| Work { compute: Some(add(value)), ..Work::default() };
    let fragment = |value| Work { fragment: add(value), ..Work::default() };
    let reports = [
        feed(fragment("1u"), &|c, it| unsafe { c.device.cmd_draw_indirect(c.raw, it, 0, 1, 0) }),
        feed(compute("1u"), &|c, it| unsafe { c.device.cmd_dispatch_indirect(c.raw, it, 0) }),
        feed(fragment("number"), &|c, _| c.draw(1)),
        feed(compute("number"), &|c, _| c.dispatch([1; 3])),
    ];
    assert_eq!(reports, [POINTS; 4]);
}
