/* Doorbell's C API. cbindgen writes this file from the crate doorbell-capi; docs/embedding.md is the guide.
 *
 * Every function may be called from any thread, and from an event callback too, except that a callback cannot wait.
 * A pointer that is null or misaligned is an error, unless the function says that it may be null. Any other pointer
 * must be valid for what the function reads or writes through it.
 *
 * A frontend that was built with this header runs with every later library of the same soname. DoorbellConfig,
 * DoorbellStatistics, DoorbellFrameStatistics and DoorbellEvent grow at their ends, and no other struct changes. */
#ifndef DOORBELL_H
#define DOORBELL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The PS4, and PC parts of its generation.
#define DOORBELL_GFX7 0

// The PS4 Pro.
#define DOORBELL_NEO 1

// Navi 10.
#define DOORBELL_GFX10_1 2

// Navi 21.
#define DOORBELL_GFX10_3 3

// The PS5.
#define DOORBELL_PS5 4

// The best adapter, or the CPU if none is usable.
#define DOORBELL_BACKEND_AUTO 0

// An adapter.
#define DOORBELL_BACKEND_GPU 1

// The CPU: packets and compute only.
#define DOORBELL_BACKEND_CPU 2

// The thread that submits prepares.
#define DOORBELL_PREPARE_GUEST 0

// The command processor's thread prepares.
#define DOORBELL_PREPARE_PROCESSOR 1

// The command processor prepares one packet at a time.
#define DOORBELL_PREPARE_SERIAL 2

// Timestamps count up in fixed steps, so that every run gives the same.
#define DOORBELL_OPTION_DETERMINISTIC_CLOCK 1

// A software adapter compiles every program, also those that the interpreter would run in its place.
#define DOORBELL_OPTION_NEVER_INTERPRET 2

// The guest's markers, draw numbers and program hashes become Vulkan debug labels and object names.
#define DOORBELL_OPTION_DEBUG_LABELS 4

// An object of a scene is left out while its pipeline is being compiled, in place of a stutter.
#define DOORBELL_OPTION_SKIP_UNCOMPILED_DRAWS 8

// A time limit that never passes.
#define DOORBELL_FOREVER 18446744073709551615ull

// The graphics queue. Any other number is a compute queue's: on a console, `8 * pipe + queue`.
#define DOORBELL_QUEUE_GRAPHICS 4294967295

// The release of this header, as `major << 16 | minor << 8 | patch`.
#define DOORBELL_VERSION 256

// Something is lost, such as the device or a capture.
#define DOORBELL_LOG_ERROR 0

// A fault of the guest's, or something that will be slow.
#define DOORBELL_LOG_WARNING 1

// What was chosen, such as the adapter.
#define DOORBELL_LOG_INFO 2

// For finding out what Doorbell does.
#define DOORBELL_LOG_DEBUG 3

// Everything.
#define DOORBELL_LOG_TRACE 4

// The guest's CPU may read and write.
#define DOORBELL_PROTECT_READ_WRITE 0

// It may only read.
#define DOORBELL_PROTECT_READ 1

// It may do neither.
#define DOORBELL_PROTECT_NO_ACCESS 2

// 8 bits each of red, green, blue and alpha, from the lowest up.
#define DOORBELL_FORMAT_RGBA8 0

// The same, with red and blue exchanged.
#define DOORBELL_FORMAT_BGRA8 1

// 10 bits each, and 2 of alpha.
#define DOORBELL_FORMAT_RGB10A2 2

// The same, with red and blue exchanged.
#define DOORBELL_FORMAT_BGR10A2 3

// A 16-bit float each.
#define DOORBELL_FORMAT_RGBA16F 4

// What a doorbell that moves nothing gives for its submission.
#define DOORBELL_NO_SUBMISSION 18446744073709551615ull

// A NOP's tag is the first dword of its body. Where both kinds match, this one counts.
#define DOORBELL_TAG_FIRST_DWORD 0

// It is bits 2 to 7 of its header.
#define DOORBELL_TAG_HEADER_CODE 1

// The frontend does not hear of it.
#define DOORBELL_PIPE_NOWHERE 0

// It hears as the queue gets there, on the command processor's thread, while `on_event` may be running on its own.
// No queue runs until it returns, and the packets that follow see what it writes.
#define DOORBELL_PIPE_TOP 1

// It hears once all the work before has finished, in order with the other events.
#define DOORBELL_PIPE_BOTTOM 2

// A wait passes at once.
#define DOORBELL_COMPARE_ALWAYS 0

// It passes when the value is below the reference.
#define DOORBELL_COMPARE_LESS 1

// At most the reference.
#define DOORBELL_COMPARE_LESS_OR_EQUAL 2

// Equal to it.
#define DOORBELL_COMPARE_EQUAL 3

// Not equal to it.
#define DOORBELL_COMPARE_NOT_EQUAL 4

// At least the reference.
#define DOORBELL_COMPARE_GREATER_OR_EQUAL 5

// Above it.
#define DOORBELL_COMPARE_GREATER 6

