//! Finding adapters, and opening one through wgpu-hal with the features that wgpu never asks for.

use std::sync::{Arc, LazyLock};

use ash::vk;
use wgpu::hal::api::Vulkan;

use super::Result;
use super::capabilities::Capabilities;
use super::features::{Features, Properties};
use super::queue::Queue;
use super::quirks::Quirks;
use crate::Error;

/// A GPU, or a software driver, that the host offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// The name that the driver gives it.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it runs on the CPU, as lavapipe does.
    pub is_software: bool,
}

impl AdapterInfo {
    pub(super) fn of(adapter: &wgpu::Adapter) -> Self {
        let info = adapter.get_info();
        Self {
            name: info.name,
            driver: format!("{} {}", info.driver, info.driver_info),
            is_software: info.device_type == wgpu::DeviceType::Cpu,
        }
    }
}

/// The host's Vulkan adapters, best first.
pub fn adapters() -> Vec<AdapterInfo> {
    ranked(&instance()).iter().map(AdapterInfo::of).collect()
}

/// An instance with debug labels, and with no layers of wgpu's choosing: `VK_INSTANCE_LAYERS` enables those.
///
/// It lasts as long as the process, and holds nothing of any guest's. The loader unloads drivers with
/// the last instance, and NVIDIA's no longer loads after some 30 rounds of that.
pub(super) fn instance() -> wgpu::Instance {
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::VULKAN,
            flags: wgpu::InstanceFlags::DEBUG,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        })
    });
    INSTANCE.clone()
}

pub(super) fn ranked(instance: &wgpu::Instance) -> Vec<wgpu::Adapter> {
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::IntegratedGpu => 1,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => 2,
        wgpu::DeviceType::Cpu => 3,
    });
    adapters
}

/// An open device, as wgpu and as Vulkan see it. The raw handles last as long as wgpu's.
pub(super) struct Opened {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub shared_queue: Arc<Queue>,
    pub raw_instance: ash::Instance,
    pub sample_locations: ash::ext::sample_locations::Instance,
    pub raw_adapter: vk::PhysicalDevice,
    pub raw_device: ash::Device,
    pub examined: Examined,
    /// Whether the instance has `VK_EXT_debug_utils`.
    pub has_debug_utils: bool,
}

/// What an adapter that is fit says of itself.
#[derive(Clone)]
pub(super) struct Examined {
    pub features: Features,
    pub properties: Properties,
    pub capabilities: Capabilities,
    pub quirks: Quirks,
}

impl Examined {
    pub(super) fn of(adapter: &wgpu::Adapter) -> Result<Self> {
        let unfit = |lacks| Error::UnfitAdapter { adapter: adapter.get_info().name, lacks };
        // SAFETY: nothing that the hal adapter owns is destroyed here.
        let hal = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(|| unfit("Vulkan"))?;
        let (instance, physical) = (hal.shared_instance(), hal.physical_device_capabilities());
        if physical.properties().api_version.min(instance.instance_api_version()) < vk::API_VERSION_1_3 {
            return Err(unfit("Vulkan 1.3"));
        }
        let (raw_instance, raw_adapter) = (instance.raw_instance(), hal.raw_physical_device());
        let mut features = Features::of(raw_instance, raw_adapter, |name| physical.supports_extension(name));
        for name in hal.required_device_extensions(descriptor(adapter).required_features) {
            if !features.has_extension(name) {
                features.extensions.push(name);
            }
        }
        if let Some(lacks) = features.lacks() {
            return Err(unfit(lacks));
        }
        let properties = Properties::of(raw_instance, raw_adapter, &features);
        let capabilities = Capabilities::of(&features, &properties);
        let quirks = Quirks::of(&properties, |name| physical.supports_extension(name))?;
        Ok(Self { features, properties, capabilities, quirks })
    }
}

/// Opens the best adapter that is fit, of those whose name contains `name` in any case.
pub(super) fn open_best(instance: &wgpu::Instance, name: Option<&str>) -> Result<Opened> {
    let adapters = ranked(instance);
    let wanted = name.unwrap_or_default();
    let mut refusal = None;
    for adapter in &adapters {
        if adapter.get_info().name.to_lowercase().contains(&wanted.to_lowercase()) {
            match open(adapter) {
                Ok(opened) => return Ok(opened),
                Err(error) => refusal = refusal.or(Some(error)),
            }
        }
    }
    Err(refusal.unwrap_or_else(|| match adapters.as_slice() {
        [] => Error::NoAdapter,
        all => Error::NoSuchAdapter {
            wanted: wanted.to_owned(),
            found: all.iter().map(|adapter| adapter.get_info().name).collect(),
        },
    }))
}

