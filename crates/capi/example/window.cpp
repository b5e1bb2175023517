// A Linux frontend that makes its own Vulkan device and swapchain, and lets Doorbell adopt the device. Its guest draws
// a gradient and flips, and each flip goes straight into a swapchain image.
//
//   window [FRAMES]   by default, until it is killed
#define VK_USE_PLATFORM_XLIB_KHR
#include <doorbell.h>
#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <vector>

namespace {

constexpr uint32_t kSide = 256, kCode = 0x100000, kPixels = 0x200000, kBytes = 4 * kSide * kSide;
constexpr DoorbellDisplayBuffer kDisplay{kPixels, kSide, kSide, 0, DOORBELL_FORMAT_RGBA8, false};
// Stores `s4 | y << 8 | x` in each pixel of the buffer in s0 to s3.
constexpr uint32_t kGradient[] = {0xd7460000, 0x04010c05, 0xd7460001, 0x04011006, 0x38000204,
                                  0x34020282, 0xe0701000, 0x80000001, 0xbf810000};

void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "window: %s\n", what);
  _Exit(1);
}
void check(DoorbellStatus status) { require(status == DOORBELL_STATUS_OK, doorbell_last_error()); }
void check(VkResult result) { require(result >= VK_SUCCESS, "a Vulkan call failed"); }

// The two calls with which Vulkan lists things.
template <class Item, class Function, class... Arguments>
std::vector<Item> list(Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  return items;
}

struct Presenter {
  Display* display = XOpenDisplay(nullptr);
  VkInstance instance;
  VkSurfaceKHR surface;
  VkPhysicalDevice adapter;
  VkDevice device;
  VkQueue queue;
  DoorbellDevice* adopted;
  VkSwapchainKHR swapchain;
  VkFormat format;
  std::vector<VkImage> images;
  // For each image, and one more for the image that is acquired next.
  std::vector<VkSemaphore> acquired, drawn;
  uint32_t shown = 0;

  void open_window() {
    require(display, "there is no X display");
    const Window window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, kSide, kSide, 0, 0, 0);
    XMapWindow(display, window);
    XSync(display, False);
    const char* extensions[] = {"VK_KHR_surface", "VK_KHR_get_physical_device_properties2", "VK_KHR_xlib_surface"};
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application,
                                    .enabledExtensionCount = std::size(extensions), .ppEnabledExtensionNames = extensions};
    check(vkCreateInstance(&info, nullptr, &instance));
    const VkXlibSurfaceCreateInfoKHR xlib{VK_STRUCTURE_TYPE_XLIB_SURFACE_CREATE_INFO_KHR, nullptr, 0, display, window};
    check(vkCreateXlibSurfaceKHR(instance, &xlib, nullptr, &surface));
    adapter = list<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance).at(0);
  }

  void make_device() {
    DoorbellDeviceNeeds needs;
    check(doorbell_device_needs(reinterpret_cast<void*>(vkGetInstanceProcAddr), uint64_t(instance), uint64_t(adapter), &needs));
    const auto families = list<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, adapter);
    uint32_t family = 0;
    while ((families.at(family).queueFlags & needs.queue_flags) != needs.queue_flags) family++;
    const float priority = 1;
    const VkDeviceQueueCreateInfo queues{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family, 1, &priority};
    // An overlay or an upscaler would add its own extensions and features here.
    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = needs.features,
                                  .queueCreateInfoCount = 1, .pQueueCreateInfos = &queues,
                                  .enabledExtensionCount = needs.extension_count, .ppEnabledExtensionNames = needs.extensions};
    check(vkCreateDevice(adapter, &info, nullptr, &device));
    vkGetDeviceQueue(device, family, 0, &queue);
    check(doorbell_adopt_device(needs.owner, uint64_t(device), family, 0, &adopted));
    check(doorbell_release_needs(needs.owner));
  }

  VkSemaphore semaphore() const {
    const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    VkSemaphore made;
    check(vkCreateSemaphore(device, &info, nullptr, &made));
    return made;
  }

  void make_swapchain() {
    VkSurfaceCapabilitiesKHR capabilities;
    check(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(adapter, surface, &capabilities));
    const auto formats = list<VkSurfaceFormatKHR>(vkGetPhysicalDeviceSurfaceFormatsKHR, adapter, surface);
    format = formats.at(0).format;
    for (const auto& each : formats)
      if (each.format == VK_FORMAT_B8G8R8A8_UNORM) format = each.format;
    const VkSwapchainCreateInfoKHR info{
        .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR, .surface = surface, .minImageCount = capabilities.minImageCount,
        .imageFormat = format, .imageExtent = {kSide, kSide}, .imageArrayLayers = 1,
        .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, .preTransform = capabilities.currentTransform,
        .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR, .presentMode = VK_PRESENT_MODE_FIFO_KHR};
    check(vkCreateSwapchainKHR(device, &info, nullptr, &swapchain));
    images = list<VkImage>(vkGetSwapchainImagesKHR, device, swapchain);
    for (size_t index = 0; index <= images.size(); index++) acquired.push_back(semaphore()), drawn.push_back(semaphore());
  }

  void show(const DoorbellGpu* gpu) {
    check(vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, acquired.back(), VK_NULL_HANDLE, &shown));
    // The semaphore that this image had before is free again, since the image is.
    std::swap(acquired.back(), acquired[shown]);
    const DoorbellPresentTarget target{uint64_t(images[shown]), format, kSide, kSide, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR,
                                       uint64_t(acquired[shown]), 0, uint64_t(drawn[shown]), 0};
    check(doorbell_present_to(gpu, &kDisplay, &target));
    check(doorbell_with_queue(adopted, [](void* screen) { static_cast<Presenter*>(screen)->present(); }, this));
  }

  void present() const {
    const VkPresentInfoKHR info{VK_STRUCTURE_TYPE_PRESENT_INFO_KHR, nullptr, 1, &drawn[shown], 1, &swapchain, &shown, nullptr};
    check(vkQueuePresentKHR(queue, &info));
  }

  void close() {
    check(doorbell_close_device(adopted));
    check(vkDeviceWaitIdle(device));
    vkDestroySwapchainKHR(device, swapchain, nullptr);
    for (auto& all : {acquired, drawn})
      for (VkSemaphore each : all) vkDestroySemaphore(device, each, nullptr);
    vkDestroyDevice(device, nullptr);
    vkDestroySurfaceKHR(instance, surface, nullptr);
    vkDestroyInstance(instance, nullptr);
  }
};

