//! The guest program's environment: it must find Mesa's AMD drivers, and no others.

use crate::protocol;
use crate::session::Options;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Settings by which the user chose a driver for the host. They are not meant for the guest.
const HOST_SETTINGS: [&str; 6] = [
    "VK_ADD_DRIVER_FILES",
    "VK_INSTANCE_LAYERS",
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE",
    "LIBGL_ALWAYS_SOFTWARE",
    "DRI_PRIME",
];

/// The driver manifests in `folder` of each XDG data directory whose names contain `word`, as a search path.
fn manifests(folder: &str, word: &str) -> OsString {
    let listed = std::env::var_os("XDG_DATA_DIRS").unwrap_or_default();
    let roots = std::env::split_paths(&listed).chain(["/usr/local/share", "/usr/share"].map(PathBuf::from));
    let files = roots.filter_map(|root| root.join(folder).read_dir().ok()).flatten().flatten();
    let mut found: Vec<_> = files
        .filter(|file| file.file_name().to_string_lossy().contains(word))
        .filter_map(|file| file.path().canonicalize().ok())
        .collect();
    found.sort();
    found.dedup();
    // An empty list would mean every driver.
    if found.is_empty() {
        format!("no-{word}-driver-is-installed.json").into()
    } else {
        std::env::join_paths(found).unwrap_or_default()
    }
}

pub(crate) fn prepare(command: &mut Command, options: &Options, shim: &str, socket: &Path) {
    let mut preload = OsString::from(shim);
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        preload.extend([":".into(), others]);
    }
    let radv = manifests("vulkan/icd.d", "radeon");
    for name in HOST_SETTINGS {
        command.env_remove(name);
    }
    if options.capture.is_some() {
        command.env(protocol::TELL_PRESENTS, "1");
    }
    command
        .env("LD_PRELOAD", preload)
        .env(protocol::SOCKET, socket)
        .env(protocol::DEVICE_ID, options.chip.device_info().device_id.to_string())
        .env("VK_DRIVER_FILES", &radv)
        .env("VK_ICD_FILENAMES", radv)
        .env("__EGL_VENDOR_LIBRARY_FILENAMES", manifests("glvnd/egl_vendor.d", "mesa"))
        .env("__GLX_VENDOR_LIBRARY_NAME", "mesa")
        .env("NODEVICE_SELECT", "1")
        .env("MESA_VK_IGNORE_CONFORMANCE_WARNING", "true")
        // No display server can import this device's buffers, so Vulkan presents through the CPU.
        .env("MESA_VK_WSI_DEBUG", "sw")
        // Nor can one offer this device to OpenGL. In place of its own GPU, or of llvmpipe, a window gets Zink on RADV.
        .env("LIBGL_DRI3_DISABLE", "1")
        .env("LIBGL_DRI2_DISABLE", "1")
        .env("GALLIUM_DRIVER", "zink");
    if std::env::var_os(protocol::GL_DRIVER).is_none() {
        command.env(protocol::GL_DRIVER, "radeonsi");
    }
}