// How a call ended. After anything but OK, `doorbell_last_error` says more.
typedef enum DoorbellStatus {
  // It succeeded.
  DOORBELL_STATUS_OK = 0,
  // A pointer is null or misaligned, a range wraps, or a value is none of those allowed.
  DOORBELL_STATUS_INVALID_ARGUMENT = 1,
  // Guest memory is not mapped there.
  DOORBELL_STATUS_UNMAPPED = 2,
  // A fault stopped the submission.
  DOORBELL_STATUS_FAULT = 3,
  // The time limit passed first.
  DOORBELL_STATUS_TIMED_OUT = 4,
  // A callback cannot wait.
  DOORBELL_STATUS_IN_CALLBACK = 5,
  // There is no usable device, or it is lost or out of memory.
  DOORBELL_STATUS_DEVICE = 6,
  // The system refused a file, a thread or memory, or a file is damaged.
  DOORBELL_STATUS_SYSTEM = 7,
  // Doorbell has a bug. Destroy the GPU.
  DOORBELL_STATUS_PANIC = 8,
} DoorbellStatus;

// What an event is about. Later releases add kinds: ignore those that you do not know.
typedef enum DoorbellEventKind {
  // A packet asked for an interrupt: `queue`, `interrupt_id`, `context_id` and `value` are set.
  DOORBELL_EVENT_KIND_INTERRUPT,
  // A display buffer is ready: `flip` is set.
  DOORBELL_EVENT_KIND_FLIP,
  // A packet could not be run: `queue`, `submission`, `value` (the packet's address) and `message` are set.
  DOORBELL_EVENT_KIND_FAULT,
  // `submission` has finished.
  DOORBELL_EVENT_KIND_FINISHED,
  // No submission is left.
  DOORBELL_EVENT_KIND_IDLE,
  // The device is lost, and with it the results that it held: `message` is set. It is told once.
  DOORBELL_EVENT_KIND_DEVICE_LOST,
  // A queue has come to a NOP that `doorbell_listen_for` names: `queue`, `submission`, `value` (the packet's
  // address), `words` and `word_count` are set.
  DOORBELL_EVENT_KIND_PRIVATE,
} DoorbellEventKind;

// A Vulkan device that Doorbell has opened or adopted, for the frontend and any number of GPUs to share.
typedef struct DoorbellDevice DoorbellDevice;

// One guest GPU.
typedef struct DoorbellGpu DoorbellGpu;

// What keeps a presented image alive.
typedef struct DoorbellImageOwner DoorbellImageOwner;

// What keeps a `DoorbellDeviceNeeds` valid.
typedef struct DoorbellNeedsOwner DoorbellNeedsOwner;

// Packets in the host's memory, as a driver for one generation would write them. One thread at a time may use it.
// A call that fails appends nothing.
typedef struct DoorbellStream DoorbellStream;

// What Doorbell wants of a device that the frontend makes.
typedef struct DoorbellDeviceNeeds {
  // The device extensions to enable. VK_KHR_swapchain is among them.
  const char *const *extensions;
  // How many there are.
  uint32_t extension_count;
  // The VkQueueFlags of the one queue that Doorbell uses.
  uint32_t queue_flags;
  // A VkPhysicalDeviceFeatures2 and its chain, for the end of VkDeviceCreateInfo's pNext. It enables nearly every
  // feature up to Vulkan 1.3 that the adapter has, so put only other extensions' structures before it.
  const void *features;
  // For `doorbell_adopt_device` and `doorbell_release_needs`.
  struct DoorbellNeedsOwner *owner;
} DoorbellDeviceNeeds;

// What can change while work is queued.
typedef struct DoorbellSettings {
  // A DOORBELL_PREPARE_ value.
  uint32_t prepare;
  // Whether a packet that faults is stepped over, so that later labels fire. Otherwise its submission stops.
  bool skip_faults;
  // How long `doorbell_submit` may wait for conflicting work before it hands over, or DOORBELL_FOREVER.
  uint64_t wait_limit_ns;
} DoorbellSettings;

// A request to show a display buffer. Doorbell acts on `label`, and hands the rest back.
typedef struct DoorbellFlip {
  // The video port.
  uint32_t port;
  // The display buffer's index.
  uint32_t buffer;
  // When the display is to take it.
  uint32_t mode;
  // The title's own value.
  uint64_t argument;
  // The address of the label that the flip sets to 1, or 0.
  uint64_t label;
} DoorbellFlip;

// Something that happened, once all the work before it had finished. Fields that are not set are zero. Later
// releases add fields at its end.
typedef struct DoorbellEvent {
  // What it is about.
  enum DoorbellEventKind kind;
  // DOORBELL_QUEUE_GRAPHICS, or a compute queue's number.
  uint32_t queue;
  // The console's event id: 0x40 for graphics, and the pipe for a compute queue.
  uint32_t interrupt_id;
  // The packet's context id.
  uint32_t context_id;
  // The packet's data, or its address.
  uint64_t value;
  // The submission's number.
  uint64_t submission;
  // The flip.
  struct DoorbellFlip flip;
  // The queue, the packet and the cause, in words.
  const char *message;
  // A private packet, from its header on.
  const uint32_t *words;
  // Its length.
  size_t word_count;
} DoorbellEvent;

