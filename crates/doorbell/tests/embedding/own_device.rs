//! A frontend that makes its own device, and watches what Doorbell calls on it.

use crate::display::{download, image_of, ramp};
use crate::kit::*;
use ash::vk::{self, Handle};
use doorbell::{BackendChoice, DeviceNeeds, Gpu, HostDevice, PresentTarget, Queue, Semaphore, Span};
use parking_lot::{Mutex, MutexGuard};
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, OnceLock};

// SAFETY: it loads the system's Vulkan loader.
static ENTRY: LazyLock<ash::Entry> = LazyLock::new(|| unsafe { ash::Entry::load() }.unwrap());
static GET_DEVICE_PROC_ADDR: OnceLock<vk::PFN_vkGetDeviceProcAddr> = OnceLock::new();
/// The labels and names that Doorbell has given. Each test holds `TURN` while it has a device.
static CALLS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static TURN: Mutex<()> = Mutex::new(());

fn note(kind: &str, text: *const c_char) {
    // SAFETY: Vulkan's names end with a NUL.
    CALLS.lock().push(format!("{kind} {}", unsafe { CStr::from_ptr(text) }.to_str().unwrap()));
}

extern "system" fn begin_label(_: vk::CommandBuffer, label: &vk::DebugUtilsLabelEXT<'_>) {
    note("begin", label.p_label_name);
}

extern "system" fn end_label(_: vk::CommandBuffer) {
    CALLS.lock().push("end".into());
}

extern "system" fn set_name(_: vk::Device, info: &vk::DebugUtilsObjectNameInfoEXT<'_>) -> vk::Result {
    note(&format!("{:?}", info.object_type), info.p_object_name);
    vk::Result::SUCCESS
}

unsafe extern "system" fn get_device_proc_addr(device: vk::Device, name: *const c_char) -> *const () {
    // SAFETY: these are the caller's arguments to the same function.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkCmdBeginDebugUtilsLabelEXT" => begin_label as _,
            b"vkCmdEndDebugUtilsLabelEXT" => end_label as _,
            b"vkSetDebugUtilsObjectNameEXT" => set_name as _,
            _ => GET_DEVICE_PROC_ADDR.wait()(device, name).map_or(std::ptr::null(), |function| function as _),
        }
    }
}

unsafe extern "system" fn get_instance_proc_addr(instance: vk::Instance, name: *const c_char) -> *const () {
    // SAFETY: as above.
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"vkGetDeviceProcAddr" => get_device_proc_addr as _,
            _ => ENTRY.get_instance_proc_addr(instance, name).map_or(std::ptr::null(), |function| function as _),
        }
    }
}

fn instance(extensions: &[&CStr]) -> (ash::Instance, vk::PhysicalDevice) {
    // NVIDIA's driver cannot be unloaded and loaded again often, and this keeps it loaded.
    doorbell::adapters();
    let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let info = vk::InstanceCreateInfo::default().application_info(&application).enabled_extension_names(&names);
    // SAFETY: the description is complete.
    unsafe {
        let instance = ENTRY.create_instance(&info, None).unwrap();
        GET_DEVICE_PROC_ADDR.get_or_init(|| instance.fp_v1_0().get_device_proc_addr);
        let adapter = instance.enumerate_physical_devices().unwrap()[0];
        (instance, adapter)
    }
}

fn needs_of((instance, adapter): &(ash::Instance, vk::PhysicalDevice)) -> Result<DeviceNeeds, doorbell::HostError> {
    // SAFETY: each test destroys its instance last.
    unsafe { DeviceNeeds::of(get_instance_proc_addr as _, instance.handle().as_raw(), adapter.as_raw()) }
}

struct Frontend {
    instance: ash::Instance,
    device: ash::Device,
    needs: Option<DeviceNeeds>,
    _turn: MutexGuard<'static, ()>,
}

impl Frontend {
    fn new() -> Self {
        let turn = TURN.lock();
        CALLS.lock().clear();
        let made = instance(&[&DeviceNeeds::INSTANCE_EXTENSIONS[..], &[ash::ext::debug_utils::NAME]].concat());
        let needs = needs_of(&made).unwrap();
        let names: Vec<_> = needs.extensions().iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        info.p_next = needs.features();
        // SAFETY: the adapter has all that Doorbell asks for.
        let device = unsafe { made.0.create_device(made.1, &info, None) }.unwrap();
        Self { instance: made.0, device, needs: Some(needs), _turn: turn }
    }

    fn adopt(&self, family: u32) -> Result<HostDevice, doorbell::HostError> {
        // SAFETY: the device was made so, and each test drops its frontend last.
        unsafe { self.needs.as_ref().unwrap().adopt(self.device.handle().as_raw(), family, 0) }
    }

    fn gpu(&self, debug_labels: bool) -> Gpu {
        let mut config = config(BackendChoice::Device(self.adopt(0).unwrap()));
        config.debug_labels = debug_labels;
        let gpu = Gpu::new(config).unwrap();
        load_code(&gpu);
        gpu.map(Span::new(DATA, 0x4000)).unwrap();
        gpu
    }

