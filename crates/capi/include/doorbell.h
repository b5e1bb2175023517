/* Doorbell's C API. cbindgen writes this file from the crate doorbell-capi; docs/embedding.md is the guide.
 *
 * Every function may be called from any thread, and from an event callback too, except that a callback cannot wait.
 * A pointer that is null or misaligned is an error, unless the function says that it may be null. Any other pointer
 * must be valid for what the function reads or writes through it. */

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

// A time limit that never passes.
#define DOORBELL_FOREVER 18446744073709551615ull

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

// The graphics queue. Any other number is a compute queue's: on a console, `8 * pipe + queue`.
#define DOORBELL_QUEUE_GRAPHICS 4294967295

// What an event is about.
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
} DoorbellEventKind;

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

// A Vulkan device that Doorbell has opened, for the frontend and any number of GPUs to share.
typedef struct DoorbellDevice DoorbellDevice;

// One guest GPU.
typedef struct DoorbellGpu DoorbellGpu;

// What keeps a presented image alive.
typedef struct DoorbellImageOwner DoorbellImageOwner;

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

// Something that happened, once all the work before it had finished. Fields that are not set are zero.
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
} DoorbellEvent;

// What a GPU is made from. Start from `doorbell_default_config`.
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

// Counts and times since the start.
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
} DoorbellStatistics;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A configuration with every default.
struct DoorbellConfig doorbell_default_config(uint32_t generation);

// Makes a GPU.
enum DoorbellStatus doorbell_create(const struct DoorbellConfig *config, struct DoorbellGpu **gpu);

// Runs what can still run, delivers the last events, drops the work that is blocked, unmaps all memory and frees
// the GPU. `gpu` may be null. No other call on it may be in progress, but for those of callbacks.
enum DoorbellStatus doorbell_destroy(struct DoorbellGpu *gpu);

// Changes the settings, for all that has not yet been prepared or run.
enum DoorbellStatus doorbell_set_settings(const struct DoorbellGpu *gpu, struct DoorbellSettings settings);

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

// Sets the guest's own protection of trapped memory to a DOORBELL_PROTECT_ value. Doorbell applies it with its own.
enum DoorbellStatus doorbell_set_guest_protection(const struct DoorbellGpu *gpu,
                                                  uint64_t address,
                                                  uint64_t bytes,
                                                  uint32_t protection);

// Handles a page fault of the guest's code, from a signal handler with 64 KiB of stack. True means that Doorbell had
// trapped the access, which can now be made again.
bool doorbell_handle_fault(const struct DoorbellGpu *gpu, const void *address, bool is_write);

// Installs a handler for SIGSEGV and SIGBUS that serves this GPU, and passes other faults on. Not on Windows.
enum DoorbellStatus doorbell_install_fault_handler(const struct DoorbellGpu *gpu);

// Opens the best adapter whose name contains `adapter`, which may be null.
enum DoorbellStatus doorbell_open_device(const char *adapter,
                                         struct DoorbellDevice **device,
                                         struct DoorbellVulkan *vulkan);

// Gives up the frontend's share of a device, which may be null.
enum DoorbellStatus doorbell_close_device(struct DoorbellDevice *device);

// Calls `use_queue` while Doorbell leaves the VkQueue alone, as Vulkan requires. It must not call Doorbell.
enum DoorbellStatus doorbell_with_queue(const struct DoorbellDevice *device, void (*use_queue)(void *user), void *user);

// Makes a new image of a display buffer, with the results of all the work that has run. It does not wait for the
// GPU. `semaphore`, a VkSemaphore or 0, is signalled when the image is ready; a timeline semaphore, with `value`.
enum DoorbellStatus doorbell_present(const struct DoorbellGpu *gpu,
                                     const struct DoorbellDisplayBuffer *buffer,
                                     uint64_t semaphore,
                                     uint64_t value,
                                     struct DoorbellImage *image);

// Frees an image, once the frontend's own work on it has finished. `owner` may be null.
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

// Feeds a compute queue from the ring at `address`, whose size is a power of two, or with 0 dwords from none.
// The queue stores its read offset, in dwords, at `read_pointer`.
enum DoorbellStatus doorbell_map_ring(const struct DoorbellGpu *gpu,
                                      uint32_t queue,
                                      uint64_t address,
                                      uint32_t dwords,
                                      uint64_t read_pointer);

// Says that a compute queue's ring is written up to `write_offset`, in dwords.
enum DoorbellStatus doorbell_ring(const struct DoorbellGpu *gpu, uint32_t queue, uint32_t write_offset);

// Ends a console's frame: after what is queued, the graphics registers go back to their defaults. `submission` gets a
// number to wait for, and may be null.
enum DoorbellStatus doorbell_end_frame(const struct DoorbellGpu *gpu, uint64_t *submission);

// Waits until a submission has finished and its events have been delivered. With a limit of 0 it only asks.
enum DoorbellStatus doorbell_wait(const struct DoorbellGpu *gpu, uint64_t submission, uint64_t limit_ns);

// Waits until every submission that is queued now has finished. With a limit of 0 it only asks.
enum DoorbellStatus doorbell_wait_idle(const struct DoorbellGpu *gpu, uint64_t limit_ns);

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

// The counts and times so far.
enum DoorbellStatus doorbell_statistics(const struct DoorbellGpu *gpu, struct DoorbellStatistics *statistics);

// Writes the queues and the memory that `doorbell_map` made to a file, which appears whole or not at all. The queues
// stay paused, with the frontend's own memory up to date, until `doorbell_resume`. Guest threads must be stopped.
enum DoorbellStatus doorbell_save_state(const struct DoorbellGpu *gpu, const char *path);

// Makes a GPU from a save state. It begins paused: map the frontend's memory as it was, and call `doorbell_resume`.
enum DoorbellStatus doorbell_restore(const struct DoorbellConfig *config, const char *path, struct DoorbellGpu **gpu);

// Lets the queues run again.
enum DoorbellStatus doorbell_resume(const struct DoorbellGpu *gpu);

// Starts writing a capture that replays by itself, at any moment. Each `doorbell_end_frame` checks the frame's results.
enum DoorbellStatus doorbell_start_capture(const struct DoorbellGpu *gpu, const char *path, const char *name);

// Adds the last checks and closes the capture. A failure to write any of it is reported here.
enum DoorbellStatus doorbell_finish_capture(const struct DoorbellGpu *gpu);

// What went wrong in this thread's latest call that failed. The text lasts until the next one does.
const char *doorbell_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* DOORBELL_H */
