//! Showing a display buffer.

use crate::error::{Error, Result};
use crate::gpu::Gpu;
use cp::Generation;
use cp::image::{Image, Run, View};
use cp::memory::GuestAddress;
use surface::{ComponentSwap, DataFormat, Extent, Format, NumberFormat, Surface, Tiler, Tiling};

/// The pixels of a display buffer, with components named from the lowest bits up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayFormat {
    /// 8 bits each.
    Rgba8,
    /// The same, with red and blue exchanged.
    Bgra8,
    /// 10 bits each, and 2 of alpha.
    Rgb10A2,
    /// The same, with red and blue exchanged.
    Bgr10A2,
    /// A 16-bit float each.
    Rgba16Float,
}

/// The order of a display buffer's pixels in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DisplayTiling {
    /// In rows.
    Linear,
    /// As the console's display reads them: tile mode 10 on GCN, with 16 pipes on a PS4 Pro, and 64KB_R_X on RDNA.
    Tiled,
}

/// A picture in guest memory, as a title registers it with its video port.
///
/// ```
/// use doorbell::{BackendChoice, Config, DisplayBuffer, DisplayFormat, DisplayTiling, Generation, Gpu, Span};
///
/// let mut config = Config::new(Generation::Ps5);
/// config.backend = BackendChoice::Cpu;
/// let gpu = Gpu::new(config)?;
/// gpu.map(Span::new(0x10_0000, 4 * 64 * 64))?;
/// gpu.write(0x10_0000, &[10, 20, 30, 255])?;
///
/// let (format, tiling) = (DisplayFormat::Rgba8, DisplayTiling::Linear);
/// let display = DisplayBuffer { address: 0x10_0000.into(), width: 64, height: 64, pitch: 0, format, tiling };
/// assert_eq!(gpu.read_display(&display)?[..4], [10, 20, 30, 255]);
/// # Ok::<(), doorbell::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DisplayBuffer {
    /// Where it starts.
    pub address: GuestAddress,
    /// Its width in pixels.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// The distance between rows, in pixels, or 0 for the least that fits. RDNA's tiled buffers have none.
    pub pitch: u32,
    /// Its pixels.
    pub format: DisplayFormat,
    /// Their order.
    pub tiling: DisplayTiling,
}

impl DisplayFormat {
    /// The size of a pixel.
    pub fn bytes(self) -> usize {
        self.parts().0.element().bytes.into()
    }

    fn parts(self) -> (Format, ComponentSwap) {
        let format = match self {
            Self::Rgba8 | Self::Bgra8 => Format::new(DataFormat::D8_8_8_8, NumberFormat::Unorm),
            Self::Rgb10A2 | Self::Bgr10A2 => Format::new(DataFormat::D2_10_10_10, NumberFormat::Unorm),
            Self::Rgba16Float => Format::new(DataFormat::D16_16_16_16, NumberFormat::Float),
        };
        (
            format,
            if matches!(self, Self::Bgra8 | Self::Bgr10A2) {
                ComponentSwap::Alternate
            } else {
                ComponentSwap::Standard
            },
        )
    }
}

/// Presenting. Each call shows the results of all the work that has run, so make it when the buffer's flip arrives.
impl Gpu {
    fn view(&self, buffer: &DisplayBuffer) -> Result<(View, ComponentSwap)> {
        const GCN_LINEAR: u32 = 8;
        const GCN_DISPLAY: u32 = 10;
        const GCN_PITCH_ALIGNMENT: u32 = 64;
        const RDNA_64KB_R_X: u32 = 27;
        let ((format, swap), tiled) = (buffer.format.parts(), buffer.tiling == DisplayTiling::Tiled);
        let impossible = |cause| Error::invalid(format!("{buffer:?} is impossible: {cause}"));
        let tiling = match self.guest().tiler() {
            Tiler::Gfx7(tables) => {
                let tables = if self.guest().generation == Generation::Neo { tables.neo() } else { tables };
                let least =
                    buffer.width.min(Surface::MAX_SIDE).next_multiple_of(GCN_PITCH_ALIGNMENT << u32::from(tiled));
                let pitch = if buffer.pitch == 0 { least } else { buffer.pitch };
                tables.mode(if tiled { GCN_DISPLAY } else { GCN_LINEAR }, format.element(), 1, pitch).map(Tiling::Gfx7)
            }
            tiler if tiled => tiler.swizzled(RDNA_64KB_R_X, 0, 0),
            tiler => tiler.swizzled(0, 0, buffer.pitch),
        };
        let surface =
            Surface::flat(format.element(), Extent::new(buffer.width, buffer.height, 1), tiling.map_err(impossible)?);
        surface.layout().map_err(impossible)?;
        let image = Image::new(buffer.address, surface);
        self.inner.memory.require_mapped(image.address.span(1))?;
        Ok((View { image, format, levels: Run::one(0), layers: Run::one(0), metadata: None }, swap))
    }

    /// The buffer's pixels in tightly packed rows, in its own format. It needs no device.
    pub fn read_display(&self, buffer: &DisplayBuffer) -> Result<Vec<u8>> {
        let _signals = self.defer_signals();
        Ok(self.view(buffer)?.0.read_elements(&self.inner.memory)?)
    }

    /// A texture of the [`device`](Self::device) with the buffer's picture: `Rgba8Unorm`, `Rgb10a2Unorm` or
    /// `Rgba16Float`. Nothing passes through the CPU, and the call does not wait for the GPU. Whatever is submitted to
    /// the device's queue afterwards can sample it or copy from it. It comes from a pool, and goes back when it is dropped.
    #[cfg(feature = "host")]
    pub fn present(&self, buffer: &DisplayBuffer) -> Result<crate::wgpu::Texture> {
        let backend = self.inner.host.backend().ok_or(host::Error::NoAdapter)?;
        let _signals = self.defer_signals();
        let (view, swap) = self.view(buffer)?;
        Ok(backend.present(&view, swap)?)
    }

    /// Draws the buffer's picture over an image of the frontend's, such as one of its swapchain's. That is one pass and
    /// one submission, and the call does not wait for the GPU.
    ///
    /// # Safety
    /// The target's handles belong to the [`device`](Self::device), are as the target says, and last until the work has
    /// finished.
    #[cfg(feature = "host")]
    pub unsafe fn present_to(&self, buffer: &DisplayBuffer, target: &crate::PresentTarget) -> Result<()> {
        let backend = self.inner.host.backend().ok_or(host::Error::NoAdapter)?;
        let _signals = self.defer_signals();
        let (view, swap) = self.view(buffer)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { backend.present_to(&view, swap, target) }?)
    }
}
