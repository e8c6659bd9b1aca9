//! The programs of `tests/corpus`, as written and after `spirv-opt -O`, against lavapipe.

use embla_tests::corpus::{self, Launch, Workload};
use embla_tests::{Gpu, shader};

fn compare(chosen: fn(&Workload) -> bool) {
    let (lavapipe, embla) = (Gpu::lavapipe(), Gpu::embla());
    for workload in corpus::workloads(1).into_iter().filter(chosen) {
        eprintln!("{}", workload.name);
        let written = workload.spirv();
        let optimized: Vec<_> = written.iter().map(|spirv| shader::optimized(spirv)).collect();
        let reference = workload.run(&lavapipe, &written);
        for form in [written, optimized] {
            workload.assert_agreement(&workload.run(&embla, &form), &reference);
        }
    }
}

#[test]
fn draws_resemble_lavapipes() {
    compare(|workload| matches!(workload.launch, Launch::Draw(_)));
}

#[test]
fn dispatches_agree_with_lavapipes() {
    compare(|workload| matches!(workload.launch, Launch::Dispatch { .. }));
}
