//! Capturing the first device that is given work.

use crate::device::Device;
use crate::refusal::{Answer, Refusal};
use crate::session::Error;
use crate::uapi::Presented;
use doorbell::{DisplayBuffer, DisplayFormat, DisplayTiling};
use std::sync::atomic::Ordering;

impl Device {
    fn start_capture(&self) {
        if let Some(path) = &self.session.options.capture {
            self.session.note(self.gpu.start_capture(path, &self.session.name));
        }
    }

    /// Takes the capture for this device, if no other has.
    pub(crate) fn before_submission(&self) {
        let (options, mut frames) = (&self.session.options, self.captured_frames.lock());
        if options.capture.is_some() && !self.session.is_capture_taken.swap(true, Ordering::Relaxed) {
            *frames = Some(0);
            if options.frames.contains(&0) {
                self.start_capture();
            }
        }
        // Until the program is seen to present, results are checked before any work can overwrite them.
        if *frames == Some(0) {
            self.gpu.capture_results();
        }
    }

    /// Lets the GPU come to rest before the program's next call. A capture can join neighbouring writes only while no
    /// work could write between them, and each call that maps memory records the writes so far.
    pub(crate) fn after_submission(&self) {
        if self.captured_frames.lock().is_some_and(|frame| self.session.options.frames.contains(&frame)) {
            self.session.note(self.gpu.settle());
        }
    }

    /// Ends a frame. The program shows a picture that lies in the device file.
    pub(crate) fn present(&self, Presented { offset, width, height, pitch_bytes, .. }: Presented) -> Answer {
        let address = self.state.lock().buffers.address_of(offset, u64::from(pitch_bytes) * u64::from(height));
        let address = address.ok_or(Refusal::invalid("the picture is in no buffer that the GPU can reach"))?;
        let (wanted, mut frames) = (&self.session.options.frames, self.captured_frames.lock());
        let Some(frame) = &mut *frames else { return Ok(()) };
        if wanted.contains(frame) {
            let (format, tiling) = (DisplayFormat::Bgra8, DisplayTiling::Linear);
            let picture = DisplayBuffer { address, width, height, pitch: pitch_bytes / 4, format, tiling };
            self.session.note(self.gpu.capture_picture(&picture, &format!("frame_{frame}")));
            self.gpu.capture_frame();
        }
        if *frame == *wanted.end() {
            self.session.note(self.gpu.finish_capture());
        }
        *frame += 1;
        if *frame == *wanted.start() {
            self.start_capture();
        }
        Ok(())
    }

    /// Ends every wait, and the capture if there is one.
    pub(crate) fn close(&self) {
        self.state.lock().closed = true;
        self.progress.notify_all();
        let frames = self.captured_frames.lock();
        self.session.note(self.gpu.finish_capture());
        if let Some(presented) = frames.filter(|presented| presented < self.session.options.frames.start()) {
            self.session.note::<()>(Err(Error::TooFewFrames(presented)));
        }
    }
}
