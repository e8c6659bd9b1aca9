//! The clients that need no window, and whose results we compare.

use anyhow::Result;

use super::INTERFACES;
use super::check::{Checker, RESULT};
use super::install::{self, BOOKWORM, Suite, TRIXIE};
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
    let ffmpeg = |suite: Suite, source: &str, filters: &str| -> Result<Launch> {
        Ok(Launch::new(suite.install()?.program("bin/ffmpeg")).words(&format!(
            "-init_hw_device vulkan -f lavfi -i testsrc2={source} -vf {filters},format=rgba \
             -frames:v 3 -f rawvideo -pix_fmt rgb24 {RESULT}"
        )))
    };
    checker.frames("ffmpeg-5", &ffmpeg(BOOKWORM, "s=160x120,format=yuv420p", &up)?);

    // FFmpeg 7 uploads through cached memory. Its `hwdownload` copies the wrong way
    // (`copy_buffer_data` in `hwcontext_vulkan.c`), so libplacebo brings the frames back.
    let (source, down) = ("s=480x360,format=nv12", format!("{scale}:downscaler=mitchell"));
    let ours = ffmpeg(TRIXIE, source, &format!("hwupload,{down}"))?;
    // On lavapipe, `hwupload` gives other pixels in each run.
    let peer = ffmpeg(TRIXIE, source, &down)?;
    for interface in INTERFACES {
        let ours = ours.clone().env("EMBLA_SIM_INTERFACE", interface);
        checker.frames_like(&format!("ffmpeg-7-{interface}"), &ours, &peer);
    }
    Ok(())
}