// What a GPU is made from. Start from `doorbell_default_config`. Later releases add fields at its end, whose
// default is zero.
typedef struct DoorbellConfig {
  // DOORBELL_PS5 or the like.
  uint32_t generation;
  // A DOORBELL_BACKEND_ value.
  uint32_t backend;
  // Part of the name of the adapter to use, or null for the best.
  const char *adapter;
  // A device to share, which overrides `backend` and `adapter`, or null.
  const struct DoorbellDevice *device;
  // The settings to begin with.
  struct DoorbellSettings settings;
  // The folder of the disk cache: null for the user's cache folder, and "" for none.
  const char *cache_folder;
  // Called with each event, in order, on a thread of its own, once the work before it has finished. May be null.
  // `gpu` and `event` last until it returns.
  void (*on_event)(void *user, const struct DoorbellGpu *gpu, const struct DoorbellEvent *event);
  // Gives whole host pages a DOORBELL_PROTECT_ value, on any thread and inside fault handlers. It must not call
  // Doorbell. Null stands for the system's own call.
  void (*protect)(void *user, void *pages, size_t bytes, uint32_t protection);
  // Passed to both callbacks.
  void *user;
  // How much of `memory_budget` images may take. 0 is all of it.
  uint64_t image_budget;
  // DOORBELL_OPTION_ bits.
  uint64_t options;
  // How many bytes of the device all copies of guest memory may take, before those used longest ago go. It is never
  // more than four fifths of what the driver says is free, and 0 is that much.
  uint64_t memory_budget;
  // How many times as wide and as high render targets are drawn, up to 4. 0 is the same as 1.
  uint64_t resolution_scale;
} DoorbellConfig;

// The Vulkan handles of a device. They last while it, or a GPU on it, does.
typedef struct DoorbellVulkan {
  // The VkInstance, with the surface extensions that the system has.
  uint64_t instance;
  // The VkPhysicalDevice.
  uint64_t physical_device;
  // The VkDevice, with VK_KHR_swapchain.
  uint64_t device;
  // The VkQueue. Use it only inside `doorbell_with_queue`.
  uint64_t queue;
  // Its family.
  uint32_t queue_family;
} DoorbellVulkan;

// A picture in guest memory, as a title registers it with its video port.
typedef struct DoorbellDisplayBuffer {
  // Where it starts.
  uint64_t address;
  // Its width in pixels.
  uint32_t width;
  // Its height.
  uint32_t height;
  // The distance between rows, in pixels, or 0 for the least that fits.
  uint32_t pitch;
  // A DOORBELL_FORMAT_ value.
  uint32_t format;
  // Whether it is tiled as the console's display reads it, or in rows.
  bool tiled;
} DoorbellDisplayBuffer;

// An image of the frontend's that takes a picture, such as one of its swapchain's.
typedef struct DoorbellPresentTarget {
  // The VkImage: 2D, with one sample and the usage COLOR_ATTACHMENT. All of its first level and layer is written.
  uint64_t image;
  // Its VkFormat: 8-bit RGBA or BGRA as UNORM or SRGB, 10-bit UNORM in either order, or 16-bit float RGBA.
  int32_t format;
  // Its width. A picture of another size is stretched to fit.
  uint32_t width;
  // Its height.
  uint32_t height;
  // The VkImageLayout to leave it in, such as PRESENT_SRC_KHR.
  int32_t layout;
  // A VkSemaphore to wait for first, such as that of vkAcquireNextImageKHR, or 0. Its signal must have been submitted.
  uint64_t wait;
  // Its value, if it is a timeline semaphore.
  uint64_t wait_value;
  // A VkSemaphore to signal when the image is ready, or 0.
  uint64_t signal;
  // Its value, if it is a timeline semaphore.
  uint64_t signal_value;
} DoorbellPresentTarget;

// A display buffer as a Vulkan image, in the layout SHADER_READ_ONLY_OPTIMAL. It can be sampled or copied from.
typedef struct DoorbellImage {
  // The VkImage.
  uint64_t image;
  // Its VkFormat.
  int32_t format;
  // For `doorbell_release_image`.
  struct DoorbellImageOwner *owner;
} DoorbellImage;

// Some packets.
typedef struct DoorbellBuffer {
  // Where they are in guest memory. They are read in place.
  uint64_t address;
  // If not null, where they are in the host's memory instead. They are copied.
  const uint32_t *host;
  // Their length.
  uint32_t dwords;
} DoorbellBuffer;

// A buffer, with the one that the constant engine runs beside it.
typedef struct DoorbellCommands {
  // The ordinary packets.
  struct DoorbellBuffer draw;
  // The constant engine's, or 0 dwords.
  struct DoorbellBuffer constant;
} DoorbellCommands;

// One submission.
typedef struct DoorbellSubmit {
  // DOORBELL_QUEUE_GRAPHICS, or a compute queue's number.
  uint32_t queue;
  // Its buffers, in order. With none and a `flip`, it is a flip from the CPU.
  const struct DoorbellCommands *commands;
  // How many there are.
  size_t command_count;
  // Earlier submissions, on any queue, that must run first.
  const uint64_t *after;
  // How many there are.
  size_t after_count;
  // A flip to make at the stream's marker or its end, or null.
  const struct DoorbellFlip *flip;
} DoorbellSubmit;

