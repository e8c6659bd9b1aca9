//! Encodes into plain memory, and reads the result back with `embla-hw`'s unpackers.

use std::sync::Arc;

use ash::vk;
use embla_compiler::abi::Options;
use embla_hw::desc::{
    ComputeJob, FragmentJob, FramebufferPointer, IndexType, JobType, LocalStorage, Packed,
    TilerJob, Viewport, WriteValueJob, WriteValueType,
};
use embla_hw::{Gpu, GpuVa};

use super::raster::Tests;
use super::*;
use crate::list::{BindPoint, Bindings};
use crate::resource::{GpuRange, Output, Pools, Rect, TileRect};
use crate::shader::builtin::Kernel;
use crate::shader::builtin::rectangle::{Paint, RectangleKey};
use crate::shader::{Dirty, GraphicsPipeline};

const SINK: GpuVa = GpuVa(0x1000);
const CLIP: Rect = Rect { min: [3, 5], max: [40, 60] };

fn pipeline(pools: &Pools) -> Arc<GraphicsPipeline> {
    let key = RectangleKey {
        output: Output::Color(0),
        format: vk::Format::R8G8B8A8_UNORM,
        channels: vk::ColorComponentFlags::RGBA,
        samples: 1,
        paint: Paint::Constant,
    };
    key.compile(pools, &Options::default()).unwrap()
}

fn strip(vertices: u32) -> DrawPart<'static> {
    DrawPart { count: vertices, vertices, instances: 1, ..Default::default() }
}

/// Encodes parts, each after some changes and with or without a tiler job.
fn draws(parts: &[(Dirty, bool, DrawPart)]) -> Jobs {
    let pools = Arc::new(Pools::on_host());
    let pipeline = pipeline(&pools);
    let mut encoder = RenderEncoder::new(pools, Gpu::T860, SINK).unwrap();
    let (mut bindings, mut last) = (Bindings::new(), DrawJobs::default());
    bindings.bind_graphics(&pipeline);
    let tests = Tests { attached: Output::Color(0).into(), ..Tests::default() };
    for &(dirty, rasterizes, ref part) in parts {
        let setup =
            DrawSetup { program: pipeline.usual(), clip: CLIP, rasterizes, tests, layer: 0 };
        encoder.draw(&mut last, dirty, &bindings, &setup, part).unwrap();
    }
    let desc = FramebufferDesc { surfaces: [None; _], size: CLIP.max, samples: 1, checksums: None };
    let heap = GpuRange { va: GpuVa(0x20_0000), size: 0x10_0000 };
    let context = encoder.polygon_list(desc.size).map(|list| list.context(GpuVa(0x10_0000), heap));
    encoder.finish(&desc, LocalStorage::default(), context).unwrap().geometry.unwrap()
}

fn read<D: Packed, const N: usize>(jobs: &Jobs, va: GpuVa) -> D {
    D::read(&jobs.read::<N>(va).unwrap())
}

fn all_of<D: Packed, const N: usize>(jobs: &Jobs, kind: JobType) -> Vec<D> {
    let found = jobs.headers(jobs.first).filter(|(_, header)| header.control.job_type() == kind);
    found.map(|(va, _)| read::<D, N>(jobs, va)).collect()
}

fn tiler_jobs(jobs: &Jobs) -> Vec<TilerJob> {
    all_of::<_, { TilerJob::SIZE }>(jobs, JobType::Tiler)
}

/// Each job's type, index and dependencies, in the order of the chain.
fn outline(jobs: &Jobs) -> Vec<(JobType, u16, [u16; 2])> {
    let controls = jobs.headers(jobs.first).map(|(_, header)| header.control);
    controls.map(|it| (it.job_type(), it.index(), [it.dependency_1(), it.dependency_2()])).collect()
}

#[test]
fn tiler_jobs_follow_their_vertices_and_each_other() {
    use JobType::{Tiler, Vertex, WriteValue};
    let jobs = draws(&[(Dirty::all(), true, strip(4)), (Dirty::empty(), true, strip(3))]);
    let expected = [
        (WriteValue, 1, [0, 0]),
        (Vertex, 2, [0, 0]),
        (Tiler, 3, [2, 1]),
        (Vertex, 4, [0, 0]),
        (Tiler, 5, [4, 3]),
    ];
    assert_eq!(outline(&jobs), expected);
    assert_eq!(jobs.headers(jobs.tail).count(), 1);
}

