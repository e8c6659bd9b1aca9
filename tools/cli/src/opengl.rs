//! OpenGL for `embla run`, through Mesa's Zink.
//!
//! Where Zink cannot start, Mesa draws on the CPU without a word, or the program fails with words
//! of its own. So a context is tried first, in a process of its own.

use std::env;
use std::ffi::{CStr, c_char, c_uint};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use khronos_egl as egl;

use crate::manifest::Environment;
use crate::output::say;

/// `EGL_MESA_platform_surfaceless`, which needs no window system.
const PLATFORM_SURFACELESS: egl::Enum = 0x31dd;
const GL_RENDERER: c_uint = 0x1f01;
const GL_VERSION: c_uint = 0x1f02;
const NO_ZINK: &str = "Mesa's Zink is missing (Debian: libegl-mesa0 and libgl1-mesa-dri), or does \
                       not take this device";

/// What makes Mesa use Zink and nothing else. Source: Mesa's `docs/envvars.rst` and `glxext.c`.
pub(crate) fn zink_alone() -> Environment {
    let set = [
        ("MESA_LOADER_DRIVER_OVERRIDE", "zink"),
        // Without a render node, as on the model, Mesa asks only this one.
        ("GALLIUM_DRIVER", "zink"),
        // An X server without DRI3 will do, since Embla presents for itself.
        ("LIBGL_KOPPER_DRI2", "1"),
        ("__GLX_VENDOR_LIBRARY_NAME", "mesa"),
    ];
    let mut environment = Vec::from(set.map(|(name, value)| (name, Some(value.into()))));
    // With this one, Zink takes only a device that is a CPU.
    environment.push(("LIBGL_ALWAYS_SOFTWARE", None));
    environment
}

/// Gives the version of OpenGL that `program` would get, or says why it would get none.
pub(crate) fn version_for(program: &Command) -> Result<String> {
    let mut trial = Command::new(env::current_exe().context("cannot find this program")?);
    for (name, value) in program.get_envs() {
        match value {
            Some(value) => trial.env(name, value),
            None => trial.env_remove(name),
        };
    }
    let trial = trial.arg("try-opengl").stdin(Stdio::null()).output();
    let trial = trial.context("cannot try OpenGL")?;
    let [version, log] = [&trial.stdout, &trial.stderr].map(|it| String::from_utf8_lossy(it));
    if trial.status.success() {
        return Ok(version.lines().last().unwrap_or_default().to_owned());
    }
    // Mesa's own complaints come first, and the trial's verdict last.
    let mut lines = Vec::from_iter(log.lines().filter(|line| !line.is_empty()));
    lines.dedup();
    let verdict = match lines.last().and_then(|line| line.strip_prefix("embla: ")) {
        Some(verdict) if trial.status.code() == Some(1) => {
            lines.pop();
            verdict.to_owned()
        }
        _ => format!("making a context ended with {}", trial.status),
    };
    bail!("no OpenGL: {verdict}{}", String::from_iter(lines.iter().map(|it| format!("\n  {it}"))))
}

/// Makes a context on Zink, and prints its version.
pub(crate) fn try_context() -> Result<()> {
    // SAFETY: Zink would load the same library.
    unsafe { ash::Entry::load() }
        .ok()
        .context("the Vulkan loader is missing (Debian: libvulkan1)")?;
    // SAFETY: this is the system's EGL, which any program that uses it loads.
    let egl = unsafe { egl::DynamicInstance::<egl::EGL1_5>::load_required() };
    let egl = egl.ok().context("libEGL.so.1 is missing (Debian: libegl1)")?;
    let none = [egl::ATTRIB_NONE];
    // SAFETY: the platform takes no native display but the default.
    let display =
        unsafe { egl.get_platform_display(PLATFORM_SURFACELESS, egl::DEFAULT_DISPLAY, &none) };
    let display = display.ok().context("Mesa's EGL is missing (Debian: libegl-mesa0)")?;
    egl.initialize(display).ok().context(NO_ZINK)?;
    egl.bind_api(egl::OPENGL_API).context("Mesa was built without OpenGL")?;
    // SAFETY: `EGL_KHR_no_config_context` gives the null configuration a meaning.
    let no_config = unsafe { egl::Config::from_ptr(std::ptr::null_mut()) };
    let context = egl.create_context(display, no_config, None, &[egl::NONE]);
    let current = context.and_then(|it| egl.make_current(display, None, None, Some(it)));
    current.context("Zink cannot make a context")?;

    type GetString = unsafe extern "system" fn(c_uint) -> *const c_char;
    let get_string = egl.get_proc_address("glGetString").context("there is no glGetString")?;
    // SAFETY: that is the function's type. With a current context, it gives a static string for
    // either name.
    let [renderer, version] = [GL_RENDERER, GL_VERSION].map(|name| unsafe {
        let get_string = std::mem::transmute::<extern "system" fn(), GetString>(get_string);
        CStr::from_ptr(get_string(name)).to_string_lossy()
    });
    ensure!(renderer.starts_with("zink"), "{NO_ZINK}: {renderer} would draw");
    say(version);
    // Zink's threads must end before the driver is unloaded.
    egl.make_current(display, None, None, None)?;
    Ok(egl.terminate(display)?)
}
