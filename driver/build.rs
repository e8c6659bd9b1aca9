//! Names the compiler that this build has, so that it never trusts another's cached shaders.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for sources in ["../compiler/src", "../hw/src", "../Cargo.lock", "src/shader/cache.rs"] {
        println!("cargo::rerun-if-changed={sources}");
        hash_tree(Path::new(sources), &mut hasher)?;
    }
    println!("cargo::rustc-env=EMBLA_COMPILER_ID={:016x}", hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_tree(entry, hasher))
}