// Counts and times since the start. Later releases add fields at its end.
typedef struct DoorbellStatistics {
  // Submissions queued.
  uint64_t submissions;
  // Draws run.
  uint64_t draws;
  // Dispatches run.
  uint64_t dispatches;
  // Preparations made in place of a stale one.
  uint64_t prepared_again;
  // Submissions that the command processor prepared.
  uint64_t prepared_on_cp;
  // Submissions whose writes could not be bounded.
  uint64_t unbounded;
  // Faults reported.
  uint64_t faults;
  // Packets stepped over.
  uint64_t skipped;
  // The time inside `doorbell_submit`.
  uint64_t submitting_ns;
  // The time for which the command processor's thread was busy.
  uint64_t busy_ns;
  // Preparations that read what a queued submission writes.
  uint64_t conflicts;
  // The part of `submitting_ns` that was spent waiting for the queues.
  uint64_t waiting_ns;
  // The host's barriers between operations that conflict.
  uint64_t barriers;
  // Its render passes.
  uint64_t passes;
  // Programs that were translated. A hit in the disk cache is none.
  uint64_t translations;
  // Pipelines that were made for them.
  uint64_t pipelines;
  // Times that part of an image was detiled.
  uint64_t image_loads;
  // Times that part of one was tiled back.
  uint64_t image_stores;
  // Dispatches that the interpreter ran in a software adapter's place.
  uint64_t interpreted;
  // Runs of a draw or dispatch that only found out which pages or descriptors it reaches. Each waits for the GPU.
  uint64_t trials;
  // Buffers and images that were dropped to stay within the budget.
  uint64_t evictions;
  // The device memory that is allocated now, in bytes.
  uint64_t device_bytes;
  // Changes to registers that Doorbell does not know, and so ignores.
  uint64_t unknown_registers;
  // Draws that DOORBELL_OPTION_SKIP_UNCOMPILED_DRAWS left out.
  uint64_t skipped_draws;
} DoorbellStatistics;

// What happened from one flip to the next, on all queues. Later releases add fields at its end.
typedef struct DoorbellFrameStatistics {
  // The frame's number, from 1. It is 0 before the first flip.
  uint64_t number;
  // The time between the two flips.
  uint64_t wall_ns;
  // The time inside `doorbell_submit`, on all threads together.
  uint64_t submitting_ns;
  // The time for which the command processor's thread was busy.
  uint64_t busy_ns;
  // The time for which the host's GPU ran, if it has a clock.
  uint64_t gpu_ns;
  // Submissions queued.
  uint64_t submissions;
  // Draws run.
  uint64_t draws;
  // Dispatches run.
  uint64_t dispatches;
  // The host's barriers.
  uint64_t barriers;
  // Its render passes.
  uint64_t passes;
  // Pipelines that were made, which is where a stutter comes from.
  uint64_t pipelines;
  // Times that part of an image was detiled or tiled back.
  uint64_t image_conversions;
} DoorbellFrameStatistics;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Says what Doorbell wants of a device on a VkPhysicalDevice, or fails with what that lacks. The VkInstance is for
// Vulkan 1.3 or later, with VK_KHR_surface and VK_KHR_get_physical_device_properties2, and for debug labels with
// VK_EXT_debug_utils. `get_instance_proc_addr` is the vkGetInstanceProcAddr that it came from.
enum DoorbellStatus doorbell_device_needs(const void *get_instance_proc_addr,
                                          uint64_t instance,
                                          uint64_t physical_device,
                                          struct DoorbellDeviceNeeds *needs);

// Adopts a VkDevice that was made with those needs, and one of its queues. Doorbell never destroys the device or its
// instance, which must outlive the result, every GPU on it and every presented image.
enum DoorbellStatus doorbell_adopt_device(const struct DoorbellNeedsOwner *owner,
                                          uint64_t vulkan_device,
                                          uint32_t queue_family,
                                          uint32_t queue_index,
                                          struct DoorbellDevice **device);

// Frees what `doorbell_device_needs` gave. A device that was adopted with it lives on. `owner` may be null.
enum DoorbellStatus doorbell_release_needs(struct DoorbellNeedsOwner *owner);

// Names the title that runs, once, before its first submission. The programs and pipelines that it uses are then kept
// in a journal in the cache folder, and those of its earlier runs are compiled in the background.
enum DoorbellStatus doorbell_set_title(const struct DoorbellGpu *gpu, const char *name);

// Compiles the title's journal on all cores. `report`, which may be null, is called on this thread with how many
// pipelines are done. If it returns false, this returns at once, and the rest is left to the background.
enum DoorbellStatus doorbell_warm_up(const struct DoorbellGpu *gpu,
                                     bool (*report)(void *user, size_t done, size_t total),
                                     void *user);

// What `doorbell_default_config` calls, with the size that the caller's `DoorbellConfig` has.
enum DoorbellStatus doorbell_default_config_sized(uint32_t generation,
                                                  struct DoorbellConfig *config,
                                                  size_t config_bytes);

// What `doorbell_create` calls, with the size that the caller's `DoorbellConfig` has.
enum DoorbellStatus doorbell_create_sized(const struct DoorbellConfig *config,
                                          size_t config_bytes,
                                          struct DoorbellGpu **gpu);

// Refuses new work, runs what can still run, delivers the last events, drops the work that is blocked, unmaps all memory and frees
// the GPU. `gpu` may be null. No other call on it may be in progress, but for those of callbacks.
enum DoorbellStatus doorbell_destroy(struct DoorbellGpu *gpu);

