//! Picture checks as PNG.

use anyhow::Result;
use doorbell::capture::Check;

/// Tightly packed RGBA8 as a PNG file.
pub fn png((width, height): (u32, u32), rgba: &[u8]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rgba)?;
    writer.finish()?;
    Ok(file)
}

/// Makes `factor` by `factor` pixels of each one.
pub fn enlarge(width: u32, pixels: &[u8], factor: u32) -> Vec<u8> {
    let widen = |row: &[u8]| row.chunks(4).flat_map(|pixel| pixel.repeat(factor as usize)).collect::<Vec<u8>>();
    pixels.chunks(4 * width.max(1) as usize).flat_map(|row| widen(row).repeat(factor as usize)).collect()
}

/// The expected picture in dim grey, with each pixel that is out of tolerance in magenta.
pub fn difference(check: &Check, found: &[u8]) -> Vec<u8> {
    let dim = |&[red, green, blue, _]: &[u8; 4]| {
        let grey = red / 12 + green / 12 + blue / 12;
        [grey, grey, grey, 255]
    };
    let mut pixels: Vec<[u8; 4]> = check.expected.as_chunks().0.iter().map(dim).collect();
    for mismatch in check.mismatches(found) {
        pixels[mismatch.offset / 4] = [255, 0, 255, 255];
    }
    pixels.into_flattened()
}
