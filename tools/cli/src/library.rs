//! The driver's library that belongs with this `embla`.

use std::borrow::Cow;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::folders;

/// How the name of every build and copy of the library starts.
pub(crate) const STEM: &str = "libvulkan_embla";

#[cfg(feature = "bundled")]
const BUNDLED: Option<&[u8]> = Some(include_bytes!(env!("EMBLA_BUNDLED_LIBRARY")));
#[cfg(not(feature = "bundled"))]
const BUNDLED: Option<&[u8]> = None;

pub(crate) enum Library {
    /// Inside this program, since `cargo install` installs nothing else.
    Bundled(&'static [u8]),
    /// Beside this program, as Cargo leaves it.
    Built(PathBuf),
    /// In `lib/embla` beside this program's `bin`, where upgrades replace it.
    Packaged(PathBuf),
}

impl Library {
    pub(crate) fn find() -> Result<Self> {
        if let Some(bytes) = BUNDLED {
            return Ok(Self::Bundled(bytes));
        }
        let program = env::current_exe().context("cannot find this program")?;
        let name = format!("{STEM}.so");
        let built = program.with_file_name(&name);
        let packaged = program.ancestors().nth(2).map(|prefix| prefix.join("lib/embla").join(name));
        match packaged {
            _ if built.is_file() => Ok(Self::Built(built)),
            Some(packaged) if packaged.is_file() => Ok(Self::Packaged(packaged)),
            _ => bail!(
                "{} is missing: build it with `cargo build`, or give `cargo install` the flag \
                 `--features bundled`",
                built.display()
            ),
        }
    }

    /// A file that can be loaded. A bundled library is unpacked in the user's cache.
    pub(crate) fn path(&self) -> Result<PathBuf> {
        match self {
            Self::Built(path) | Self::Packaged(path) => Ok(path.clone()),
            Self::Bundled(bytes) => {
                let name = format!("embla/{STEM}-{}.so", env!("CARGO_PKG_VERSION"));
                let path = folders::cache()?.join(name);
                folders::refresh(&path, bytes).context("see XDG_CACHE_HOME")?;
                Ok(path)
            }
        }
    }

    pub(crate) fn bytes(&self) -> Result<Cow<'static, [u8]>> {
        match self {
            Self::Bundled(bytes) => Ok(Cow::Borrowed(bytes)),
            Self::Built(path) | Self::Packaged(path) => {
                let bytes = fs::read(path);
                Ok(bytes.with_context(|| format!("cannot read {}", path.display()))?.into())
            }
        }
    }
}