// Changes the settings, for all that has not yet been prepared or run.
enum DoorbellStatus doorbell_set_settings(const struct DoorbellGpu *gpu, struct DoorbellSettings settings);

// The settings, as they are now.
enum DoorbellStatus doorbell_settings(const struct DoorbellGpu *gpu, struct DoorbellSettings *settings);

// Writes why DOORBELL_BACKEND_AUTO chose the CPU, or "" if it did not, cut to fit `capacity` bytes with its NUL.
enum DoorbellStatus doorbell_fallback_reason(const struct DoorbellGpu *gpu, char *text, size_t capacity);

// The release of the library that is running, in the form of DOORBELL_VERSION. It serves frontends that were built
// for that release or an earlier one.
uint32_t doorbell_version(void);

// Gives `log` each message that any GPU of the process logs, up to the DOORBELL_LOG_ value `level`, in place of an
// earlier callback. Null is for none. It is called on any thread, and must not call Doorbell.
enum DoorbellStatus doorbell_set_log(uint32_t level,
                                     void (*log)(void *user, uint32_t level, const char *message),
                                     void *user);

// Maps zeros, whole pages, in place of whatever was there. The guest reaches them through `doorbell_read` and
// `doorbell_write`.
enum DoorbellStatus doorbell_map(const struct DoorbellGpu *gpu, uint64_t address, uint64_t bytes);

// Maps the memory that `doorbell_map` made at `original` a second time.
enum DoorbellStatus doorbell_map_alias(const struct DoorbellGpu *gpu,
                                       uint64_t address,
                                       uint64_t bytes,
                                       uint64_t original);

// Maps the frontend's memory, and keeps it coherent by protecting the pages of `view`, which the guest's code uses.
// `backing` is a second mapping of the same memory, which is never protected. Both must last until they are unmapped.
// Mappings whose `backing` overlaps are aliases.
enum DoorbellStatus doorbell_map_trapped(const struct DoorbellGpu *gpu,
                                         uint64_t address,
                                         size_t bytes,
                                         void *view,
                                         void *backing);

// Maps the frontend's memory with no protection. The frontend calls `doorbell_report_write`, and results are written
// back before each label. It must last until it is unmapped.
enum DoorbellStatus doorbell_map_reported(const struct DoorbellGpu *gpu, uint64_t address, size_t bytes, void *memory);

// As `doorbell_map_reported`, but Doorbell finds the guest's writes by comparing. That suits a few megabytes.
enum DoorbellStatus doorbell_map_compared(const struct DoorbellGpu *gpu, uint64_t address, size_t bytes, void *memory);

// Unmaps every page that the range touches, mapped or not. No late write reaches the frontend's memory there.
enum DoorbellStatus doorbell_unmap(const struct DoorbellGpu *gpu, uint64_t address, uint64_t bytes);

// Reads guest memory, with the results of all the work that has run.
enum DoorbellStatus doorbell_read(const struct DoorbellGpu *gpu, uint64_t address, void *out, size_t bytes);

// Writes guest memory as the guest's CPU would: all of the bytes, or none.
enum DoorbellStatus doorbell_write(const struct DoorbellGpu *gpu, uint64_t address, const void *data, size_t bytes);

// Says that the guest has written in the range. In reported memory the range may be generous. In trapped memory it
// follows a write that cannot fault, such as a file read into the backing, and `doorbell_fetch` comes before that.
enum DoorbellStatus doorbell_report_write(const struct DoorbellGpu *gpu, uint64_t address, uint64_t bytes);

// Brings the frontend's memory in the range up to date, for an access that cannot fault.
enum DoorbellStatus doorbell_fetch(const struct DoorbellGpu *gpu, uint64_t address, uint64_t bytes);

// Makes the range of the guest's own view safe for a system call that reads or writes it, such as a file read, until
// `doorbell_end_io`. The guest and the GPU may go on using the rest of its pages, and other calls may overlap this one.
enum DoorbellStatus doorbell_begin_io(const struct DoorbellGpu *gpu, uint64_t address, uint64_t bytes);

// Ends one `doorbell_begin_io` of the same range. What the system wrote there counts as the guest's write.
enum DoorbellStatus doorbell_end_io(const struct DoorbellGpu *gpu, uint64_t address, uint64_t bytes);

// Lets the guest run code in trapped memory, wherever it may read; or no longer. A view that is executable when it is
// mapped needs no such call.
enum DoorbellStatus doorbell_set_guest_executable(const struct DoorbellGpu *gpu,
                                                  uint64_t address,
                                                  uint64_t bytes,
                                                  bool is_executable);

// Sets the guest's own protection of trapped memory to a DOORBELL_PROTECT_ value. Doorbell applies it with its own.
enum DoorbellStatus doorbell_set_guest_protection(const struct DoorbellGpu *gpu,
                                                  uint64_t address,
                                                  uint64_t bytes,
                                                  uint32_t protection);

// Says whether the render targets that start in a range keep the guest's resolution, whatever `resolution_scale` is.
enum DoorbellStatus doorbell_set_scale_exempt(const struct DoorbellGpu *gpu,
                                              uint64_t address,
                                              uint64_t bytes,
                                              bool is_exempt);

