//! The clients that need no window, and whose results we compare.

use anyhow::Result;

use super::check::{Checker, RESULT};
use super::install::{self, BOOKWORM, TRIXIE};
use super::launch::Launch;
use super::picture::{HEIGHT, WIDTH};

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
