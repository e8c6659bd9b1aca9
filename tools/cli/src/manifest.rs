//! The files and variables through which the Vulkan loader finds the driver.
//!
//! Source: the loader's `docs/LoaderDriverInterface.md`.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::folders;
use crate::library::{self, Library};

/// Where the loader looks, under each of its base folders.
pub(crate) const FOLDER: &str = "vulkan/icd.d";
/// Either replaces the loader's search. Loaders before 1.3.207 know only the second.
pub(crate) const OVERRIDES: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];
/// Only an upper bound. Below 1.1 the loader would not ask the driver for its version.
const API_VERSION: &str = "1.4.0";

/// Variables to set, or with no value to remove.
pub(crate) type Environment = Vec<(&'static str, Option<OsString>)>;

/// What gives a program this driver and no other.
pub(crate) fn this_driver_alone() -> Result<Environment> {
    let manifest = write_to_cache(&Library::find()?.path()?)?;
    let drivers = env::join_paths([&manifest])
        .with_context(|| format!("the loader cannot be given {}", manifest.display()))?;
    let other_choices =
        ["VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"];
    let mut environment = Vec::from(OVERRIDES.map(|name| (name, Some(drivers.clone()))));
    environment.extend(other_choices.map(|name| (name, None)));
    Ok(environment)
}

/// It goes in the user's cache, since it must outlive us and our own folder may be read-only.
fn write_to_cache(library: &Path) -> Result<PathBuf> {
    // Named after its library, so that two builds can run side by side.
    let mut hasher = DefaultHasher::new();
    library.hash(&mut hasher);
    let path = folders::cache()?.join(format!("embla/icd-{:016x}.json", hasher.finish()));
    folders::refresh(&path, text(library)?.as_bytes()).context("see XDG_CACHE_HOME")?;
    Ok(path)
}

pub(crate) fn text(library: &Path) -> Result<String> {
    let path = library.to_str().with_context(|| format!("{} is not UTF-8", library.display()))?;
    let driver = serde_json::json!({ "library_path": path, "api_version": API_VERSION });
    Ok(format!("{:#}\n", serde_json::json!({ "file_format_version": "1.0.0", "ICD": driver })))
}

/// The library that a manifest names.
pub(crate) fn read(path: &Path) -> Result<PathBuf> {
    let manifest: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
    Ok(manifest["ICD"]["library_path"].as_str().context("it names no library")?.into())
}

pub(crate) fn is_embla(library: &Path) -> bool {
    let name = library.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(library::STEM.as_bytes())
}
