//! Drawing at a higher resolution: see [`Config::resolution_scale`](crate::Config::resolution_scale).

use crate::{Gpu, Result, Span};

impl Gpu {
    /// Says whether the render targets that start in `span` keep the guest's resolution, from the next work that runs.
    pub fn set_scale_exempt(&self, span: Span, is_exempt: bool) {
        if let Some(backend) = self.inner.host.backend() {
            backend.set_scale_exempt(span, is_exempt);
        }
    }

    /// Finds the render target that a picture was scaled down from, if one still holds it, and gives its pixels. Both
    /// are in rows, with four bytes a pixel. It waits for the GPU, and is meant for tools: a frontend [presents](Self::present).
    pub fn scaled_original(&self, size: [u32; 2], pixels: &[u8]) -> Result<Option<Vec<u8>>> {
        let _signals = self.defer_signals();
        self.inner.host.backend().map_or(Ok(None), |backend| Ok(backend.scaled_original(size, pixels)?))
    }
}
