//! An image's texels on the CPU, in rows.

use crate::fault::Cause;
use crate::image::view::View;
use memory::Memory;
use surface::{ComponentSwap, Extent};

impl View {
    /// The size of its first level and layer, in elements.
    fn first_layer(&self) -> Extent {
        Extent { depth: 1, ..self.format.element().cover(self.extent()) }
    }

    /// The elements of its first level and layer, tightly packed, with sample 0 of each. Holes read
    /// zero. Clears that are still only in metadata do not show.
    pub fn read_elements(&self, memory: &Memory) -> Result<Vec<u8>, Cause> {
        let layout = self.image.surface.layout().map_err(|error| Cause::unsupported(error.to_string()))?;
        let (level, layer) = (self.levels.first, self.layers.first);
        let Some(bytes) = layout.spans(level..level + 1, layer..layer + 1).pop() else {
            return Err(Cause::unsupported(format!("reading level {level}, layer {layer} of an image that lacks it")));
        };
        let span = self.image.span(bytes.clone());
        let mut tiled = vec![0; (bytes.end - bytes.start) as usize];
        for mapped in memory.mapped(span) {
            memory.read(mapped.start, &mut tiled[mapped.offsets_from(span.start)])?;
        }
        let (addressing, size) = (layout.addressing(level), self.first_layer());
        let element = usize::from(self.format.element().bytes);
        let mut packed = Vec::with_capacity(size.volume() as usize * element);
        for y in 0..size.height {
            let row = addressing.row(y, layer, 0);
            for x in 0..size.width {
                packed.extend_from_slice(&tiled[row.offset(x) - bytes.start as usize..][..element]);
            }
        }
        Ok(packed)
    }

    /// The same as a picture of RGBA8, for components in the order of `swap`. Values are clamped to
    /// 0 to 1, integers to 0 to 255, and a missing alpha is opaque.
    pub fn read_rgba8(&self, memory: &Memory, swap: ComponentSwap) -> Result<Vec<u8>, Cause> {
        let scale = if self.format.number.is_integer() { 1.0 } else { 255.0 };
        let elements = self.read_elements(memory)?;
        let mut pixels = Vec::with_capacity(4 * self.first_layer().volume() as usize);
        for element in elements.chunks_exact(self.format.element().bytes.into()) {
            let unsupported = || Cause::unsupported(format!("showing {:?} as a picture", self.format));
            let mut pixel = [0, 0, 0, u8::MAX];
            for (component, &output) in
                self.format.decode(element).ok_or_else(unsupported)?.iter().zip(swap.outputs(self.format.data))
            {
                pixel[usize::from(output)] = (component * scale).round() as u8;
            }
            pixels.extend(pixel);
        }
        Ok(pixels)
    }
}