fn open(adapter: &wgpu::Adapter) -> Result<Opened> {
    /// The queue family that wgpu uses on every adapter. It has graphics and compute.
    const FAMILY: u32 = 0;
    let mut examined = Examined::of(adapter)?;
    // SAFETY: nothing that the hal adapter owns is destroyed here.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }.expect("a fit adapter is Vulkan's");
    let names: Vec<_> = examined.features.extensions.iter().map(|name| name.as_ptr()).collect();
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(FAMILY).queue_priorities(&[1.0])];
    let device = examined.features.chained(|chain| {
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names)
            .push_next(chain);
        // SAFETY: the adapter reported each of these extensions and features.
        unsafe { hal.shared_instance().raw_instance().create_device(hal.raw_physical_device(), &info, None) }
    })?;
    let (queue, owned) = (Queue::of(&device, FAMILY, 0)?, device.clone());
    // SAFETY: it is called when wgpu's last object has gone, and ours keep wgpu's device alive.
    let destroy = move || unsafe { owned.destroy_device(None) };
    // SAFETY: the device has just been made so.
    unsafe { share_with_wgpu(adapter, examined, (device, queue), destroy) }
}

/// What wgpu is told of a device. A frontend gets the wgpu features that need no more than core Vulkan features.
fn descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    let for_frontends = wgpu::Features::TEXTURE_COMPRESSION_BC
        | wgpu::Features::TEXTURE_FORMAT_16BIT_NORM
        | wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
        | wgpu::Features::FLOAT32_FILTERABLE
        | wgpu::Features::TIMESTAMP_QUERY
        | wgpu::Features::IMMEDIATES;
    wgpu::DeviceDescriptor {
        label: Some("doorbell"),
        required_features: adapter.features() & for_frontends,
        required_limits: adapter.limits(),
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..wgpu::DeviceDescriptor::default()
    }
}

/// Gives wgpu a Vulkan device. `on_release` is called when nothing uses that any more.
///
/// # Safety
/// The device must be this adapter's, with all the extensions and features of `examined`, and last until then.
pub(super) unsafe fn share_with_wgpu(
    adapter: &wgpu::Adapter,
    examined: Examined,
    (raw_device, shared_queue): (ash::Device, Arc<Queue>),
    on_release: impl FnOnce() + Send + Sync + 'static,
) -> Result<Opened> {
    // SAFETY: nothing that the hal adapter owns is destroyed here.
    let hal = unsafe { adapter.as_hal::<Vulkan>() }.expect("a fit adapter is Vulkan's");
    let (instance, descriptor, used) = (hal.shared_instance(), descriptor(adapter), shared_queue.clone());
    let release = Box::new(move || {
        used.release();
        on_release();
    });
    // SAFETY: the device has the extensions that wgpu asked for, and every core and robustness feature that the
    // adapter has, which is more than wgpu would enable.
    let hal_device = unsafe {
        hal.device_from_raw(
            shared_queue.device_for_wgpu(instance.raw_instance()),
            Some(release),
            &examined.features.extensions,
            descriptor.required_features,
            &descriptor.required_limits,
            &descriptor.memory_hints,
            shared_queue.family,
            shared_queue.index,
        )
    }
    .map_err(|error| Error::Driver(error.to_string()))?;
    // SAFETY: the hal device came from this adapter, with the descriptor's features.
    let (device, queue) = unsafe { adapter.create_device_from_hal(hal_device, &descriptor) }
        .map_err(|error| Error::Driver(error.to_string()))?;
    Ok(Opened {
        adapter: adapter.clone(),
        device,
        queue,
        shared_queue,
        sample_locations: ash::ext::sample_locations::Instance::new(instance.entry(), instance.raw_instance()),
        raw_instance: instance.raw_instance().clone(),
        raw_adapter: hal.raw_physical_device(),
        raw_device,
        examined,
        has_debug_utils: instance.extensions().contains(&ash::ext::debug_utils::NAME),
    })
}