void on_event(void* screen, const DoorbellGpu* gpu, const DoorbellEvent* event) {
  require(event->kind != DOORBELL_EVENT_KIND_FAULT, event->message);
  if (event->kind == DOORBELL_EVENT_KIND_FLIP) static_cast<Presenter*>(screen)->show(gpu);
}

// What a title would do for each frame.
void run_guest(const DoorbellGpu* gpu, uint64_t frames) {
  check(doorbell_map(gpu, kCode, 0x4000));
  check(doorbell_map(gpu, kPixels, kBytes));
  check(doorbell_write(gpu, kCode, kGradient, sizeof kGradient));
  DoorbellStream* stream;
  const uint32_t group[] = {64, 1, 1}, user_data[] = {kPixels, 0, kBytes, 0x31016fac, 0xff800000};
  check(doorbell_stream_create(DOORBELL_PS5, &stream));
  check(doorbell_stream_compute_program(stream, kCode, group, user_data, std::size(user_data)));
  check(doorbell_stream_dispatch(stream, kSide / 64, kSide, 1));
  DoorbellCommands commands{};
  check(doorbell_stream_words(stream, &commands.draw.host, &commands.draw.dwords));
  const DoorbellFlip flip{};
  const DoorbellSubmit submit{DOORBELL_QUEUE_GRAPHICS, &commands, 1, nullptr, 0, &flip};
  for (uint64_t frame = 1; frame <= frames; frame++) {
    uint64_t submission;
    check(doorbell_submit(gpu, &submit, &submission));
    check(doorbell_wait(gpu, submission, DOORBELL_FOREVER));
    DoorbellFrameStatistics last;
    check(doorbell_last_frame(gpu, &last));
    require(last.number == frame && last.dispatches == 1, "the frame's counts are wrong");
    if (frame == frames) printf("The last frame took %.2f ms, and the GPU %.2f\n", last.wall_ns / 1e6, last.gpu_ns / 1e6);
  }
  check(doorbell_stream_destroy(stream));
}

}  // namespace

int main(int argc, char** argv) {
  XInitThreads();
  Presenter screen;
  screen.open_window();
  screen.make_device();
  screen.make_swapchain();

  DoorbellConfig config = doorbell_default_config(DOORBELL_PS5);
  config.device = screen.adopted;
  config.on_event = on_event;
  config.user = &screen;
  DoorbellGpu* gpu;
  check(doorbell_create(&config, &gpu));
  run_guest(gpu, argc > 1 ? strtoull(argv[1], nullptr, 10) : UINT64_MAX);
  check(doorbell_destroy(gpu));
  screen.close();
}
