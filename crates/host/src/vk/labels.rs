//! Debug labels and object names, for tools such as RenderDoc.
//!
//! Each command buffer opens and closes its own labels. So they nest rightly although work is recorded ahead of an
//! open pass, and although the frontend submits between two of ours.

use std::cell::RefCell;
use std::ffi::CString;
use std::sync::Arc;

use ash::vk::{self, Handle};

use super::owned::Garbage;
use super::{Commands, Device, Owned};

/// The name of a region of commands. Two regions with the same text are still two.
pub(crate) type Label = Arc<str>;

/// The labels that a command buffer has open, outermost first.
pub(super) type OpenLabels = RefCell<Vec<Label>>;

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Device {
    #[inline]
    pub(crate) fn has_labels(&self) -> bool {
        self.debug_utils.is_some()
    }
}

impl<H: Handle + Copy + Into<Garbage>> Owned<H> {
    /// Names an object that no other thread has yet, if there are labels.
    pub(super) fn set_name(&self, name: impl FnOnce() -> String) {
        let Some(debug_utils) = &self.device().debug_utils else { return };
        let name = c_string(&name());
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(self.raw()).object_name(&name);
        // SAFETY: the object is the device's. If the driver has no room for the name, it only goes without.
        let _ = unsafe { debug_utils.set_debug_utils_object_name(&info) };
    }
}

impl Commands<'_> {
    /// Closes and opens labels until those that are open are `wanted`.
    pub(crate) fn set_labels(&self, wanted: &[Label]) {
        let Some(debug_utils) = &self.device.debug_utils else { return };
        let mut open = self.state.labels.borrow_mut();
        let kept = open.iter().zip(wanted).take_while(|(open, wanted)| Arc::ptr_eq(open, wanted)).count();
        for _ in open.drain(kept..) {
            // SAFETY: this command buffer opened it.
            unsafe { debug_utils.cmd_end_debug_utils_label(self.raw) }
        }
        for label in &wanted[kept..] {
            let name = c_string(label);
            // SAFETY: the command only takes a name.
            unsafe {
                debug_utils.cmd_begin_debug_utils_label(self.raw, &vk::DebugUtilsLabelEXT::default().label_name(&name))
            }
            open.push(label.clone());
        }
    }
}