// Handles a page fault of the guest's code, from a signal handler with 64 KiB of stack. True means that Doorbell had
// trapped the access, which can now be made again.
bool doorbell_handle_fault(const struct DoorbellGpu *gpu, const void *address, bool is_write);

// Installs a handler for SIGSEGV and SIGBUS, or a vectored one on Windows, that serves this GPU and passes other
// faults on.
enum DoorbellStatus doorbell_install_fault_handler(const struct DoorbellGpu *gpu);

// Opens the best adapter whose name contains `adapter`, which may be null.
enum DoorbellStatus doorbell_open_device(const char *adapter,
                                         struct DoorbellDevice **device,
                                         struct DoorbellVulkan *vulkan);

// Gives up the frontend's share of a device, which may be null.
enum DoorbellStatus doorbell_close_device(struct DoorbellDevice *device);

// Calls `use_queue` while Doorbell leaves the VkQueue alone, as Vulkan requires. It must not call Doorbell.
enum DoorbellStatus doorbell_with_queue(const struct DoorbellDevice *device, void (*use_queue)(void *user), void *user);

// Draws a display buffer over the frontend's image, with the results of all the work that has run. That is one pass
// and one submission, and it does not wait for the GPU. The target's handles must last until the work has finished.
enum DoorbellStatus doorbell_present_to(const struct DoorbellGpu *gpu,
                                        const struct DoorbellDisplayBuffer *buffer,
                                        const struct DoorbellPresentTarget *target);

// Gives an image from a pool with a display buffer, with the results of all the work that has run. It does not wait for the
// GPU. `semaphore`, a VkSemaphore or 0, is signalled when the image is ready; a timeline semaphore, with `value`.
enum DoorbellStatus doorbell_present(const struct DoorbellGpu *gpu,
                                     const struct DoorbellDisplayBuffer *buffer,
                                     uint64_t semaphore,
                                     uint64_t value,
                                     struct DoorbellImage *image);

// Gives an image back to the pool, once the frontend's own work on it has finished. `owner` may be null.
enum DoorbellStatus doorbell_release_image(struct DoorbellImageOwner *owner);

// Reads a display buffer into tightly packed rows, in its own format. `bytes` must be their size. It needs no device.
enum DoorbellStatus doorbell_read_display(const struct DoorbellGpu *gpu,
                                          const struct DoorbellDisplayBuffer *buffer,
                                          void *pixels,
                                          size_t bytes);

// Prepares a submission on this thread, which needs 256 KiB of stack, and queues it. It always returns. Faults in the
// packets come later, as events. `submission` gets its number, and may be null.
enum DoorbellStatus doorbell_submit(const struct DoorbellGpu *gpu,
                                    const struct DoorbellSubmit *submit,
                                    uint64_t *submission);

// The same, with more flips after the submission's own. Each flip marker makes the next, and the end the rest.
enum DoorbellStatus doorbell_submit_with_flips(const struct DoorbellGpu *gpu,
                                               const struct DoorbellSubmit *submit,
                                               const struct DoorbellFlip *flips,
                                               size_t flip_count,
                                               uint64_t *submission);

// Queues a flip that the guest's CPU asks for. It follows the graphics work that is queued, unless that is blocked.
// `submission` gets its number, and may be null.
enum DoorbellStatus doorbell_flip(const struct DoorbellGpu *gpu, const struct DoorbellFlip *flip, uint64_t *submission);

// Has each NOP with `tag`, of a DOORBELL_TAG_ `kind`, arrive as an event at a DOORBELL_PIPE_ `stage`. It counts for
// whatever is prepared from now on.
enum DoorbellStatus doorbell_listen_for(const struct DoorbellGpu *gpu, uint32_t kind, uint32_t tag, uint32_t stage);

// Feeds a compute queue from the ring at `address`, whose size is a power of two, or with 0 dwords from none.
// The queue stores its read offset, in dwords, at `read_pointer`.
enum DoorbellStatus doorbell_map_ring(const struct DoorbellGpu *gpu,
                                      uint32_t queue,
                                      uint64_t address,
                                      uint32_t dwords,
                                      uint64_t read_pointer);

// Says that a compute queue's ring is written up to `write_offset`, in dwords.
enum DoorbellStatus doorbell_ring(const struct DoorbellGpu *gpu, uint32_t queue, uint32_t write_offset);

// The same, and gives the number of the submission that it queued, or DOORBELL_NO_SUBMISSION.
enum DoorbellStatus doorbell_ring_submission(const struct DoorbellGpu *gpu,
                                             uint32_t queue,
                                             uint32_t write_offset,
                                             uint64_t *submission);

// Ends a console's frame: after what is queued, the graphics registers go back to their defaults. `submission` gets a
// number to wait for, and may be null.
enum DoorbellStatus doorbell_end_frame(const struct DoorbellGpu *gpu, uint64_t *submission);

// Waits until a submission has finished and its events have been delivered. With a limit of 0 it only asks.
enum DoorbellStatus doorbell_wait(const struct DoorbellGpu *gpu, uint64_t submission, uint64_t limit_ns);

// Waits until every submission that is queued now has finished. With a limit of 0 it only asks.
enum DoorbellStatus doorbell_wait_idle(const struct DoorbellGpu *gpu, uint64_t limit_ns);

