// A Linux frontend in C++. Guest threads write command buffers into trapped memory, poll labels and flip, and the
// frontend forwards page faults from its own handler.
//
//   frontend [CAPTURE]   also writes a capture, which starts while a queue is blocked
#include <doorbell.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <thread>
#include <vector>

namespace {

constexpr uint32_t kWorkers = 4, kFrames = 8, kWidth = 64;
// The guest's memory. Each worker owns one row of the display buffer, one label and a page of packets.
constexpr uint32_t kBase = 0x100000, kBytes = 0x10000;
constexpr uint32_t kCode = kBase, kPixels = kBase + 0x1000, kLabels = kBase + 0x2000, kPackets = kBase + 0x4000;
constexpr uint32_t kGo = kLabels + 0x100, kFlipLabel = kLabels + 0x200;
constexpr DoorbellDisplayBuffer kDisplay{kPixels, kWidth, kWorkers, 0, DOORBELL_FORMAT_RGBA8, false};

// Adds 1 to a dword for each thread, in the buffer in s0 to s3.
constexpr uint32_t kIncrement[] = {0x34000082, 0xe0301000, 0x80000100, 0xbf8c3f70, 0x4a020281, 0xe0701000, 0x80000100, 0xbf810000};

DoorbellGpu* gpu;
char* view;
VkDevice vulkan_device;
VkSemaphore presented;
std::atomic<uint32_t> flips;

void require(bool holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "frontend: %s\n", what);
  _exit(1);
}
void check(DoorbellStatus status) { require(status == DOORBELL_STATUS_OK, doorbell_last_error()); }

std::atomic_ref<uint32_t> guest(uint32_t address) { return std::atomic_ref(*reinterpret_cast<uint32_t*>(view + (address - kBase))); }
void poll(uint32_t address, uint32_t value) {
  while (guest(address) != value) usleep(50);
}

void on_fault(int number, siginfo_t* info, [[maybe_unused]] void* context) {
#ifdef __x86_64__
  const bool is_write = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR] & 2;
#else
  const bool is_write = true;  // always safe
#endif
  if (!doorbell_handle_fault(gpu, info->si_addr, is_write)) signal(number, SIG_DFL);
}

// Every thread that runs guest code has a small stack for faults.
struct SignalStack {
  std::vector<char> bytes = std::vector<char>(64 << 10);
  SignalStack() { set({bytes.data(), 0, bytes.size()}); }
  ~SignalStack() { set({nullptr, SS_DISABLE, 0}); }
  static void set(stack_t stack) { require(sigaltstack(&stack, nullptr) == 0, "no signal stack"); }
};

// Writes packets straight into the guest's memory, as a title does.
struct Packets {
  uint32_t start, end = start;
  Packets& add(uint32_t opcode, std::initializer_list<uint32_t> body) {
    guest(end) = 3u << 30 | uint32_t(body.size() - 1) << 16 | opcode << 8;
    for (uint32_t word : body) guest(end += 4) = word;
    return end += 4, *this;
  }
  Packets& wait(uint32_t address, uint32_t at_least) { return add(0x3c, {0x15, address, 0, at_least, ~0u, 4}); }
  Packets& label(uint32_t address, uint32_t value) { return add(0x49, {0x528, 1u << 29, address, 0, value, 0, 0}); }
  Packets& increment(uint32_t address) {
    add(0x76, {0x20c, kCode >> 8, 0}).add(0x76, {0x212, 0xc0000, 4 << 1}).add(0x76, {0x207, kWidth, 1, 1});
    return add(0x76, {0x240, address, 0, 4 * kWidth, 0x31016fac}).add(0x15, {1, 1, 1, 5});
  }
  void submit(uint32_t queue, const DoorbellFlip* flip = nullptr) const {
    const DoorbellCommands commands{{start, nullptr, (end - start) / 4}, {}};
    const DoorbellSubmit submission{queue, &commands, 1, nullptr, 0, flip};
    check(doorbell_submit(gpu, &submission, nullptr));
  }
};

// In each frame the GPU adds 1 to the row. The worker reads its first pixel back, and doubles it.
void work(uint32_t worker) {
  const SignalStack stack;
  const uint32_t row = kPixels + 4 * kWidth * worker, label = kLabels + 8 * worker;
  for (uint32_t frame = 1; frame <= kFrames; frame++) {
    Packets{kPackets + 0x1000 * worker}.wait(kGo, frame).increment(row).label(label, frame).submit(worker);
    poll(label, frame);
    guest(row) = 2 * guest(row);
    guest(label + 4) = frame;
  }
}

