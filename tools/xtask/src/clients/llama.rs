//! llama.cpp's `test-backend-ops`, which holds each of ggml's operators to its CPU back end.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use tempfile::NamedTempFile;

use super::check::Checker;
use super::install::{self, SID};
use super::launch::Launch;
use crate::workspace;

/// The operators of Llama- and GPT-like models, each with a pattern that picks its small cases.
const OPERATORS: [(&str, &str); 17] = [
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
    // These three use subgroup operations.
    ("FLASH_ATTN_EXT", r"hsk=(64|128),.*,kv=113,nb=(1|3|32),mask=1,sinks=0,.*type_K=(f16|q8_0),"),
    ("CUMSUM", r"ne=\[(10|127|256|511|2047),5,4,3\]"),
    ("TOP_K", r"ne=\[(7|27|139|1025|2049),[12],[12],[13]\],k=(1|3|7|15),"),
];

/// Ggml rounds more than 512 rows up to a multiple of 512 and checks no bound, so it counts on
/// surplus stores being dropped. The program has no such case of its own.
const ROW_COUNTS: [u32; 3] = [513, 700, 1025];
const COLUMNS: u32 = 33;

/// The m, n and k of a layer of a language model on a prompt of 128 tokens.
const LONG_PRODUCT: [u32; 3] = [2048, 128, 8192];
/// The same for half floats, whose shader needs the most registers.
const HALF_PRODUCT: [u32; 3] = [512, 128, 8192];
const CHEAP_NORMS: u32 = 40;
const LONG_TIME_LIMIT: Duration = Duration::from_secs(1800);

/// One of ggml's types, which stores numbers in blocks.
#[derive(Clone, Copy)]
struct Type {
    number: u32,
    block_length: u32,
    block_bytes: u32,
}

const F32: Type = Type { number: 0, block_length: 1, block_bytes: 4 };
const F16: Type = Type { number: 1, block_length: 1, block_bytes: 2 };
const Q4_0: Type = Type { number: 2, block_length: 32, block_bytes: 18 };

/// One operator on matrices, each given as its columns and rows. The result is of floats.
struct Case {
    operator: &'static str,
    parameters: Vec<u32>,
    result: [u32; 2],
    sources: Vec<(Type, [u32; 2])>,
}

impl Case {
    /// Gives one number for each row.
    fn reduction(operator: &'static str, rows: u32) -> Self {
        Self {
            operator,
            parameters: Vec::new(),
            result: [1, rows],
            sources: vec![(F32, [COLUMNS, rows])],
        }
    }

    fn norm(operator: &'static str, rows: u32) -> Self {
        let epsilon = 1e-6_f32.to_bits();
        Self {
            parameters: vec![epsilon],
            result: [COLUMNS, rows],
            ..Self::reduction(operator, rows)
        }
    }

    fn product(weights: Type, [m, n, k]: [u32; 3]) -> Self {
        let sources = vec![(weights, [k, m]), (F32, [k, n])];
        Self { operator: "MUL_MAT", parameters: Vec::new(), result: [m, n], sources }
    }

    /// A line for `--test-file`. A tensor has its type and four sizes, and a source its strides too.
    fn line(&self, operator: usize) -> String {
        let tensor = |ty: Type, [columns, rows]: [u32; 2]| [ty.number, columns, rows, 1, 1];
        let mut words = [&[operator as u32][..], &tensor(F32, self.result)].concat();
        words.push(self.parameters.len() as u32);
        words.extend(&self.parameters);
        words.push(self.sources.len() as u32);
        for &(ty, [columns, rows]) in &self.sources {
            let row_bytes = columns / ty.block_length * ty.block_bytes;
            words.extend(tensor(ty, [columns, rows]));
            words.extend([ty.block_bytes, row_bytes, row_bytes * rows, row_bytes * rows]);
        }
        words.iter().map(|word| format!("{word} ")).collect::<String>() + "-\n"
    }
}