// Waits until every queue is empty or held by a wait, and the host has finished. `blocked` gets the number of queues
// that are held, and may be null.
enum DoorbellStatus doorbell_settle(const struct DoorbellGpu *gpu, size_t *blocked);

// Makes a submission fault, in place of waiting, at the wait that holds it or the next one that would.
enum DoorbellStatus doorbell_abandon(const struct DoorbellGpu *gpu, uint64_t submission);

// Has every waiting queue read its label now, and not at its next poll.
enum DoorbellStatus doorbell_wake(const struct DoorbellGpu *gpu);

// Writes a line for each queue that waits, saying for what, cut to fit `capacity` bytes with its NUL.
enum DoorbellStatus doorbell_describe_waits(const struct DoorbellGpu *gpu, char *text, size_t capacity);

// What to do in place of the program whose code has `hash`: with `skip`, step over its draws and dispatches;
// otherwise run the `dwords` of `code`; and with neither, run the program again.
enum DoorbellStatus doorbell_override_program(const struct DoorbellGpu *gpu,
                                              uint64_t hash,
                                              bool skip,
                                              const uint32_t *code,
                                              size_t dwords);

// Waits for all that is being compiled ahead or in the background.
enum DoorbellStatus doorbell_finish_compiling(const struct DoorbellGpu *gpu);

// Writes the queues and the memory that `doorbell_map` made to a file, which appears whole or not at all. The queues
// stay paused, with the frontend's own memory up to date, until `doorbell_resume`. Guest threads must be stopped.
enum DoorbellStatus doorbell_save_state(const struct DoorbellGpu *gpu, const char *path);

// What `doorbell_restore` calls, with the size that the caller's `DoorbellConfig` has.
enum DoorbellStatus doorbell_restore_sized(const struct DoorbellConfig *config,
                                           size_t config_bytes,
                                           const char *path,
                                           struct DoorbellGpu **gpu);

// Holds every queue between two packets, and waits for the host to finish what it has. A `doorbell_submit` that
// conflicts with queued work then waits for `doorbell_resume`.
enum DoorbellStatus doorbell_pause(const struct DoorbellGpu *gpu);

// Lets the queues run again.
enum DoorbellStatus doorbell_resume(const struct DoorbellGpu *gpu);

// Starts writing a capture that replays by itself, at any moment. Each `doorbell_end_frame` checks the frame's results.
enum DoorbellStatus doorbell_start_capture(const struct DoorbellGpu *gpu, const char *path, const char *name);

// Ends a frame of the capture, if one is running, and checks its results. `doorbell_end_frame` does so too.
enum DoorbellStatus doorbell_capture_frame(const struct DoorbellGpu *gpu);

// Checks the GPU's results so far, if a capture is running, without ending a frame.
enum DoorbellStatus doorbell_capture_results(const struct DoorbellGpu *gpu);

// Adds a check that `doorbell replay --pictures` shows, if a capture is running. The buffer is linear, with 8-bit
// components and its pitch given, and `name` is new to the capture.
enum DoorbellStatus doorbell_capture_picture(const struct DoorbellGpu *gpu,
                                             const struct DoorbellDisplayBuffer *buffer,
                                             const char *name);

// Adds the last checks and closes the capture. A failure to write any of it is reported here.
enum DoorbellStatus doorbell_finish_capture(const struct DoorbellGpu *gpu);

// What `doorbell_statistics` calls, with the size that the caller's `DoorbellStatistics` has.
enum DoorbellStatus doorbell_statistics_sized(const struct DoorbellGpu *gpu,
                                              struct DoorbellStatistics *statistics,
                                              size_t statistics_bytes);

// What `doorbell_last_frame` calls, with the size that the caller's `DoorbellFrameStatistics` has.
enum DoorbellStatus doorbell_last_frame_sized(const struct DoorbellGpu *gpu,
                                              struct DoorbellFrameStatistics *frame,
                                              size_t frame_bytes);

// The guest's clock, as a timestamp would read it now.
enum DoorbellStatus doorbell_timestamp(const struct DoorbellGpu *gpu, uint64_t *timestamp);

// What went wrong in this thread's latest call that failed. The text lasts until the next one does.
const char *doorbell_last_error(void);

// Makes an empty stream for DOORBELL_PS5 or the like.
enum DoorbellStatus doorbell_stream_create(uint32_t generation, struct DoorbellStream **stream);

// Frees a stream, which may be null.
enum DoorbellStatus doorbell_stream_destroy(struct DoorbellStream *stream);

// Gives the packets so far. They last until the stream is changed.
enum DoorbellStatus doorbell_stream_words(const struct DoorbellStream *stream,
                                          const uint32_t **words,
                                          uint32_t *dwords);

// Empties the stream.
enum DoorbellStatus doorbell_stream_clear(struct DoorbellStream *stream);

// Appends dwords as they are.
enum DoorbellStatus doorbell_stream_raw(struct DoorbellStream *stream, const uint32_t *words, size_t dwords);

// A NOP with a body of one dword or more, and with `code` in bits 2 to 7 of its header.
enum DoorbellStatus doorbell_stream_nop(struct DoorbellStream *stream,
                                        uint32_t code,
                                        const uint32_t *words,
                                        size_t dwords);

