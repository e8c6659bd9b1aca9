//! Dispatches of one long loop, whose count has each source in turn.

use embla_tests::Resource::{self, Storage, Uniform};
use embla_tests::{Access, Buffer, BufferUsage, Commands, Gpu, Pipeline, chains, vk};

use super::{
    CHEAP_RUNS, PUSHED, SLOW, THREADS, TURNS, assert_churned, churning, on_both_interfaces,
    outlast_a_chain,
};
use crate::pointers;

const UNIFORM: &str = "layout(binding = 1) uniform Count { uint turns; };";
/// The driver does not look into storage buffers, so this loop has no bound.
pub(super) const STORED: &str = "layout(binding = 1) readonly buffer Count { uint turns; };";
const UNIFORM_READ: Access = Access { mask: vk::AccessFlags::UNIFORM_READ, ..Access::COMPUTE_READ };
const GROUPS: u32 = THREADS / 64;

pub(super) struct Churner<'a> {
    pub(super) pipeline: Pipeline,
    pub(super) words: Buffer<'a>,
}

impl<'a> Churner<'a> {
    /// `count` declares `turns`, and may name `resource` as binding 1.
    pub(super) fn new(gpu: &'a Gpu, count: &str, resource: Option<Resource>) -> Self {
        let main = "layout(local_size_x = 64) in;
            layout(binding = 0) buffer Words { uint words[]; };
            void main() { words[gl_GlobalInvocationID.x] = churn(gl_GlobalInvocationID.x); }";
        let words = gpu.storage_buffer(&vec![0_u32; THREADS as usize]);
        let resources = Vec::from_iter([Storage(words)].into_iter().chain(resource));
        let code = churning("comp", count, main);
        Self { pipeline: gpu.compute_pipeline(&code, gpu.bindings(&resources)), words }
    }

    /// `prepare` comes between the binding and the dispatch.
    pub(super) fn record(&self, c: &Commands, prepare: impl FnOnce()) {
        c.bind(&self.pipeline);
        prepare();
        c.dispatch([GROUPS, 1, 1]);
    }

    /// Runs one turn `cheap_runs` times, and then all. `set` gives the loop its count.
    fn run_long_after(&self, gpu: &Gpu, cheap_runs: usize, set: impl Fn(&Commands, u32)) {
        let run = |turns| gpu.run(|c| self.record(c, || set(c, turns)));
        (0..cheap_runs).for_each(|_| run(1));
        outlast_a_chain(|| run(TURNS));
        assert_churned(&self.words.read(), TURNS);
    }
}

/// Gives `body` the number of cheap runs, and each time a device that has learnt nothing.
fn cold_and_after_cheap_runs(body: impl Fn(&Gpu, usize)) {
    on_both_interfaces(|gpu| {
        body(gpu, 0);
        body(&Gpu::embla(), CHEAP_RUNS);
    });
}

#[test]
fn a_long_count_comes_from_push_constants() {
    cold_and_after_cheap_runs(|gpu, cheap_runs| {
        let churner = Churner::new(gpu, PUSHED, None);
        churner.run_long_after(gpu, cheap_runs, |c, turns| c.push(&churner.pipeline, &[turns]));
    });
}

#[test]
fn a_long_count_comes_from_a_uniform_buffer() {
    cold_and_after_cheap_runs(|gpu, cheap_runs| {
        let count = gpu.uniform_buffer(&[0_u32]);
        let churner = Churner::new(gpu, UNIFORM, Some(Uniform(count)));
        churner.run_long_after(gpu, cheap_runs, |_, turns| count.write(&[turns]));
    });
}

#[test]
fn a_long_count_comes_from_a_copy_that_has_not_run() {
    cold_and_after_cheap_runs(|gpu, cheap_runs| {
        let count = gpu.buffer(BufferUsage::UNIFORM_BUFFER | BufferUsage::TRANSFER_DST, &[1_u32]);
        let churner = Churner::new(gpu, UNIFORM, Some(Uniform(count)));
        churner.run_long_after(gpu, cheap_runs, |c, turns| {
            let (source, region) =
                (gpu.source_buffer(&[turns]), [vk::BufferCopy::default().size(4)]);
            unsafe { c.device.cmd_copy_buffer(c.raw, source.raw, count.raw, &region) };
            c.barrier(Access::TRANSFER_WRITE, UNIFORM_READ);
        });
    });
}

#[test]
fn a_long_count_comes_from_the_size_of_a_buffer() {
    cold_and_after_cheap_runs(|gpu, cheap_runs| {
        let count = "layout(binding = 1) readonly buffer Items { uint items[]; };
            #define turns uint(items.length())";
        let items = |turns| Storage(gpu.storage_buffer(&vec![0_u32; turns as usize]));
        let churner = Churner::new(gpu, count, Some(items(1)));
        churner.run_long_after(gpu, cheap_runs, |c, turns| {
            let bindings = gpu.bindings(&[Storage(churner.words), items(turns)]);
            c.bind(&Pipeline { bindings, ..churner.pipeline });
        });
    });
}

#[test]
fn a_new_loop_with_no_bound_starts_small() {
    on_both_interfaces(|gpu| {
        let count = Storage(gpu.storage_buffer(&[TURNS]));
        Churner::new(gpu, STORED, Some(count)).run_long_after(gpu, 0, |_, _| {});
    });
}

/// The buffer still holds a count of one when the loop is planned.
#[test]
fn a_count_that_a_pointer_is_about_to_write_is_no_bound() {
    chains::run_with_each(&[&[SLOW]], || {
        let gpu = &pointers::gpu();
        let usage = BufferUsage::UNIFORM_BUFFER | BufferUsage::SHADER_DEVICE_ADDRESS;
        let count = gpu.buffer(usage, &[1_u32]);
        let store = format!(
            "#version 450
            #extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Count {{ uint turns; }};
            layout(push_constant) uniform Push {{ Count count; }};
            void main() {{ count.turns = {TURNS}u; }}"
        );
        let store =
            gpu.compute_pipeline(&embla_tests::shader::glsl("comp", &store), gpu.bindings(&[]));
        let churner = Churner::new(gpu, UNIFORM, Some(Uniform(count)));
        churner.run_long_after(gpu, 0, |c, _| {
            c.bind(&store);
            c.push(&store, &[gpu.address(count)]);
            c.dispatch([1; 3]);
            c.barrier(Access::COMPUTE_WRITE, UNIFORM_READ);
            c.bind(&churner.pipeline);
        });
    });
}

#[test]
fn a_dispatch_is_cut_in_whole_rounds_of_the_cores() {
    const CORES: u64 = 4;
    chains::run_with_each(&[&[SLOW, ("EMBLA_SIM", "t860")]], || {
        let gpu = &Gpu::embla();
        let churner = Churner::new(gpu, PUSHED, None);
        let run = || gpu.run(|c| churner.record(c, || c.push(&churner.pipeline, &[TURNS])));
        // The first run has a chain that measures the clock.
        run();
        let chains = outlast_a_chain(run);
        let round = chains::total(&chains, "comp_bundles") / u64::from(GROUPS) * CORES;
        assert!(chains.iter().all(|chain| chain["comp_bundles"] % round == 0), "{chains:?}");
    });
}
