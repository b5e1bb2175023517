//! Display buffers as textures and as rows.

use host::wgpu;
use surface::ComponentSwap;

use super::kit::*;

/// The bytes of the first pixel in the last row of a texture that is 64 pixels wide.
fn corner(device: &host::HostDevice, texture: &wgpu::Texture) -> Vec<u8> {
    let row = 64 * texture.format().block_copy_size(None).unwrap();
    let buffer = device.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (row * texture.height()).into(),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() };
    let mut encoder = device.device().create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(
        texture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
        texture.size(),
    );
    device.with_queue(|| device.queue().submit([encoder.finish()]));
    buffer.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    device.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
    buffer.get_mapped_range(..).unwrap()[(row * (texture.height() - 1)) as usize..][..row as usize / 64].to_vec()
}

#[test]
fn a_display_buffer_of_any_depth_is_presented_red_first_with_no_read_back() {
    let cases: [(Code, &[u8]); 3] = [
        (RGBA8_UNORM, &[0, 0, 0xff, 0xff]),
        (Code(9, 0, 50), &[0, 0, 0xf0, 0xff]),
        (Code(12, 7, 71), &[0, 0, 0, 0, 0, 0x3c, 0, 0x3c]),
    ];
    let mut kit = Kit::new();
    let (host, device) = (kit.host.clone().unwrap(), kit.device.clone().unwrap());
    for (format, blue) in cases {
        let picture = Picture::new(FIRST, format, 64, 21);
        kit.paint(picture, floats([1.0, 0.0, 0.0, 1.0])).run().unwrap();
        let (view, fetches) = (kit.texels(picture).unwrap().view, host.statistics().fetches);
        assert_eq!(corner(&device, &host.present(&view, ComponentSwap::Alternate).unwrap()), blue);
        assert_eq!(host.statistics().fetches, fetches);
        assert_eq!(
            view.read_rgba8(kit.rig.memory(), ComponentSwap::Alternate).unwrap(),
            [0, 0, 0xff, 0xff].repeat(64 * 21)
        );
    }
}