/// The cases that we add, by check.
fn added_cases() -> [(&'static str, Vec<Case>); 5] {
    let by_rows = |case: fn(_, _) -> Case, operator| {
        ("rows", ROW_COUNTS.map(|rows| case(operator, rows)).into())
    };
    [
        by_rows(Case::norm, "NORM"),
        by_rows(Case::norm, "L2_NORM"),
        by_rows(Case::reduction, "SUM_ROWS"),
        by_rows(Case::reduction, "MEAN"),
        // With subgroups under 8, this product's workgroups overwrite their neighbours' results.
        ("small", vec![Case::product(F32, [32, 8192, 16])]),
    ]
}

/// An operator's number, which differs from one ggml to the next.
fn operator_number(header: &str, operator: &str) -> Result<usize> {
    let (_, operators) = header.split_once("enum ggml_op {").context("ggml.h has no operators")?;
    let mut names = operators.lines().filter_map(|line| line.trim().strip_prefix("GGML_OP_"));
    let position = names.position(|name| name.split([',', ' ']).next() == Some(operator));
    position.with_context(|| format!("ggml.h has no {operator}"))
}

/// The program, and the header that numbers its operators.
struct Tester {
    test: Launch,
    header: String,
}

impl Tester {
    fn new() -> Result<Self> {
        let root = SID.install()?;
        let program = format!("libexec/{}/llama.cpp-tests/test-backend-ops", install::triplet());
        let mut test = Launch::new(root.program(&program)).words("test -b Vulkan0");
        // It looks for its back ends where Debian would have put them, and then here.
        test.folder = Some(root.library("ggml/backends0"));
        Ok(Self { test, header: workspace::read_text(&root.usr("include/ggml.h"))? })
    }

    /// Runs our own cases, in order and on one device.
    fn check(&self, checker: &mut Checker, name: &str, cases: &[Case]) -> Result<()> {
        let mut file = NamedTempFile::new()?;
        for case in cases {
            file.write_all(case.line(operator_number(&self.header, case.operator)?).as_bytes())?;
        }
        let mut operators: Vec<_> = cases.iter().map(|case| case.operator).collect();
        operators.dedup();
        let test =
            self.test.clone().option("-o", operators.join(",")).option("--test-file", file.path());
        checker.report(name, &test, |log| judge(log, cases.len()));
        Ok(())
    }
}

fn judge(log: &str, least_cases: usize) -> Result<String> {
    let totals = Regex::new(r"([0-9]+)/([0-9]+) tests passed")?.captures(log);
    let (_, [passed, run]) = totals.context("it gave no totals")?.extract();
    let verdict = format!("{passed} of {run} cases match the CPU");
    ensure!(passed == run && run.parse::<usize>()? >= least_cases, verdict);
    Ok(verdict)
}

pub(super) fn llama(checker: &mut Checker) -> Result<()> {
    let tester = Tester::new()?;
    for (operator, cases) in OPERATORS {
        let test = tester.test.clone().option("-o", operator).option("-p", cases);
        checker.report(&format!("llama-{operator}"), &test, |log| judge(log, 1));
    }
    for (name, cases) in added_cases() {
        tester.check(checker, &format!("llama-{}-{name}", cases[0].operator), &cases)?;
    }
    Ok(())
}

pub(super) fn half_product(checker: &mut Checker) -> Result<()> {
    let mut tester = Tester::new()?;
    tester.test = tester.test.env("EMBLA_SIM_MHZ", "600");
    tester.test.time_limit = LONG_TIME_LIMIT;
    tester.check(checker, "llama-f16", &[Case::product(F16, HALF_PRODUCT)])
}

/// A product that outlasts the kernel's limit unless it is cut, on a fast chip and on a slow one.
/// Cheap work before it must not make the driver bold.
pub(super) fn long_product(checker: &mut Checker) -> Result<()> {
    let [m, n, k] = LONG_PRODUCT;
    for megahertz in ["800", "200"] {
        let mut tester = Tester::new()?;
        tester.test = tester.test.env("EMBLA_SIM_MHZ", megahertz);
        tester.test.time_limit = LONG_TIME_LIMIT;
        for (name, norms) in [("cold", 0), ("after-norms", CHEAP_NORMS)] {
            let mut cases = Vec::from_iter((1..=norms).map(|rows| Case::norm("NORM", rows)));
            cases.push(Case::product(Q4_0, [m, n, k]));
            tester.check(checker, &format!("llama-long-{megahertz}-{name}"), &cases)?;
        }
    }
    Ok(())
}