void on_event(void*, const DoorbellGpu* gpu, const DoorbellEvent* event) {
  require(event->kind != DOORBELL_EVENT_KIND_FAULT, event->message);
  if (event->kind != DOORBELL_EVENT_KIND_FLIP) return;
  const uint64_t frame = event->flip.argument;
  require(frame == ++flips, "a flip came out of order");

  DoorbellImage image;
  check(doorbell_present(gpu, &kDisplay, uint64_t(presented), frame, &image));
  const VkSemaphoreWaitInfo wait{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &presented, &frame};
  require(vkWaitSemaphores(vulkan_device, &wait, 60'000'000'000) == VK_SUCCESS, "the image never became ready");
  require(image.image && image.format == VK_FORMAT_R8G8B8A8_UNORM, "the image is wrong");
  check(doorbell_release_image(image.owner));  // after blitting it to a swapchain

  uint32_t pixels[kWorkers][kWidth];
  check(doorbell_read_display(gpu, &kDisplay, pixels, sizeof pixels));
  for (auto& row : pixels) require(row[0] == (2u << frame) - 2 && row[kWidth - 1] == frame, "the picture is wrong");
  const uint32_t free = 0;  // the buffer has left the screen
  check(doorbell_write(gpu, event->flip.label, &free, sizeof free));
}

}  // namespace

int main(int argc, char** argv) {
  DoorbellDevice* device;
  DoorbellVulkan vulkan;
  check(doorbell_open_device(nullptr, &device, &vulkan));
  vulkan_device = VkDevice(vulkan.device);
  const VkSemaphoreTypeCreateInfo timeline{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr, VK_SEMAPHORE_TYPE_TIMELINE, 0};
  const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &timeline, 0};
  require(vkCreateSemaphore(vulkan_device, &semaphore, nullptr, &presented) == VK_SUCCESS, "no semaphore");

  DoorbellConfig config = doorbell_default_config(DOORBELL_PS5);
  config.device = device;
  config.on_event = on_event;
  check(doorbell_create(&config, &gpu));

  const int file = memfd_create("guest", 0);
  require(ftruncate(file, kBytes) == 0, "no memory");
  const auto map = [&] { return static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)); };
  check(doorbell_map_trapped(gpu, kBase, kBytes, view = map(), map()));
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
  const SignalStack stack;
  memcpy(view + (kCode - kBase), kIncrement, sizeof kIncrement);

  std::vector<std::jthread> workers;
  for (uint32_t worker = 0; worker < kWorkers; worker++) workers.emplace_back(work, worker);
  for (uint32_t frame = 1; frame <= kFrames; frame++) {
    // The graphics queue flips once every worker has finished its row.
    Packets packets{kPackets + 0x1000 * kWorkers};
    for (uint32_t worker = 0; worker < kWorkers; worker++) packets.wait(kLabels + 8 * worker + 4, frame);
    const DoorbellFlip flip{0, 0, 0, frame, kFlipLabel};
    packets.submit(DOORBELL_QUEUE_GRAPHICS, &flip);
    if (frame == 3 && argc > 1) {
      char waits[256 * (kWorkers + 1)] = "";  // a line for each queue, in the order of their first use
      while (!strstr(waits, "graphics")) check(doorbell_describe_waits(gpu, waits, sizeof waits));
      check(doorbell_start_capture(gpu, argv[1], "frontend"));
    }
    guest(kGo) = frame;
    uint64_t ended;
    check(doorbell_end_frame(gpu, &ended));
    check(doorbell_wait(gpu, ended, DOORBELL_FOREVER));
  }
  workers.clear();

  DoorbellStatistics statistics;
  check(doorbell_statistics(gpu, &statistics));
  require(flips == kFrames && statistics.dispatches == kFrames * kWorkers, "work was lost");
  check(doorbell_finish_capture(gpu));
  check(doorbell_destroy(gpu));
  vkDestroySemaphore(vulkan_device, presented, nullptr);
  check(doorbell_close_device(device));
  printf("%u frames from %u guest threads\n", kFrames, kWorkers);
}
