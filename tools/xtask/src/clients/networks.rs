//! Whole neural networks, each held to its client's own CPU path or to lavapipe.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::check::{Checker, RESULT};
use super::install::{self, NETWORKS, Root};
use super::launch::Launch;
use crate::process::Run;
use crate::{python, workspace};

const CONVERTER_PACKAGES: [&str; 4] = ["gguf", "huggingface_hub", "ml_dtypes", "safetensors"];
const TIME_LIMIT: Duration = Duration::from_secs(3600);
const PROMPT: &str = "The capital of France is";
const SENTENCE: &str = "The quick brown fox jumps over the lazy dog near the river.";

/// The folder with a network's files, which are fetched and converted once.
fn network(name: &str) -> Result<PathBuf> {
    let networks = workspace::make_folder(workspace::cache()?.join("clients/weights"))?;
    let folder = networks.join(name);
    if !folder.exists() {
        let python = python::environment("clients/converter", &CONVERTER_PACKAGES)?.join("python");
        let script = workspace::root().join("tests/clients/networks/convert.py");
        let unfinished = tempfile::tempdir_in(&networks)?;
        Command::new(python).arg(script).arg(name).arg(unfinished.path()).run()?;
        fs::rename(unfinished.keep(), &folder)?;
    }
    Ok(folder)
}

/// A program of ggml's, whose result is what it prints.
fn ggml_program(root: &Root, path: &str) -> Launch {
    let mut launch = Launch::new(root.program(path)).printing_result();
    launch.folder = Some(root.library("ggml/backends0"));
    launch.time_limit = TIME_LIMIT;
    launch
}

pub(super) fn smollm2(checker: &mut Checker, format: &str) -> Result<()> {
    let complete = ggml_program(&NETWORKS.install()?, "bin/llama-completion")
        .option("-m", network("smollm2")?.join(format!("{format}.gguf")))
        .option("-p", PROMPT)
        .words("-n 24 -c 256 -t 1 -fa off --temp 0 --ignore-eos -no-cnv --no-warmup");
    let ours = complete.clone().words("-ngl 99");
    // The CPU path also quantizes the activations, which in q8_0 tips a near tie between two tokens.
    let reference = match format {
        "q8_0" => ours.clone().env("GGML_VK_VISIBLE_DEVICES", "0"),
        _ => complete.words("-dev none"),
    };
    checker.text(&format!("smollm2-{format}"), &ours, &reference);
    Ok(())
}

pub(super) fn whisper(checker: &mut Checker) -> Result<()> {
    let (root, folder) = (NETWORKS.install()?, network("whisper")?);
    let (speech, linker) = (folder.join("speech.wav"), root.linker()?);
    let mut speak = Command::new(&linker[0]);
    speak.args(&linker[1..]).arg(root.usr("bin/espeak-ng")).arg("--path").arg(root.library(""));
    speak.args(["-v", "en-us", "-w"]).arg(&speech).arg(SENTENCE).run()?;
    let transcribe = ggml_program(&root, "bin/whisper-cli")
        .option("-m", folder.join("f16.bin"))
        .option("-f", speech)
        .words("-ac 256 -t 1 -bs 1 -bo 1 -nfa -nf -nt");
    checker.text("whisper", &transcribe, &transcribe.clone().words("-ng"));
    Ok(())
}

/// `tolerances` are for 32 and 16 bits.
pub(super) fn classify(checker: &mut Checker, name: &str, tolerances: [f32; 2]) -> Result<()> {
    let (mut net, folder) = (Launch::new(install::python()?).fixtures("ncnn"), network(name)?);
    net.time_limit = TIME_LIMIT;
    let mode = |mode| net.clone().words("net.py").option(mode, RESULT).argument(folder.join("net"));
    for (precision, tolerance) in ["fp32", "fp16"].into_iter().zip(tolerances) {
        checker.numbers(&format!("{name}-{precision}"), &mode(precision), &mode("cpu"), tolerance);
    }
    Ok(())
}
