//! llama.cpp's `test-backend-ops`, which holds each of ggml's operators to its CPU back end.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use tempfile::NamedTempFile;

use super::check::Checker;
use super::install::{self, SID};
use super::launch::Launch;
use crate::workspace;

/// The operators of Llama- and GPT-like models, each with a pattern that picks its small cases.
const OPERATORS: [(&str, &str); 14] = [
    ("GET_ROWS", r"type=(f32|f16|q4_0|q8_0|q4_K|q6_K),n=256,m=5,r=4,be1=[17],be2=1,"),
    ("SET_ROWS", r"type_dst=(f32|f16|q8_0),.*ne=\[256,5,1,3\]"),
    ("CPY", r"type_src=f32,type_dst=(f32|f16|q8_0),ne_src=\[256,"),
    ("CONT", r"ne=\[(2,3,5,7|10,10,10,1)\]"),
    ("ADD", r"ne=\[10,"),
    ("MUL", r"ne=\[10,"),
    ("SCALE", r"ne=\[10,"),
    ("RMS_NORM", r"ne=\[(33|64|260),5,4,3\].*eps=0.000001"),
    ("NORM", r"ne=\[(33|64|260),5,4,3\].*eps=0.000001"),
    ("ROPE", r"ne_a=\[(128,32|64,8|80,32),2,1\].*mode=[02],"),
    ("SOFT_MAX", r"ne=\[1[56],1[56],1,[13]\]"),
    ("SWIGLU", r"type=f(16|32)"),
    ("GELU", r"type=f(16|32)"),
    (
        "MUL_MAT",
        r"type_a=(f32|f16|q[45]_[0K]|q6_K|q8_0),type_b=f32,m=16,n=(1|4|9|16),k=256,bs=\[[13],1\]",
    ),
];

/// Ggml rounds more than 512 rows up to a multiple of 512 and checks no bound, so it counts on
/// surplus stores being dropped. The program has no such case of its own.
const ROW_COUNTS: [u32; 3] = [513, 700, 1025];
const COLUMNS: u32 = 33;

/// One operator on matrices of floats, each given as its columns and rows.
struct Case {
    parameters: Vec<u32>,
    result: [u32; 2],
    sources: Vec<[u32; 2]>,
}

impl Case {
    /// A line for `--test-file`. A tensor has its type and four sizes, and a source its strides too.
    fn line(&self, operator: usize) -> String {
        let tensor = |[columns, rows]: [u32; 2]| [0, columns, rows, 1, 1];
        let mut words = [&[operator as u32][..], &tensor(self.result)].concat();
        words.push(self.parameters.len() as u32);
        words.extend(&self.parameters);
        words.push(self.sources.len() as u32);
        for &[columns, rows] in &self.sources {
            words.extend(tensor([columns, rows]));
            words.extend([4, 4 * columns, 4 * columns * rows, 4 * columns * rows]);
        }
        words.iter().map(|word| format!("{word} ")).collect::<String>() + "-\n"
    }
}

/// The cases that we add, by check and operator.
fn added_cases() -> Vec<(&'static str, &'static str, Vec<Case>)> {
    let by_rows = |parameters: &[u32], columns| {
        Vec::from(ROW_COUNTS.map(|rows| Case {
            parameters: parameters.to_vec(),
            result: [columns, rows],
            sources: vec![[COLUMNS, rows]],
        }))
    };
    let epsilon = [1e-6_f32.to_bits()];
    // With subgroups under 8, this product's workgroups overwrite their neighbours' results.
    let product =
        Case { parameters: Vec::new(), result: [32, 8192], sources: vec![[16, 32], [16, 8192]] };
    vec![
        ("rows", "NORM", by_rows(&epsilon, COLUMNS)),
        ("rows", "L2_NORM", by_rows(&epsilon, COLUMNS)),
        ("rows", "SUM_ROWS", by_rows(&[], 1)),
        ("rows", "MEAN", by_rows(&[], 1)),
        ("small", "MUL_MAT", vec![product]),
    ]
}

/// An operator's number, which differs from one ggml to the next.
fn operator_number(header: &str, operator: &str) -> Result<usize> {
    let (_, operators) = header.split_once("enum ggml_op {").context("ggml.h has no operators")?;
    let mut names = operators.lines().filter_map(|line| line.trim().strip_prefix("GGML_OP_"));
    let position = names.position(|name| name.split([',', ' ']).next() == Some(operator));
    position.with_context(|| format!("ggml.h has no {operator}"))
}

pub(super) fn llama(checker: &mut Checker) -> Result<()> {
    let root = SID.install()?;
    let program = format!("libexec/{}/llama.cpp-tests/test-backend-ops", install::triplet());
    let mut test = Launch::new(root.program(&program)).words("test -b Vulkan0");
    // It looks for its back ends where Debian would have put them, and then here.
    test.folder = Some(root.library("ggml/backends0"));
    let totals = Regex::new(r"([0-9]+)/([0-9]+) tests passed")?;
    let mut check = |name: String, test: Launch, least: usize| {
        checker.report(&name, &test, |log| {
            let (_, [passed, run]) = totals.captures(log).context("it gave no totals")?.extract();
            let verdict = format!("{passed} of {run} cases match the CPU");
            ensure!(passed == run && run.parse::<usize>()? >= least, verdict);
            Ok(verdict)
        });
    };
    for (operator, cases) in OPERATORS {
        let test = test.clone().option("-o", operator).option("-p", cases);
        check(format!("llama-{operator}"), test, 1);
    }
    let header = workspace::read_text(&root.usr("include/ggml.h"))?;
    for (name, operator, cases) in added_cases() {
        let (number, mut file) = (operator_number(&header, operator)?, NamedTempFile::new()?);
        file.write_all(String::from_iter(cases.iter().map(|case| case.line(number))).as_bytes())?;
        let test = test.clone().option("-o", operator).option("--test-file", file.path());
        check(format!("llama-{operator}-{name}"), test, cases.len());
    }
    Ok(())
}
