//! The programs of `tests/corpus`, each with inputs that show what it does.
//!
//! A [`Workload`] is plain data, so the benchmarks can give OpenGL the very same inputs.

mod compute;
mod data;
mod graphics;
mod later;
mod run;
mod sheet;

use std::fs;
use std::path::{Path, PathBuf};

use bytemuck::Pod;
pub use data::{Data, Filter, Texture};
pub use run::Prepared;
pub use sheet::{Input, SIZE, Sheet};

use crate::{Picture, shader};

/// Every program. A compute shader's work grows in proportion to `scale`.
pub fn workloads(scale: u32) -> Vec<Workload> {
    let kinds = [graphics::workloads(), compute::workloads(scale), later::workloads(scale)];
    kinds.into_iter().flatten().collect()
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus")
}

pub struct Workload {
    /// Its files' path from [`folder`], without the stage.
    pub name: &'static str,
    pub push: Vec<u32>,
    /// By binding.
    pub data: Vec<Data>,
    pub launch: Launch,
}

pub enum Launch {
    Draw(Sheet),
    Dispatch { groups: [u32; 3], agreement: Agreement },
}

/// How alike two right runs leave the storage buffers and images.
#[derive(Clone, Copy)]
pub enum Agreement {
    Exact,
    /// Floats. Sums may be fused and reordered, so each may be off by this count of terms in units
    /// of the last place. The inputs keep every term's size near 1 or below.
    Close(f32),
    /// Bytes, which may differ by this much.
    Bytes(u8),
    /// Exactly, in what this function makes of them.
    Summary(fn(&[Vec<u32>]) -> Vec<u32>),
}

/// What a workload leaves behind.
pub enum Outcome {
    Picture(Picture),
    /// Each storage buffer and image, in order.
    Storage(Vec<Vec<u32>>),
}

impl Workload {
    fn draw(
        name: &'static str,
        inputs: &'static [Input],
        push: &[&[[f32; 4]]],
        data: Vec<Data>,
    ) -> Self {
        Self { name, push: words(&push.concat()), data, launch: Launch::Draw(Sheet { inputs }) }
    }

    fn dispatch(
        name: &'static str,
        (groups, agreement): ([u32; 3], Agreement),
        push: &[u32],
        data: Vec<Data>,
    ) -> Self {
        Self { name, push: push.to_vec(), data, launch: Launch::Dispatch { groups, agreement } }
    }

    pub fn stages(&self) -> &'static [&'static str] {
        match self.launch {
            Launch::Draw(_) => &["vert", "frag"],
            Launch::Dispatch { .. } => &["comp"],
        }
    }

    /// The text of each stage.
    pub fn glsl(&self) -> Vec<String> {
        let path = |stage| folder().join(format!("{}.{stage}", self.name));
        self.stages().iter().map(|stage| fs::read_to_string(path(stage)).unwrap()).collect()
    }

    /// Each stage as glslang writes it.
    pub fn spirv(&self) -> Vec<Vec<u32>> {
        let stages = self.stages().iter().zip(self.glsl());
        stages.map(|(stage, text)| shader::glsl(stage, &text)).collect()
    }

    #[track_caller]
    pub fn assert_agreement(&self, actual: &Outcome, reference: &Outcome) {
        match (actual, reference, &self.launch) {
            (Outcome::Picture(actual), Outcome::Picture(reference), _) => {
                actual.assert_resembles(reference);
            }
            (
                Outcome::Storage(actual),
                Outcome::Storage(reference),
                Launch::Dispatch { agreement, .. },
            ) => agreement.assert(actual, reference),
            _ => panic!("these are not both outcomes of {}", self.name),
        }
    }
}

impl Agreement {
    #[track_caller]
    fn assert(self, actual: &[Vec<u32>], reference: &[Vec<u32>]) {
        let flat = |buffers: &[Vec<u32>]| match self {
            Self::Summary(summary) => summary(buffers),
            _ => buffers.concat(),
        };
        let (actual, reference) = (flat(actual), flat(reference));
        assert_eq!(actual.len(), reference.len());
        for (index, (&actual, &expected)) in actual.iter().zip(&reference).enumerate() {
            assert!(self.allows(actual, expected), "word {index}: {actual:#x}, not {expected:#x}");
        }
    }

    fn allows(self, actual: u32, expected: u32) -> bool {
        match self {
            _ if actual == expected => true,
            Self::Close(terms) => {
                let [actual, expected] = [actual, expected].map(f32::from_bits);
                (actual - expected).abs() <= terms * f32::EPSILON * expected.abs().max(1.0)
            }
            Self::Bytes(slack) => {
                let mut pairs = actual.to_le_bytes().into_iter().zip(expected.to_le_bytes());
                pairs.all(|(actual, expected)| actual.abs_diff(expected) <= slack)
            }
            Self::Exact | Self::Summary(_) => false,
        }
    }
}

fn words<T: Pod>(values: &[T]) -> Vec<u32> {
    bytemuck::cast_slice(values).to_vec()
}
