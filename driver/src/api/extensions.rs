//! The extensions on offer. An extension is listed here only once it works.

use std::ffi::CStr;

use ash::{ext, khr};

/// Whether an extension is enabled on an instance or on a device.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scope {
    Instance,
    Device,
}

macro_rules! extensions {
    ($($scope:ident { $($variant:ident = $vendor:ident::$module:ident,)* })*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Extension {
            $($($variant,)*)*
        }

        const TABLE: &[(Extension, Scope, &CStr, u32)] = &[$($(
            (Extension::$variant, Scope::$scope, $vendor::$module::NAME, $vendor::$module::SPEC_VERSION),
        )*)*];
    };
}

extensions! {
    Instance {
        GetPhysicalDeviceProperties2 = khr::get_physical_device_properties2,
        HeadlessSurface = ext::headless_surface,
        Surface = khr::surface,
        XcbSurface = khr::xcb_surface,
        XlibSurface = khr::xlib_surface,
    }
    Device {
        DriverProperties = khr::driver_properties,
        Maintenance1 = khr::maintenance1,
        StorageBufferStorageClass = khr::storage_buffer_storage_class,
        Swapchain = khr::swapchain,
    }
}

impl Extension {
    pub fn all(scope: Scope) -> impl Iterator<Item = Self> {
        TABLE.iter().filter(move |row| row.1 == scope).map(|row| row.0)
    }

    pub fn named(scope: Scope, name: &CStr) -> Option<Self> {
        Self::all(scope).find(|extension| extension.name() == name)
    }

    pub fn scope(self) -> Scope {
        TABLE[self as usize].1
    }

    pub fn name(self) -> &'static CStr {
        TABLE[self as usize].2
    }

    pub fn revision(self) -> u32 {
        TABLE[self as usize].3
    }
}
