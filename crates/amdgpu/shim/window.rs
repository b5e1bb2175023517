//! What the shim notes of a program's X11 windows. It changes nothing that is sent to the display.

use crate::connection::DEVICE;
use crate::protocol;
use std::ffi::{CStr, c_char, c_int, c_void};

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The next definition of one of libxcb's functions. A library that a driver loaded is not among those that come next.
fn next(name: &CStr) -> *mut c_void {
    const RTLD_NEXT: *mut c_void = std::ptr::without_provenance_mut(usize::MAX);
    const RTLD_NOW: c_int = 2;
    // SAFETY: both names are C strings.
    unsafe {
        let next = dlsym(RTLD_NEXT, name.as_ptr());
        if next.is_null() { dlsym(dlopen(c"libxcb.so.1".as_ptr(), RTLD_NOW), name.as_ptr()) } else { next }
    }
}

/// Only Zink can show OpenGL in a window here, and Mesa has it present only if it is asked for by name. A program with
/// no window keeps radeonsi.
///
/// # Safety
///
/// As for libxcb's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xcb_connect(display: *const c_char, screen: *mut c_int) -> *mut c_void {
    type Connect = unsafe extern "C" fn(*const c_char, *mut c_int) -> *mut c_void;
    type HasError = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: libxcb's functions have these types, and even a failed connection can be asked for its error.
    let (connection, error) = unsafe {
        let connection = std::mem::transmute::<*mut c_void, Connect>(next(c"xcb_connect"))(display, screen);
        (connection, std::mem::transmute::<*mut c_void, HasError>(next(c"xcb_connection_has_error"))(connection))
    };
    if error == 0 && std::env::var_os(protocol::GL_DRIVER).is_some_and(|driver| driver == "radeonsi") {
        // SAFETY: the variable exists, so the C library replaces one pointer and frees nothing that a reader may hold.
        unsafe { std::env::set_var(protocol::GL_DRIVER, "zink") };
    }
    connection
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = present_without_sdma;

/// RADV copies a window's pictures on an SDMA queue, without asking whether there is one, unless it is told not to.
/// Each process tells it, so that the program's own `RADV_DEBUG` does no harm.
extern "C" fn present_without_sdma() {
    let options = std::env::var("RADV_DEBUG").unwrap_or_default();
    if !options.contains("nodma") {
        // SAFETY: this runs before the program's `main`, when it has one thread.
        unsafe { std::env::set_var("RADV_DEBUG", format!("nodma,{options}")) };
    }
}

/// Where in the device file this process has mapped `address`, if it is there.
fn file_offset(address: u64, inode: u64) -> Option<u64> {
    let inode = inode.to_string();
    let number = |digits| u64::from_str_radix(digits, 16).ok();
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    maps.lines().find_map(|line| {
        let [range, _, offset, _, file, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let (start, end) = range.split_once('-')?;
        let within = (number(start)?..number(end)?).contains(&address) && file == inode;
        within.then_some(number(offset)? + address.wrapping_sub(number(start)?))
    })
}

fn tell_present(pixels: *const u8, width: u16, height: u16, bytes: u32) -> Option<c_int> {
    let device = DEVICE.get()?.as_ref()?;
    std::env::var_os(protocol::TELL_PRESENTS)?;
    let offset = file_offset(pixels.addr() as u64, device.identity.1)?;
    let mut picture =
        [offset as u32, (offset >> 32) as u32, width.into(), height.into(), bytes.checked_div(height.into())?, 0];
    // SAFETY: it is the argument that the request has.
    Some(unsafe { device.ioctl(-1, protocol::PRESENT, picture.as_mut_ptr().cast()) })
}

/// Mesa presents by sending the display one of the device's buffers. A large one goes in bands, from the top.
///
/// # Safety
///
/// As for libxcb's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xcb_put_image(
    connection: *mut c_void,
    format: u8,
    drawable: u32,
    context: u32,
    width: u16,
    height: u16,
    x: i16,
    y: i16,
    left_pad: u8,
    depth: u8,
    bytes: u32,
    pixels: *const u8,
) -> u32 {
    type Put = unsafe extern "C" fn(*mut c_void, u8, u32, u32, u16, u16, i16, i16, u8, u8, u32, *const u8) -> u32;
    if (x, y) == (0, 0) {
        tell_present(pixels, width, height, bytes);
    }
    // SAFETY: libxcb's function has this type.
    unsafe {
        let put = std::mem::transmute::<*mut c_void, Put>(next(c"xcb_put_image"));
        put(connection, format, drawable, context, width, height, x, y, left_pad, depth, bytes, pixels)
    }
}
