//! Where `embla` keeps files, and how it writes them.
//!
//! Source: the XDG Base Directory Specification.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result};

/// One of the user's base folders: its variable, and its default under the home folder.
pub(crate) struct Base(&'static str, &'static str);

pub(crate) const CACHE: Base = Base("XDG_CACHE_HOME", ".cache");
pub(crate) const CONFIG: Base = Base("XDG_CONFIG_HOME", ".config");
pub(crate) const DATA: Base = Base("XDG_DATA_HOME", ".local/share");
pub(crate) const STATE: Base = Base("XDG_STATE_HOME", ".local/state");

impl Base {
    pub(crate) fn path(&self) -> Result<PathBuf> {
        let Self(variable, default) = self;
        let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let folder = chosen.or_else(|| Some(env::home_dir()?.join(default)));
        folder.with_context(|| format!("there is no home folder: set {variable}"))
    }
}

#[derive(clap::Args)]
pub(crate) struct Root {
    /// Work on the system whose files are under this folder, such as a mounted image
    #[arg(long, value_name = "FOLDER", default_value = "/")]
    root: PathBuf,
}

impl Root {
    /// Our path to a file of that system.
    pub(crate) fn outside(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// That system's path to a file of ours, if it can see it.
    pub(crate) fn inside(&self, path: &Path) -> Option<PathBuf> {
        Some(Path::new("/").join(path.strip_prefix(self.root.canonicalize().ok()?).ok()?))
    }
}

/// Replaces a file in one step that outlasts a power cut. Another process sees the old file or the
/// new, and one that has the old mapped keeps it.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let replace = || -> Result<()> {
        let path = path::absolute(path)?;
        let folder = path.parent().context("it is no file's name")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o644))
            .tempfile_in(folder)?;
        draft.write_all(contents)?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(File::open(folder)?.sync_all()?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Like [`replace`], for a file that is usually right already.
pub(crate) fn refresh(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) { Ok(()) } else { replace(path, contents) }
}
