//! The file through which the Vulkan loader finds the driver.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

const LIBRARY: &str = "libvulkan_embla.so";
/// Only an upper bound. Below 1.1 the loader would not ask the driver for its version.
const API_VERSION: &str = "1.3.0";

/// Writes a manifest for the library beside this program, and gives its path.
///
/// It goes in the user's cache, since it must outlive us and our own folder may be read-only.
pub(crate) fn write_to_cache() -> Result<PathBuf> {
    let library = env::current_exe().context("cannot find this program")?.with_file_name(LIBRARY);
    ensure!(library.is_file(), "{} is missing: build it with `cargo build`", library.display());
    let text = manifest(&library)?;

    // Named after its library, so that two builds can run side by side.
    let mut hasher = DefaultHasher::new();
    library.hash(&mut hasher);
    let folder = cache_folder()?;
    let path = folder.join(format!("icd-{:016x}.json", hasher.finish()));
    let write = || -> Result<()> {
        fs::create_dir_all(&folder)?;
        // A loader in another process must never see it half written.
        let mut draft = NamedTempFile::new_in(&folder)?;
        draft.write_all(text.as_bytes())?;
        draft.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {} (see XDG_CACHE_HOME)", path.display()))?;
    Ok(path)
}

fn manifest(library: &Path) -> Result<String> {
    let path = library.to_str().with_context(|| format!("{} is not UTF-8", library.display()))?;
    let driver = serde_json::json!({ "library_path": path, "api_version": API_VERSION });
    Ok(serde_json::json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string())
}

fn cache_folder() -> Result<PathBuf> {
    let xdg = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = xdg.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches.context("there is no home folder: set XDG_CACHE_HOME")?.join("embla"))
}
