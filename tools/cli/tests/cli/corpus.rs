//! `embla compile --stats` on the corpus: its figures are true, and none changes unseen.

use embla_hw::isa::{self, Body, LdStWord};
use embla_tests::corpus::{self, Workload};
use embla_tests::{Config, Creation, Executable, Gpu};
use expect_test::expect_file;

use crate::Installation;

const COLUMNS: [&str; 8] =
    ["Instructions", "Bundles", "Quadwords", "Registers", "Threads", "Loops", "Spills", "Fills"];

/// After a change to the compiler, rerun this with `UPDATE_EXPECT=1` and read the file's diff.
#[test]
fn figures_are_those_of_a_pipelines_code_and_of_the_checked_in_file() {
    let gpu = Gpu::inspecting(Config { anisotropy: false, ..Config::default() });
    let embla = Installation::new();
    let mut table = format!("shader\t{}\n", COLUMNS.join("\t").to_lowercase());
    for workload in corpus::workloads(1) {
        let (name, spirv) = (workload.name, workload.spirv());
        let printed = print_stats(&embla, &workload, &spirv);
        let pipeline = workload.prepare(&gpu).pipeline(&spirv, Creation::inspected());
        let executables = gpu.executables(&pipeline);
        assert_eq!(executables.len(), printed.lines().count() - 1, "{name}");
        for (row, executable) in printed.lines().skip(1).zip(&executables) {
            let figures: Vec<u64> = row.split('\t').skip(1).map(|it| it.parse().unwrap()).collect();
            assert_eq!(figures, COLUMNS.map(|column| executable.statistics[column]), "{name}");
            assert_eq!(figures[..3], decoded_sizes(executable), "{name}");
            table += &format!("{name}.{row}\n");
        }
    }
    expect_file![corpus::folder().join("figures.tsv")].assert_eq(&table);
}

fn print_stats(embla: &Installation, workload: &Workload, spirv: &[Vec<u32>]) -> String {
    for (stage, module) in workload.stages().iter().zip(spirv) {
        embla.write(stage, bytemuck::cast_slice(module));
    }
    embla.embla(&format!("compile --stats {}", workload.stages().join(" "))).success()
}

/// Instructions, bundles and quadwords.
fn decoded_sizes(executable: &Executable) -> [u64; 3] {
    let bundles = isa::bundles(&executable.representations["Machine code"]);
    bundles.map(|(_, bundle)| bundle.unwrap()).fold([0; 3], |sums, bundle| {
        let instructions = match bundle.body {
            Body::Alu(alu) => {
                let vectors = [alu.vmul, alu.vadd, alu.vlut].iter().flatten().count();
                vectors + [alu.sadd, alu.smul].iter().flatten().count() + alu.branch.iter().count()
            }
            Body::LoadStore(words) => words.iter().filter(|&&word| word != LdStWord::NOP).count(),
            Body::Texture(_) => 1,
        };
        [sums[0] + instructions as u64, sums[1] + 1, sums[2] + bundle.tag.quadwords() as u64]
    })
}
