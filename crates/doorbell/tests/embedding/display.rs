use crate::kit::*;
use doorbell::{BackendChoice, DisplayBuffer, DisplayFormat, DisplayTiling, Gpu, Span, wgpu};

fn download(gpu: &Gpu, texture: &wgpu::Texture, row_bytes: u32) -> Vec<u8> {
    let host = gpu.device().unwrap();
    let usage = wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ;
    let size = u64::from(row_bytes * texture.height());
    let buffer =
        host.device().create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
    let mut encoder = host.device().create_command_encoder(&Default::default());
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
    encoder.copy_texture_to_buffer(
        texture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
        texture.size(),
    );
    host.queue().submit([encoder.finish()]);
    buffer.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    host.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
    buffer.get_mapped_range(..).unwrap().to_vec()
}

#[test]
fn a_presented_texture_has_the_pixels_that_the_gpu_left_in_the_display_buffer() {
    let gpu = gpu(BackendChoice::Adapter(None));
    gpu.map(Span::new(DATA, 0x4_0000)).unwrap();
    // As halves, these are all normal numbers.
    let words: Vec<u32> = (0..0x1_0000).map(|index| 0x3000_3000 + (index & 0xff) + (index >> 8 << 16)).collect();
    gpu.write(DATA, bytemuck::cast_slice(&words)).unwrap();
    run(&gpu, increment(&mut stream(), DATA, 0x1_0000));
    for tiling in [DisplayTiling::Linear, DisplayTiling::Tiled] {
        for format in [DisplayFormat::Rgba8, DisplayFormat::Bgra8, DisplayFormat::Rgb10A2, DisplayFormat::Rgba16Float] {
            let buffer = DisplayBuffer { address: DATA.into(), width: 192, height: 100, pitch: 0, format, tiling };
            let shown = download(&gpu, &gpu.present(&buffer).unwrap(), 192 * format.bytes() as u32);
            let mut rows = gpu.read_display(&buffer).unwrap();
            assert_eq!(rows[..4], 0x3000_3001u32.to_le_bytes());
            if format == DisplayFormat::Bgra8 {
                rows.chunks_mut(4).for_each(|pixel| pixel.swap(0, 2));
            }
            assert!(shown == rows, "{format:?}, {tiling:?}");
        }
    }
}

#[test]
fn an_impossible_display_buffer_is_an_error() {
    let gpu = gpu(BackendChoice::Cpu);
    let (format, tiling) = (DisplayFormat::Rgba8, DisplayTiling::Tiled);
    for (address, width) in [(CODE, 0), (CODE, u32::MAX), (DATA, 64)] {
        assert!(
            gpu.read_display(&DisplayBuffer { address: address.into(), width, height: 64, pitch: 0, format, tiling })
                .is_err()
        );
    }
}
