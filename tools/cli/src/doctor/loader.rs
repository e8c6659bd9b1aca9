//! The Vulkan loader, the driver's library, and the manifests that join them.
//!
//! Source: "Driver Discovery on Linux" in the loader's `docs/LoaderDriverInterface.md`.

use std::collections::HashSet;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ash::vk;

use super::{Finding, fault, list};
use crate::folders::Root;
use crate::library::Library;
use crate::manifest;

const REINSTALL: &str = "remove it, or replace it with `embla install --user` or `--system`";

pub(super) fn examine(root: &Root) -> Vec<Finding> {
    let library = Library::find();
    let mut findings = vec![loader()];
    findings.push(match library.as_ref().map(load) {
        Ok(Ok(path)) => Finding::Good(format!("the driver's library is {}", path.display())),
        Ok(Err(error)) => fault(
            format!("the driver's library does not load: {error:#}"),
            "install Embla again, in the build for this processor and C library",
        ),
        Err(error) => fault(format!("{error:#}"), "install Embla again"),
    });
    findings.extend(manifests(root, library.ok().as_ref()));
    if let Some(name) = env::var_os("EMBLA_SIM").filter(|name| !name.is_empty()) {
        findings.push(fault(
            format!("EMBLA_SIM={name:?} makes the driver offer its model instead of a Mali"),
            "unset EMBLA_SIM",
        ));
    }
    findings
}

fn loader() -> Finding {
    // SAFETY: this is the library that every Vulkan program loads.
    let entry = unsafe { ash::Entry::load() };
    // SAFETY: the call takes no handle.
    match entry.map(|entry| unsafe { entry.try_enumerate_instance_version() }) {
        Ok(version) => {
            let version = version.ok().flatten().unwrap_or(vk::API_VERSION_1_0);
            let (major, minor) = (vk::api_version_major(version), vk::api_version_minor(version));
            let patch = vk::api_version_patch(version);
            Finding::Good(format!("the Vulkan loader is version {major}.{minor}.{patch}"))
        }
        Err(error) => fault(
            format!("there is no working Vulkan loader: {error}"),
            "install libvulkan1 (Debian), vulkan-icd-loader (Arch) or vulkan-loader (Alpine)",
        ),
    }
}

fn load(library: &Library) -> anyhow::Result<PathBuf> {
    let path = library.path()?;
    // SAFETY: the driver runs nothing at load.
    unsafe { libloading::Library::new(&path) }?;
    Ok(path)
}

/// Every manifest that the loader would read for this processor, but for [`manifest::OVERRIDES`].
fn search(root: &Root) -> Vec<PathBuf> {
    let xdg = xdg::BaseDirectories::new();
    let configuration = xdg.config_home.into_iter().chain(xdg.config_dirs).chain(["/etc".into()]);
    let bases = configuration.chain(xdg.data_home).chain(xdg.data_dirs);
    let mut seen = HashSet::new();
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut others = ["aarch64", "arm", "x86_64"].into_iter().filter(|&other| other != ARCH);
        name.ends_with(".json") && !others.any(|other| name.ends_with(&format!(".{other}.json")))
    };
    bases
        .filter_map(|base| root.outside(base.join(manifest::FOLDER)).canonicalize().ok())
        .filter(|folder| seen.insert(folder.clone()))
        .flat_map(|folder| list(&folder))
        .filter(is_ours)
        .collect()
}

fn manifests(root: &Root, current: Option<&Library>) -> Vec<Finding> {
    let (mut findings, mut working) = (Vec::new(), Vec::new());
    for path in search(root) {
        let name = path.display().to_string();
        match manifest::read(&path) {
            Ok(library) if manifest::is_embla(&library) => {
                match check_library(root, &path, &library, current) {
                    Some(problem) => findings.push(fault(format!("{name} {problem}"), REINSTALL)),
                    None => working.push(name),
                }
            }
            Err(error)
                if path.file_name().is_some_and(|it| it.to_string_lossy().contains("embla")) =>
            {
                findings.push(fault(format!("{name} is damaged: {error}"), REINSTALL));
            }
            _ => {}
        }
    }
    match &working[..] {
        [] if findings.is_empty() => findings.push(Finding::Note(
            "the driver is not registered, so only `embla run` uses it; see `embla install`".into(),
        )),
        [] => {}
        [only] => findings.push(Finding::Good(format!("the driver is registered in {only}"))),
        several => findings.push(fault(
            format!("duplicate manifests show the GPU more than once: {}", several.join(", ")),
            "keep one: `embla uninstall --user` and `--system` remove those of `embla install`",
        )),
    }
    if !working.is_empty() {
        findings.extend(overridden());
    }
    findings
}

/// What is wrong with the library that a manifest names.
fn check_library(
    root: &Root,
    manifest: &Path,
    named: &Path,
    current: Option<&Library>,
) -> Option<String> {
    let path = match named.components().count() {
        _ if named.is_absolute() => root.outside(named),
        // A bare name is for the dynamic linker to find.
        1 => {
            // SAFETY: the driver runs nothing at load.
            let loaded = unsafe { libloading::Library::new(named) };
            return loaded.err().map(|error| format!("is stale: {error}"));
        }
        _ => manifest.with_file_name(named),
    };
    match fs::read(&path) {
        Err(error) => Some(format!("is stale: it names {}: {error}", path.display())),
        Ok(bytes) => (*current?.bytes().ok()? != bytes)
            .then(|| format!("is stale: {} is another build than this embla's", path.display())),
    }
}

fn overridden() -> Option<Finding> {
    let (variable, value) =
        manifest::OVERRIDES.into_iter().find_map(|name| Some((name, env::var_os(name)?)))?;
    let is_embla = |path: &PathBuf| manifest::read(path).is_ok_and(|it| manifest::is_embla(&it));
    let includes_us =
        env::split_paths(&value).any(|it| is_embla(&it) || list(&it).iter().any(is_embla));
    let what = format!("{variable}={value:?} hides the registered driver");
    (!includes_us).then(|| fault(what, format!("unset {variable}")))
}
