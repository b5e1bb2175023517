use crate::kit::*;
use ash::vk::{self, Handle};
use doorbell::{BackendChoice, DisplayBuffer, DisplayFormat, DisplayTiling, Gpu, PresentTarget, Span, wgpu};

pub fn download(gpu: &Gpu, texture: &wgpu::Texture, row_bytes: u32) -> Vec<u8> {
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

pub fn image_of(texture: &wgpu::Texture) -> u64 {
    // SAFETY: the handle is only read.
    unsafe { texture.as_hal::<wgpu::hal::api::Vulkan>().unwrap().raw_handle() }.as_raw()
}

/// A buffer of 64 by 2 pixels, whose bytes count up from `first`.
pub fn ramp(gpu: &Gpu, first: u8) -> (DisplayBuffer, Vec<u8>) {
    let bytes: Vec<u8> = (0..512).map(|index| first.wrapping_add(index as u8)).collect();
    gpu.map(Span::new(DATA, 0x4000)).unwrap();
    gpu.write(DATA, &bytes).unwrap();
    let (format, tiling) = (DisplayFormat::Rgba8, DisplayTiling::Linear);
    (DisplayBuffer { address: DATA.into(), width: 64, height: 2, pitch: 0, format, tiling }, bytes)
}

/// What `present_to` leaves in an image of the frontend's.
fn presented_to(
    gpu: &Gpu,
    buffer: &DisplayBuffer,
    formats: (wgpu::TextureFormat, vk::Format),
    [width, height]: [u32; 2],
) -> Vec<u8> {
    let host = gpu.device().unwrap();
    let texture = host.device().create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: formats.0,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    // From here on wgpu has it ready to be copied from.
    download(gpu, &texture, 4 * width);
    let (format, layout) = (formats.1.as_raw(), vk::ImageLayout::TRANSFER_SRC_OPTIMAL.as_raw());
    let target = PresentTarget { image: image_of(&texture), format, width, height, layout, wait: None, signal: None };
    // SAFETY: the texture is the device's, and lasts until it has been downloaded.
    unsafe { gpu.present_to(buffer, &target) }.unwrap();
    download(gpu, &texture, 4 * width)
}

#[test]
fn the_frontends_image_gets_the_same_colours_in_any_order_and_with_an_srgb_format() {
    let gpu = gpu(BackendChoice::Adapter(None));
    let (buffer, bytes) = ramp(&gpu, 1);
    let swapped: Vec<u8> = bytes.chunks(4).flat_map(|pixel| [pixel[2], pixel[1], pixel[0], pixel[3]]).collect();
    for (formats, expected) in [
        ((wgpu::TextureFormat::Rgba8Unorm, vk::Format::R8G8B8A8_UNORM), &bytes),
        ((wgpu::TextureFormat::Bgra8Unorm, vk::Format::B8G8R8A8_UNORM), &swapped),
        ((wgpu::TextureFormat::Bgra8UnormSrgb, vk::Format::B8G8R8A8_SRGB), &swapped),
    ] {
        let found = presented_to(&gpu, &buffer, formats, [64, 2]);
        // The host's own sRGB curve may be a step off.
        let slack = u8::from(formats.1 == vk::Format::B8G8R8A8_SRGB);
        assert!(
            found.iter().zip(expected).all(|(found, &expected)| found.abs_diff(expected) <= slack),
            "{formats:?}: {found:?}"
        );
    }
}

#[test]
fn a_picture_is_stretched_over_the_frontends_image() {
    let gpu = gpu(BackendChoice::Adapter(None));
    let (buffer, _) = ramp(&gpu, 0);
    let found = presented_to(&gpu, &buffer, (wgpu::TextureFormat::Rgba8Unorm, vk::Format::R8G8B8A8_UNORM), [128, 1]);
    let reds: Vec<u8> = found.into_iter().step_by(4).collect();
    assert_eq!((&reds[..5], &reds[126..]), (&[0, 1, 3, 5, 7][..], &[251, 252][..]));
}

#[test]
fn a_texture_keeps_its_picture_while_it_is_held_and_then_serves_again() {
    let gpu = gpu(BackendChoice::Adapter(None));
    let (buffer, first_bytes) = ramp(&gpu, 1);
    let first = gpu.present(&buffer).unwrap();
    let (_, second_bytes) = ramp(&gpu, 2);
    let second = gpu.present(&buffer).unwrap();
    assert!(download(&gpu, &first, 256) == first_bytes && download(&gpu, &second, 256) == second_bytes);

    let image = image_of(&first);
    drop(first);
    let third = gpu.present(&buffer).unwrap();
    assert_eq!(image_of(&third), image);
    assert!(download(&gpu, &third, 256) == second_bytes);
    // A texture may outlive its GPU.
    drop(gpu);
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