#[test]
fn a_draw_without_a_tiler_job_makes_every_status_count() {
    let jobs = draws(&[(Dirty::all(), false, strip(4)), (Dirty::empty(), true, strip(3))]);
    assert_eq!((tiler_jobs(&jobs).len(), jobs.tail), (1, jobs.first));
}

#[test]
fn a_draw_writes_again_only_what_has_changed() {
    let changes = [Dirty::all(), Dirty::empty(), Dirty::PUSH_CONSTANTS, Dirty::TESTS];
    let jobs = draws(&changes.map(|dirty| (dirty, true, strip(4))));
    let tilers = tiler_jobs(&jobs);
    let changed = |field: fn(&TilerJob) -> GpuVa| {
        Vec::from_iter(tilers.windows(2).map(|pair| field(&pair[0]) != field(&pair[1])))
    };
    assert_eq!(changed(|job| job.draw.push_uniforms), [false, true, false]);
    assert_eq!(changed(|job| job.draw.state), [false, false, true]);
    assert_eq!(changed(|job| job.draw.position), [true; 3]);

    let it = read::<Viewport, { Viewport::SIZE }>(&jobs, tilers[3].draw.viewport);
    let scissor = [it.scissor_min_x, it.scissor_min_y, it.scissor_max_x, it.scissor_max_y];
    assert_eq!(scissor, [3, 5, 39, 59]);
}

#[test]
fn indices_count_from_the_start_of_the_shaded_range() {
    let indices = Some((Words::Own(&[107, 100, 109]), 4));
    let part = DrawPart { count: 3, first_vertex: 150, least_index: 100, indices, ..strip(10) };
    let jobs = draws(&[(Dirty::all(), true, part)]);
    let TilerJob { primitive, draw, invocation, .. } = tiler_jobs(&jobs)[0];
    assert_eq!((draw.offset_start, invocation.sizes), (150, 9));
    assert_eq!(
        (primitive.flags.index_type(), primitive.base_vertex_offset),
        (IndexType::U32, -100)
    );
    let words: [u32; 3] = bytemuck::cast(jobs.read::<12>(primitive.indices).unwrap());
    assert_eq!(words, [107, 100, 109]);
}

#[test]
fn a_stopwatch_brackets_a_chain_of_compute_jobs() {
    let pools = Arc::new(Pools::on_host());
    let program = Kernel::Calibration.compile(&pools, &Options::default()).unwrap();
    let (bindings, arguments) = (Bindings::new(), Arguments::default());
    let tables = TableInputs::new(&bindings, BindPoint::Compute, &arguments, SINK);
    let mut encoder = ComputeEncoder::new(pools);
    encoder.dispatch(&program, &tables, [5, 1, 1], &LocalStorage::default()).unwrap();
    let jobs = encoder.finish(true).unwrap().unwrap();

    let barriers = jobs.headers(jobs.first).map(|(_, header)| header.control.barrier());
    assert_eq!(Vec::from_iter(barriers), [false, true, true]);
    let compute: Vec<ComputeJob> = all_of::<_, { ComputeJob::SIZE }>(&jobs, JobType::Compute);
    assert_eq!(compute[0].invocation.sizes, 63 | 4 << 6);
    let stamps: Vec<WriteValueJob> =
        all_of::<_, { WriteValueJob::SIZE }>(&jobs, JobType::WriteValue);
    assert!(jobs.reads_clock);
    assert!(stamps.iter().all(|job| job.control.value() == WriteValueType::SystemTimestamp));
    let start = jobs.stopwatch.unwrap();
    assert_eq!(Vec::from_iter(stamps.iter().map(|job| job.address)), [start, start + 8]);
}

#[test]
fn a_fragment_job_is_bounded_by_its_first_and_last_tiles() {
    let tiles = TileRect::covering(Rect { min: [17, 0], max: [81, 33] });
    let jobs = fragment_job(&Pools::on_host(), FramebufferPointer::new(), tiles).unwrap();
    let it = read::<FragmentJob, { FragmentJob::SIZE }>(&jobs, jobs.first).bounds;
    assert_eq!([it.min_x(), it.min_y(), it.max_x(), it.max_y()], [1, 0, 5, 2]);
}
