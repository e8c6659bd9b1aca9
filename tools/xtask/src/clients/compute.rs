//! The clients that need no window.

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::check::{Checker, RESULT};
use super::install::{self, BOOKWORM, SID, TRIXIE};
use super::launch::Launch;
use super::picture::{HEIGHT, WIDTH};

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

pub(super) fn ncnn(checker: &mut Checker) -> Result<()> {
    let net = Launch::new(install::python()?).fixtures("ncnn").words("net.py");
    let mode = |mode| net.clone().option(mode, RESULT);
    // The numbers reach 4, where 16-bit floats are 0.004 apart.
    for (precision, tolerance) in [("fp32", 1e-4), ("fp16", 0.02)] {
        checker.numbers(&format!("ncnn-{precision}"), &mode(precision), &mode("cpu"), tolerance);
    }
    Ok(())
}

pub(super) fn wgpu(checker: &mut Checker) -> Result<()> {
    let work = Launch::new(install::python()?).fixtures("wgpu").words("work.py");
    let job = |job| work.clone().option(job, RESULT);
    checker.numbers("wgpu-compute", &job("compute"), &job("reference"), 0.0);
    checker.frames("wgpu-frame", &job("frame"));
    Ok(())
}

pub(super) fn llama(checker: &mut Checker) -> Result<()> {
    let root = SID.install()?;
    let program = format!("libexec/{}/llama.cpp-tests/test-backend-ops", install::triplet());
    let mut test = Launch::new(root.program(&program)).words("test -b Vulkan0");
    // It looks for its back ends where Debian would have put them, and then here.
    test.folder = Some(root.library("ggml/backends0"));
    let totals = Regex::new(r"([0-9]+)/([0-9]+) tests passed")?;
    for (operator, cases) in OPERATORS {
        let test = test.clone().option("-o", operator).option("-p", cases);
        checker.report(&format!("llama-{operator}"), &test, |log| {
            let (_, [passed, run]) = totals.captures(log).context("it gave no totals")?.extract();
            let verdict = format!("{passed} of {run} cases match the CPU");
            ensure!(passed == run && run != "0", verdict);
            Ok(verdict)
        });
    }
    Ok(())
}

pub(super) fn ffmpeg(checker: &mut Checker) -> Result<()> {
    let scale = format!("libplacebo=w={WIDTH}:h={HEIGHT}:format=rgba");
    let up = format!("hwupload,{scale}:upscaler=ewa_lanczos,hwdownload");
    // FFmpeg 7's `hwupload` insists on cached memory, so there libplacebo moves the frames.
    let down = format!("libplacebo=format=rgba,format=vulkan,{scale}:downscaler=mitchell");
    for (name, suite, source, filters) in [
        ("ffmpeg-5", BOOKWORM, "s=160x120,format=yuv420p", up),
        ("ffmpeg-7", TRIXIE, "s=480x360,format=nv12", down),
    ] {
        let ffmpeg = Launch::new(suite.install()?.program("bin/ffmpeg")).words(&format!(
            "-init_hw_device vulkan -f lavfi -i testsrc2={source} -vf {filters},format=rgba \
             -frames:v 3 -f rawvideo -pix_fmt rgb24 {RESULT}"
        ));
        checker.frames(name, &ffmpeg);
    }
    Ok(())
}