    fn timeline(&self) -> vk::Semaphore {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the description is complete.
        unsafe { self.device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None) }.unwrap()
    }

    fn signal(&self, semaphore: vk::Semaphore, value: u64) {
        // SAFETY: the semaphore is the device's.
        unsafe { self.device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(value)) }
            .unwrap();
    }

    fn value(&self, semaphore: vk::Semaphore) -> u64 {
        // SAFETY: as above.
        unsafe { self.device.get_semaphore_counter_value(semaphore) }.unwrap()
    }

    fn destroy(&self, semaphore: vk::Semaphore) {
        // SAFETY: as above, and the work that uses it has finished.
        unsafe { self.device.destroy_semaphore(semaphore, None) }
    }
}

impl Drop for Frontend {
    fn drop(&mut self) {
        self.needs = None;
        // SAFETY: all that used them has gone. Validation says so if Doorbell has left any object behind.
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

#[test]
fn guest_work_runs_on_the_frontends_device_which_is_then_the_frontends_again() {
    let frontend = Frontend::new();
    for _ in 0..2 {
        let gpu = frontend.gpu(false);
        assert_eq!(gpu.device().unwrap().raw_handles().device, frontend.device.handle().as_raw());
        assert!(frontend.adopt(0).unwrap_err().to_string().contains("adopted already"));
        run(&gpu, increment(&mut stream(), DATA, 64));
        assert_eq!(gpu.read_value::<[u32; 2]>(DATA + 252).unwrap(), [1, 0]);
    }
    assert!(frontend.adopt(99).unwrap_err().to_string().contains("no such queue"));
    // wgpu names its own objects, and its semaphore without saying so.
    let ours: Vec<_> =
        CALLS.lock().extract_if(.., |call| !call.contains("wgpu") && !call.starts_with("SEMAPHORE")).collect();
    assert_eq!(ours, [""; 0]);
}

#[test]
fn an_instance_that_lacks_an_extension_is_refused() {
    let made = instance(&[]);
    assert!(needs_of(&made).err().unwrap().to_string().contains("VK_KHR_surface"));
    // SAFETY: nothing uses it.
    unsafe { made.0.destroy_instance(None) };
}

#[test]
fn presenting_waits_for_one_semaphore_and_signals_another_and_timestamps_see_the_wait() {
    let frontend = Frontend::new();
    let (gpu, semaphores) = (frontend.gpu(false), [frontend.timeline(), frontend.timeline()]);
    let (buffer, _) = ramp(&gpu, 1);
    let texture = gpu.present(&buffer).unwrap();
    let (_, bytes) = ramp(&gpu, 9);
    let times = DATA + 0x1000;
    run(&gpu, stream().timestamp(times));

    let [wait, signal] = semaphores.map(|semaphore| Some(Semaphore { handle: semaphore.as_raw(), value: 7 }));
    let (format, layout) = (vk::Format::R8G8B8A8_UNORM.as_raw(), vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL.as_raw());
    let target = PresentTarget { image: image_of(&texture), format, width: 64, height: 2, layout, wait, signal };
    // SAFETY: the handles are the device's, and last until the texture has been downloaded.
    unsafe {
        assert!(gpu.present_to(&buffer, &PresentTarget { format: vk::Format::D16_UNORM.as_raw(), ..target }).is_err());
        gpu.present_to(&buffer, &target).unwrap();
    }
    // The command processor is done with this timestamp at once, and the GPU only once it may go on.
    let stamped = submit(&gpu, Queue::GRAPHICS, stream().timestamp(times + 8).label(DATA + 0x3000, 1));
    until(|| gpu.read_value::<u32>(DATA + 0x3000).unwrap() == 1);
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(frontend.value(semaphores[1]), 0);
    frontend.signal(semaphores[0], 7);

    gpu.wait(stamped).unwrap();
    let [first, second] = gpu.read_value::<[u64; 2]>(times).unwrap();
    assert!(second - first >= 95 * u64::from(gpu.guest().clock_khz));
    assert!(download(&gpu, &texture, 256) == bytes);
    assert_eq!(frontend.value(semaphores[1]), 7);
    semaphores.into_iter().for_each(|semaphore| frontend.destroy(semaphore));
}

#[test]
fn a_debugger_sees_the_guests_markers_with_numbered_work_and_its_programs_inside() {
    let frontend = Frontend::new();
    let (gpu, mut stream) = (frontend.gpu(true), stream());
    stream.nop(0, &[0x6875_0001, u32::from_le_bytes(*b"shad"), u32::from_le_bytes(*b"ows\0")]);
    increment(increment(&mut stream, DATA, 64), DATA, 64).nop(0, &[0x6875_0002]);
    run(&gpu, increment(&mut stream, DATA, 64));

    let (calls, hash) = (CALLS.lock().clone(), format!("{:016x}", program_hash()));
    assert!(calls.contains(&format!("PIPELINE {hash}")), "{calls:?}");
    let position =
        |number: u32| calls.iter().rposition(|call| *call == format!("begin dispatch:{number} {hash}")).unwrap();
    assert_eq!(calls[position(0) - 1], "begin shadows");
    assert_eq!(calls[position(1) + 1..position(2)], ["end", "end"], "{calls:?}");
    let count = |kind: &str| calls.iter().filter(|call| call.starts_with(kind)).count();
    assert_eq!(count("begin"), count("end"));
    assert_eq!(gpu.read_value::<u32>(DATA).unwrap(), 3);
}
