//! Runs passes, checking and showing the shader after each where that is asked for.

use std::io::{self, Write};

use crate::Error;
use crate::abi::DebugOptions;
use crate::ir::{self, Shader};

/// A shader on its way through the passes.
#[derive(Clone)]
pub(super) struct Runner {
    pub(super) shader: Shader,
    pub(super) debug: DebugOptions,
}

impl Runner {
    pub(super) fn new(shader: Shader, mut debug: DebugOptions) -> Self {
        debug.validate |= cfg!(debug_assertions);
        Self { shader, debug }
    }

    pub(super) fn check(&self, pass: &str) -> Result<(), Error> {
        let size = self.shader.insts.len() as u64;
        Error::check_limit("instructions or more", size, Shader::MAX_INSTS as u64)?;
        if self.debug.print_ir {
            // A failure has nowhere to go.
            let _ = writeln!(io::stderr(), "After {pass}:\n{}", self.shader);
        }
        if self.debug.validate {
            let blame = |invalid| Error::Internal(format!("after {pass}: {invalid}"));
            ir::validate(&self.shader).map_err(blame)?;
        }
        Ok(())
    }
}

/// Runs a pass that says whether it changed the shader, and says so too.
macro_rules! pass {
    ($runner:expr, $pass:ident $(, $argument:expr)*) => {{
        let changed = $pass(&mut $runner.shader $(, $argument)*);
        if changed {
            $runner.check(stringify!($pass))?;
        }
        changed
    }};
}
pub(super) use pass;

/// Runs the rows of one phase of the list in [`super::order`].
macro_rules! passes {
    ($runner:ident, $phase:ident; $(@$label:ident $(
        $([$condition:expr])? $($pass:ident($($argument:expr),*))|* $(=> $cleanup:ident)?;
    )*)*) => {$(
        if $phase == Phase::$label {$(
            if true $(&& $condition)? {
                let changes: &[bool] = &[$(pass!($runner, $pass $(, $argument)*)),*];
                if changes.is_empty() || changes.contains(&true) {
                    $($cleanup($runner)?;)?
                }
            }
        )*}
    )*};
}
pub(super) use passes;