// Sets `count` registers, from the one with the dword address `first` on.
enum DoorbellStatus doorbell_stream_set(struct DoorbellStream *stream,
                                        uint32_t first,
                                        const uint32_t *values,
                                        size_t count);

// Loads `count` context, SH or uconfig registers, from `first` on, from memory.
enum DoorbellStatus doorbell_stream_load(struct DoorbellStream *stream,
                                         uint32_t first,
                                         uint32_t count,
                                         uint64_t address);

// WRITE_DATA to memory.
enum DoorbellStatus doorbell_stream_write(struct DoorbellStream *stream,
                                          uint64_t address,
                                          const uint32_t *words,
                                          size_t dwords);

// DMA_DATA from memory to memory, of less than 2 MiB.
enum DoorbellStatus doorbell_stream_copy(struct DoorbellStream *stream, uint64_t to, uint64_t from, uint32_t bytes);

// DMA_DATA that repeats a dword, over less than 2 MiB.
enum DoorbellStatus doorbell_stream_fill(struct DoorbellStream *stream, uint64_t to, uint32_t value, uint32_t bytes);

// Stores a dword once all earlier work has finished.
enum DoorbellStatus doorbell_stream_label(struct DoorbellStream *stream, uint64_t address, uint32_t value);

// Stores the 64-bit clock once all earlier work has finished.
enum DoorbellStatus doorbell_stream_timestamp(struct DoorbellStream *stream, uint64_t address);

// Stores a qword and then interrupts, once all earlier work has finished.
enum DoorbellStatus doorbell_stream_interrupt(struct DoorbellStream *stream, uint64_t address, uint64_t value);

// Holds the queue until the dword at `address` passes a DOORBELL_COMPARE_ test against `reference`.
enum DoorbellStatus doorbell_stream_wait(struct DoorbellStream *stream,
                                         uint64_t address,
                                         uint32_t compare,
                                         uint32_t reference);

// Runs the buffer at `address`, and comes back.
enum DoorbellStatus doorbell_stream_call(struct DoorbellStream *stream, uint64_t address, uint32_t dwords);

// Goes on in the buffer at `address`, in place of the rest of this one.
enum DoorbellStatus doorbell_stream_chain(struct DoorbellStream *stream, uint64_t address, uint32_t dwords);

// Appends the packets of `then`, to run only if the dword at `address` is not zero.
enum DoorbellStatus doorbell_stream_only_if(struct DoorbellStream *stream,
                                            uint64_t address,
                                            const struct DoorbellStream *then);

// From here on, predicated packets run only if the qword at `address` is not zero. Address 0 lets them all run.
enum DoorbellStatus doorbell_stream_predicate(struct DoorbellStream *stream, uint64_t address);

// Marks the last packet as predicated.
enum DoorbellStatus doorbell_stream_predicated(struct DoorbellStream *stream);

// Binds the wave64 compute program at `address`, a multiple of 256, with the three sizes of its group and its user
// data. It has every VGPR and no LDS, and finds the ids of its group after the user data.
enum DoorbellStatus doorbell_stream_compute_program(struct DoorbellStream *stream,
                                                    uint64_t address,
                                                    const uint32_t *group_size,
                                                    const uint32_t *user_data,
                                                    size_t dwords);

// Runs the compute program on so many groups.
enum DoorbellStatus doorbell_stream_dispatch(struct DoorbellStream *stream, uint32_t x, uint32_t y, uint32_t z);

// Runs it on as many groups as the three dwords at `address` say.
enum DoorbellStatus doorbell_stream_dispatch_indirect(struct DoorbellStream *stream, uint64_t address);

// Draws so many vertices, counted from zero.
enum DoorbellStatus doorbell_stream_draw(struct DoorbellStream *stream, uint32_t vertices);

// Draws so many of the indices at `address`.
enum DoorbellStatus doorbell_stream_draw_indexed(struct DoorbellStream *stream, uint64_t address, uint32_t indices);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

// A configuration with every default.
static inline DoorbellConfig doorbell_default_config(uint32_t generation) {
  DoorbellConfig config;
  doorbell_default_config_sized(generation, &config, sizeof config);
  return config;
}

// Makes a GPU.
static inline DoorbellStatus doorbell_create(const DoorbellConfig *config, DoorbellGpu **gpu) {
  return doorbell_create_sized(config, sizeof *config, gpu);
}

// Makes a GPU from a save state. It begins paused: map the frontend's memory as it was, and call `doorbell_resume`.
static inline DoorbellStatus doorbell_restore(const DoorbellConfig *config, const char *path, DoorbellGpu **gpu) {
  return doorbell_restore_sized(config, sizeof *config, path, gpu);
}

// The counts and times so far.
static inline DoorbellStatus doorbell_statistics(const DoorbellGpu *gpu, DoorbellStatistics *statistics) {
  return doorbell_statistics_sized(gpu, statistics, sizeof *statistics);
}

// The counts and times of the frame that ended with the last flip event. It never waits.
static inline DoorbellStatus doorbell_last_frame(const DoorbellGpu *gpu, DoorbellFrameStatistics *frame) {
  return doorbell_last_frame_sized(gpu, frame, sizeof *frame);
}

#endif  // DOORBELL_H
