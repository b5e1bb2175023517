//! A frontend with a window. Its guest draws a gradient with a compute shader and flips, and each flip is shown with no
//! copy through the CPU.
//!
//! `cargo run --release --example window`

use doorbell::packet::Stream;
use doorbell::{
    BackendChoice, Buffer, Config, DisplayBuffer, DisplayFormat, DisplayTiling, Event, Flip, Generation, Gpu,
    HostDevice,
};
use doorbell::{Queue, Span, Submit, wgpu};
use std::error::Error;
use std::sync::Arc;
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::window::{Window, WindowId};

const SIDE: u32 = 256;
const CODE: u64 = 0x10_0000;
const PIXELS: u64 = 0x20_0000;
const PIXEL_BYTES: u32 = 4 * SIDE * SIDE;

/// Stores `s4 | y << 8 | x` in each pixel of the buffer in s0 to s3.
#[rustfmt::skip]
const GRADIENT: [u32; 9] = [
    0xd746_0000, 0x0401_0c05, // v_lshl_add_u32 v0, s5, 6, v0
    0xd746_0001, 0x0401_1006, // v_lshl_add_u32 v1, s6, 8, v0
    0x3800_0204,              // v_or_b32 v0, s4, v1
    0x3402_0282,              // v_lshlrev_b32 v1, 2, v1
    0xe070_1000, 0x8000_0001, // buffer_store_dword v0, v1, s[0:3], 0 offen
    0xbf81_0000,              // s_endpgm
];

/// What a title would do for one frame.
fn draw_and_flip(gpu: &Gpu) -> doorbell::Result<()> {
    const RAW_DWORDS: u32 = 0x3101_6fac;
    const OPAQUE_HALF_BLUE: u32 = 0xff80_0000;
    let mut stream = Stream::new(Generation::Ps5);
    stream
        .compute_program(CODE, [64, 1, 1], &[PIXELS as u32, 0, PIXEL_BYTES, RAW_DWORDS, OPAQUE_HALF_BLUE])
        .dispatch([SIDE / 64, SIDE, 1]);
    let commands = [Buffer::Host(stream.words()).into()];
    gpu.submit(&Submit { flip: Some(Flip::default()), ..Submit::new(Queue::GRAPHICS, &commands) }).map(drop)
}

struct Screen {
    window: Arc<Window>,
    surface: wgpu::Surface<'static>,
    blitter: wgpu::util::TextureBlitter,
}

struct Frontend {
    device: HostDevice,
    gpu: Gpu,
    screen: Option<Screen>,
    picture: Option<wgpu::Texture>,
    outcome: Result<(), Box<dyn Error>>,
}

impl Frontend {
    fn open(&mut self, events: &ActiveEventLoop) -> Result<(), Box<dyn Error>> {
        let attributes =
            Window::default_attributes().with_title("Doorbell").with_inner_size(PhysicalSize::new(SIDE, SIDE));
        let window = Arc::new(events.create_window(attributes.with_resizable(false))?);
        let surface = self.device.instance().create_surface(window.clone())?;
        let mut config = surface
            .get_default_config(self.device.adapter(), SIDE, SIDE)
            .ok_or("the adapter cannot show this window")?;
        // The guest's pixels are encoded for the display already.
        config.format = config.format.remove_srgb_suffix();
        self.device.with_queue(|| surface.configure(self.device.device(), &config));
        self.screen = Some(Screen {
            window,
            surface,
            blitter: wgpu::util::TextureBlitter::new(self.device.device(), config.format),
        });
        Ok(draw_and_flip(&self.gpu)?)
    }

    fn show(&self) {
        let (Some(screen), Some(picture)) = (&self.screen, &self.picture) else { return };
        let (wgpu::CurrentSurfaceTexture::Success(frame) | wgpu::CurrentSurfaceTexture::Suboptimal(frame)) =
            screen.surface.get_current_texture()
        else {
            return;
        };
        let mut encoder = self.device.device().create_command_encoder(&Default::default());
        let [from, to] = [picture, &frame.texture].map(|texture| texture.create_view(&Default::default()));
        screen.blitter.copy(self.device.device(), &mut encoder, &from, &to);
        self.device.with_queue(|| {
            self.device.queue().submit([encoder.finish()]);
            self.device.queue().present(frame);
        });
    }

    fn stop_on_error(&mut self, events: &ActiveEventLoop, outcome: Result<(), Box<dyn Error>>) {
        if outcome.is_err() {
            self.outcome = outcome;
            events.exit();
        }
    }
}

/// The picture of each flip, or a fault.
type Shown = Result<wgpu::Texture, String>;

impl ApplicationHandler<Shown> for Frontend {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        let opened = self.open(events);
        self.stop_on_error(events, opened);
    }

    fn user_event(&mut self, events: &ActiveEventLoop, shown: Shown) {
        let kept = shown.map(|picture| self.picture = Some(picture));
        self.stop_on_error(events, kept.map_err(Into::into));
        self.screen.iter().for_each(|screen| screen.window.request_redraw());
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::RedrawRequested => self.show(),
            _ => {}
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let events = EventLoop::<Shown>::with_user_event().build()?;
    let (device, window) = (HostDevice::open(None)?, events.create_proxy());
    let mut config = Config::new(Generation::Ps5);
    config.backend = BackendChoice::Device(device.clone());
    let (format, tiling) = (DisplayFormat::Rgba8, DisplayTiling::Linear);
    let buffer = DisplayBuffer { address: PIXELS.into(), width: SIDE, height: SIDE, pitch: 0, format, tiling };
    let gpu = Gpu::with_events(config, move |gpu, event| {
        let shown = match event {
            Event::Flip(_) => gpu.present(&buffer).map_err(|error| error.to_string()),
            Event::Fault(fault) => Err(fault.to_string()),
            _ => return,
        };
        // The window may have closed.
        let _ = window.send_event(shown);
    })?;
    gpu.map(Span::new(CODE, 0x4000))?;
    gpu.map(Span::new(PIXELS, PIXEL_BYTES.into()))?;
    gpu.write(CODE, bytemuck::cast_slice(&GRADIENT))?;

    let mut frontend = Frontend { device, gpu, screen: None, picture: None, outcome: Ok(()) };
    events.run_app(&mut frontend)?;
    frontend.outcome
}
