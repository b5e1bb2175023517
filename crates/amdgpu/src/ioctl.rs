//! Which code answers each ioctl.

use crate::caller::{Argument, Caller};
use crate::device::Device;
use crate::refusal::{Answer, Refusal};
use crate::uapi::SyncobjArray;
use crate::{info, protocol};

impl Device {
    /// Runs one ioctl on the guest's descriptor `fd`. Its argument is copied in and out as the request's code says.
    pub(crate) fn ioctl(&self, caller: &Caller, request: u32, address: u64, fd: i32) -> Answer {
        const COPIED_IN: u32 = 1 << 30;
        const COPIED_OUT: u32 = 1 << 31;
        let size = request >> 16 & 0x3fff;
        let mut argument =
            Argument(if request & COPIED_IN != 0 { caller.read_slice(address, size)? } else { vec![0; size as usize] });
        let (name, answer) = self.run(caller, request, &mut argument, fd);
        tracing::trace!(name, ?answer, "ioctl");
        if let Err(Refusal { reason: Some(reason), .. }) = &answer {
            self.session.report_once(format!("the device refused {name}: {reason}"));
        }
        answer?;
        if request & COPIED_OUT != 0 { caller.write(address, &argument.0) } else { Ok(()) }
    }

    fn run(&self, caller: &Caller, request: u32, argument: &mut Argument, fd: i32) -> (&'static str, Answer) {
        match (request as u16).to_be_bytes() {
            [b'd', 0x00] => ("VERSION", info::version(caller, argument)),
            [b'd', 0x09] => ("GEM_CLOSE", self.close_buffer(argument.get())),
            [b'd', 0x0c] => ("GET_CAP", info::capability(argument)),
            [b'd', 0x2d] => ("PRIME_HANDLE_TO_FD", self.export_buffer(caller, argument)),
            [b'd', 0x2e] => ("PRIME_FD_TO_HANDLE", self.import_buffer(caller, argument)),
            [b'd', 0x40] => ("GEM_CREATE", self.create_buffer(argument)),
            [b'd', 0x41] => ("GEM_MMAP", self.map_for_cpu(argument)),
            [b'd', 0x42] => ("CTX", self.context(argument)),
            [b'd', 0x43] => ("BO_LIST", self.change_list(caller, argument)),
            [b'd', 0x44] => ("CS", self.submit(caller, argument)),
            [b'd', 0x45] => ("INFO", self.info(caller, argument.get())),
            [b'd', 0x46] => ("GEM_METADATA", self.buffer_metadata(argument)),
            [b'd', 0x47] => ("GEM_WAIT_IDLE", self.wait_for_buffer(argument)),
            [b'd', 0x48] => ("GEM_VA", self.change_address(argument.get())),
            [b'd', 0x49] => ("WAIT_CS", self.wait_for_submission(argument)),
            [b'd', 0x50] => ("GEM_OP", self.buffer_operation(caller, argument.get())),
            // AUTH_MAGIC, SET_CLIENT_CAP, SET_MASTER and DROP_MASTER, with which drivers look for a display.
            [b'd', 0x11 | 0x0d | 0x1e | 0x1f] => ("a display's ioctl", Err(Refusal::NO_DISPLAY)),
            [b'd', 0x51] => ("GEM_USERPTR", Err(Refusal::invalid("the device cannot reach the program's own memory"))),
            [b'd', 0x52] => ("WAIT_FENCES", self.wait_for_fences(caller, argument)),
            [b'd', 0x54] => ("FENCE_TO_HANDLE", self.fence_to_handle(caller, argument)),
            [b'd', 0xbf] => ("SYNCOBJ_CREATE", self.create_syncobj(argument)),
            [b'd', 0xc0] => ("SYNCOBJ_DESTROY", self.destroy_syncobj(argument.get())),
            [b'd', 0xc1] => ("SYNCOBJ_HANDLE_TO_FD", self.export_syncobj(caller, argument)),
            [b'd', 0xc2] => ("SYNCOBJ_FD_TO_HANDLE", self.import_syncobj(caller, argument)),
            [b'd', 0xc3] => ("SYNCOBJ_WAIT", self.wait_binary(caller, argument)),
            [b'd', 0xc4] => ("SYNCOBJ_RESET", self.reset_syncobjs(caller, argument.get())),
            [b'd', 0xc5] => ("SYNCOBJ_SIGNAL", self.signal_syncobjs(caller, argument.get::<SyncobjArray>().into())),
            [b'd', 0xca] => ("SYNCOBJ_TIMELINE_WAIT", self.wait_timeline(caller, argument)),
            [b'd', 0xcb] => ("SYNCOBJ_QUERY", self.query_syncobjs(caller, argument.get())),
            [b'd', 0xcc] => ("SYNCOBJ_TRANSFER", self.transfer_syncobj(argument.get())),
            [b'd', 0xcd] => ("SYNCOBJ_TIMELINE_SIGNAL", self.signal_syncobjs(caller, argument.get())),
            [b'>', 0x03] => ("SYNC_MERGE", self.merge_sync_files(caller, fd, argument)),
            _ if request == protocol::PRESENT => ("a picture", self.present(argument.get())),
            [b'd', number] => ("an ioctl", Err(Refusal::invalid(format!("it has no DRM ioctl {number:#x}")))),
            _ => ("an ioctl", Err(rustix::io::Errno::NOTTY.into())),
        }
    }
}
